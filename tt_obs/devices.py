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


def bfloat16_pays(device: torch.device) -> bool:
    """Say whether `device` has bfloat16 in hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    features: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()  # new in torch
    return device.type == "cpu" and bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def mixed_precision(device: torch.device) -> torch.autocast:
    """Return a context in which layers run in bfloat16, if that pays on `device`."""
    return torch.autocast(device.type, torch.bfloat16, bfloat16_pays(device))
