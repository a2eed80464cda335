"""What encoders that run a torch module share."""

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

from tt_obs.devices import checked_device
from tt_obs.encoders.base import Encoder
from tt_obs.encoders.networks import as_images
from tt_obs.observations import channels_last

BATCH_VALUES = 1 << 22  # of frames in one forward pass
NORM_FRAMES = 512  # from which batch norm's statistics, and the latents' scale, are taken


class NeuralEncoder(Encoder):
    """An encoder whose network takes images (N, H, W, C).

    Attributes:
        transposes: Whether its frames have their channels first.
    """

    def __init__(
        self, frame_shape: tuple[int, ...], center: np.ndarray, scale: float, transposes: bool
    ) -> None:
        super().__init__(frame_shape, center, scale)
        self.transposes = transposes

    def _images(self, frames: np.ndarray) -> np.ndarray:
        return channels_last(frames) if self.transposes else frames

    def _definition(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        settings, tensors = super()._definition()
        return settings | ({"transposes": True} if self.transposes else {}), tensors


def frozen_module(module: nn.Module) -> Any:
    """Return `module` on the CPU, in evaluation mode and without gradients."""
    return module.cpu().eval().requires_grad_(False)


@torch.no_grad()
def settle_norms(
    network: nn.Module, frames: np.ndarray, call: Callable[[torch.Tensor], object]
) -> None:
    """Measure batch norm's statistics as `call` runs on images; after a short run they lag."""
    place = next(network.train().parameters()).device
    norms = {m: m.momentum for m in network.modules() if isinstance(m, nn.BatchNorm2d)}
    for norm in norms:
        norm.reset_running_stats()
        norm.momentum = None  # a plain average
    parts = math.ceil(len(frames) / 32)
    for part in range(parts):
        call(as_images(torch.tensor(frames[part::parts], device=place)))
    for norm, momentum in norms.items():
        norm.momentum = momentum
    network.eval()


def weights_of(module: nn.Module) -> dict[str, np.ndarray]:
    """Return a module's state as tensors to store."""
    return {f"weights.{name}": t.numpy(force=True) for name, t in module.state_dict().items()}


def load_weights(module: nn.Module, tensors: dict[str, np.ndarray]) -> None:
    """Give `module` the state that `weights_of` returned."""
    names = [name for name in tensors if name.startswith("weights.")]
    state = {name.removeprefix("weights."): torch.tensor(tensors[name]) for name in names}
    try:
        module.load_state_dict(state, assign=True)
    except RuntimeError as error:
        raise ValueError(f"Expected a module that takes the stored weights: {error}") from error


@torch.no_grad()
def encode_with(
    module: nn.Module,
    frames: np.ndarray,
    device: str | None,
    call: Callable[[Any, torch.Tensor], torch.Tensor] = nn.Module.__call__,
) -> np.ndarray:
    """Return `call(module, images)` for frames, flat and in float32, a few at a time."""
    place = checked_device(device) if device else torch.device("cpu")
    module = module if place.type == "cpu" else copy.deepcopy(module).to(place)
    step, parts = max(1, BATCH_VALUES // math.prod(frames.shape[1:])), []
    for start in range(0, len(frames), step):
        batch = torch.tensor(np.ascontiguousarray(frames[start : start + step]), device=place)
        parts.append(call(module, as_images(batch)).reshape(len(batch), -1).float().cpu().numpy())
    return np.concatenate(parts)
