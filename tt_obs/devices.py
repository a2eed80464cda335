"""Choosing a torch device."""

import torch


def checked_device(name: str | None) -> torch.device:
    """Return the torch device `name`, the CPU for None, if this machine has it."""
    try:
        device = torch.device(name or "cpu")
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError) as error:
        raise ValueError(
            f"Expected a device that torch can use here, got {name!r} ({str(error).strip()}). "
            "Use 'cpu', or install a torch build for your GPU."
        ) from error
    return device
