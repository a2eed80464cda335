"""How far a policy's outputs are from the demonstrated actions."""

import torch
import torch.nn.functional as F
from gymnasium import spaces

from tt_obs.actions import ActionSpace, choices


def action_losses(space: ActionSpace, outputs: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
    """Return each step's cross-entropy, or for continuous actions its squared error.

    Args:
        space: The action space. Bounded axes count as running from -1 to 1.
        outputs: (policies, outputs, steps).
        actions: (steps, *space.shape).

    Returns:
        (policies, steps).
    """
    targets = actions.reshape(len(actions), -1).T.expand(len(outputs), -1, -1)
    if sizes := choices(space):
        pairs = zip(outputs.split(sizes, 1), targets.unbind(1), strict=True)
        return torch.stack([F.cross_entropy(o, t, reduction="none") for o, t in pairs]).sum(0)
    targets = targets.to(outputs.dtype)
    if not isinstance(space, spaces.Box):
        return F.binary_cross_entropy_with_logits(outputs, targets, reduction="none").sum(1)
    halves = outputs.new_tensor(space.high / 2 - space.low / 2).reshape(-1, 1)
    halves = halves.where(halves.isfinite() & (halves > 0), 1)
    return ((outputs - targets) / halves).square().sum(1)
