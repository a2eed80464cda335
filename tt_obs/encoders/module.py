"""Any frozen torch module as an encoder."""

import copy
from typing import Any, Self

import numpy as np
from torch import nn

from tt_obs import files
from tt_obs.encoders.base import standardization
from tt_obs.encoders.neural import (
    NeuralEncoder,
    encode_with,
    frozen_module,
    load_weights,
    weights_of,
)
from tt_obs.encoders.sources import FrameSource, as_store, sample
from tt_obs.observations import channels_first, channels_last


class ModuleEncoder(NeuralEncoder):
    """Runs a module on images (N, C, H, W) in [0, 1]; `from_module` makes one. It cannot decode.

    A file holds the weights but no code, so opening it takes an instance of the module:
    `load_encoder(path, module=MyNetwork())`.
    """

    kind, decodes = "module", False

    def __init__(
        self,
        module: nn.Module,
        frame_shape: tuple[int, ...],
        center: np.ndarray,
        scale: float,
        transposes: bool,
    ) -> None:
        super().__init__(frame_shape, center, scale, transposes)
        self._module = frozen_module(module)

    @classmethod
    def restore(cls, stored: files.Stored, module: nn.Module | None = None) -> Self:
        """Rebuild an encoder from what `write` stored, in a copy of `module`."""
        if module is None:
            raise files.FormatError(
                f"Expected an instance of {stored.settings['class']} to hold this encoder's "
                "weights, since files carry no code. Pass it as module= when you load."
            )
        module = copy.deepcopy(module)
        load_weights(module, stored.tensors)
        shape, scale = tuple(stored.settings["frame_shape"]), stored.settings["scale"]
        encoder = cls(
            module, shape, stored.tensors["center"], scale, "transposes" in stored.settings
        )
        found, expected = encoder._caches()["probe"], stored.tensors["probe"]
        if found.shape != expected.shape or not np.allclose(found, expected, 1e-3, 1e-3 * scale):
            raise files.FormatError(
                f"Expected the {stored.settings['class']} that this encoder was made from, got a "
                "module that computes other latents. Pass the original architecture."
            )
        return encoder

    def _encode(self, frames: np.ndarray, device: str | None) -> np.ndarray:
        return encode_with(self._module, self._images(frames), device)

    def _state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {"class": type(self._module).__name__}, weights_of(self._module)

    def _caches(self) -> dict[str, np.ndarray]:
        ramp = np.arange(np.prod(self.frame_shape)) ** 2 % 251
        return {"probe": self.encode(ramp.astype(np.uint8).reshape(1, *self.frame_shape))}

    def __reduce__(self) -> tuple[Any, ...]:
        return ModuleEncoder, (
            self._module,
            self.frame_shape,
            self.center,
            self.scale,
            self.transposes,
        )


def from_module(module: nn.Module, frames: FrameSource) -> ModuleEncoder:
    """Make an encoder of a frozen copy of `module`; a sample of `frames` sets centre and scale."""
    if not isinstance(module, nn.Module):
        raise TypeError(f"Expected a torch.nn.Module, got {type(module).__name__}.")
    module, some = frozen_module(copy.deepcopy(module)), sample(as_store(frames), 512)
    center, scale = standardization(encode_with(module, channels_last(some), None))
    return ModuleEncoder(module, some.shape[1:], center, scale, channels_first(some.shape[1:]))
