"""The autoencoder and the variational autoencoder as encoders."""

import math
from typing import Any, Self

import numpy as np
import torch

from tt_obs import files
from tt_obs.encoders.networks import ConvAutoencoder
from tt_obs.encoders.neural import (
    BATCH_VALUES,
    NeuralEncoder,
    encode_with,
    frozen_module,
    load_weights,
    weights_of,
)
from tt_obs.observations import image_shape


class AutoEncoder(NeuralEncoder):
    """The paper's convolutional autoencoder; `fit_autoencoder` makes one.

    Attributes:
        training: The setting that its sweep chose, and that setting's validation error.
    """

    kind = "ae"

    def __init__(
        self,
        network: ConvAutoencoder,
        frame_shape: tuple[int, ...],
        center: np.ndarray,
        scale: float,
        training: dict[str, Any],
        transposes: bool,
    ) -> None:
        super().__init__(frame_shape, center, scale, transposes)
        self._network, self.training = frozen_module(network), training

    @classmethod
    def restore(cls, stored: files.Stored) -> Self:
        """Rebuild an encoder from what `write` stored."""
        settings, center = stored.settings, stored.tensors["center"]
        shape, transposes = tuple(settings["frame_shape"]), "transposes" in settings
        image = image_shape(shape) if transposes else shape
        with torch.device("meta"):  # allocates nothing until the stored weights are known to fit
            network = ConvAutoencoder(image, len(center), variational=cls.kind == "vae")
        load_weights(network, stored.tensors)
        network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        return cls(network, shape, center, settings["scale"], settings["training"], transposes)

    def _encode(self, frames: np.ndarray, device: str | None) -> np.ndarray:
        return encode_with(self._network, self._images(frames), device, ConvAutoencoder.encode)

    def _decode(self, latents: np.ndarray) -> np.ndarray:
        step = max(1, BATCH_VALUES // math.prod(self.frame_shape))
        parts = [self._network.decode(part) for part in torch.tensor(latents).split(step)]
        images = 255 * torch.cat(parts)
        images = images if self.transposes else images.permute(0, 2, 3, 1)
        return images.reshape(-1, *self.frame_shape).numpy()

    def _state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {"training": self.training}, weights_of(self._network)


class VariationalAutoEncoder(AutoEncoder):
    """The paper's VAE. A frame's latent is the mean of its posterior."""

    kind = "vae"
