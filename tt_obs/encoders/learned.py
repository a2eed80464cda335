"""A frozen trunk as an encoder."""

from typing import Any, Self

import numpy as np
import torch

from tt_obs import files
from tt_obs.encoders.base import Encoder
from tt_obs.encoders.loading import as_encoder
from tt_obs.encoders.neural import (
    NeuralEncoder,
    encode_with,
    frozen_module,
    load_weights,
    weights_of,
)
from tt_obs.encoders.trunks import Trunk


class LearnedEncoder(NeuralEncoder):
    """What `learn_representation` makes. It cannot decode.

    Attributes:
        trunk: Its network, frozen.
        training: The algorithm's name and its schedule.
    """

    kind, decodes = "learned", False

    def __init__(
        self,
        trunk: Trunk,
        frame_shape: tuple[int, ...],
        center: np.ndarray,
        scale: float,
        *,
        transposes: bool,
        stack_size: int,
        training: dict[str, Any],
    ) -> None:
        super().__init__(frame_shape, center, scale, transposes)
        self.trunk: Trunk = frozen_module(trunk)
        self.stack_size, self.training = stack_size, training

    @classmethod
    def restore(cls, stored: files.Stored) -> Self:
        """Rebuild an encoder from what `write` stored."""
        settings, center = stored.settings, stored.tensors["center"]
        with torch.device("meta"):  # allocates nothing until the stored weights are known to fit
            trunk = Trunk(settings["trunk"], tuple(settings["image_shape"]), len(center))
        load_weights(trunk, stored.tensors)
        trunk.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        own = {name: settings[name] for name in ("stack_size", "training")}
        shape, transposes = tuple(settings["frame_shape"]), "transposes" in settings
        return cls(trunk, shape, center, settings["scale"], transposes=transposes, **own)

    def _encode(self, frames: np.ndarray, device: str | None) -> np.ndarray:
        return encode_with(self.trunk, self._images(frames), device)

    def _state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        settings = {"trunk": self.trunk.name, "image_shape": list(self.trunk.image_shape)}
        own = {"stack_size": self.stack_size, "training": self.training}
        return settings | own, weights_of(self.trunk)


def as_learned(encoder: Encoder | files.PathLike) -> LearnedEncoder:
    """Return an encoder whose trunk can be trained further, given one or its path."""
    if not isinstance(encoder := as_encoder(encoder), LearnedEncoder):
        raise ValueError(
            f"Expected an encoder from learn_representation to fine-tune, got one of the kind "
            f"{encoder.kind}. Make one with `tt-obs fit --encoder simclr`, or leave it out."
        )
    return encoder
