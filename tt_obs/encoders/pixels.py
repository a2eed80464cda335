"""No encoding: the paper's baseline, whose predictor reads whole frames."""

from typing import Any, Self

import numpy as np

from tt_obs import files
from tt_obs.encoders.base import Encoder, Stream, standardization
from tt_obs.encoders.sources import FrameSource, as_store, episode_ids, sample
from tt_obs.tt.table import DifferenceTable, TableStream


class PixelEncoder(Encoder):
    """A frame's latent is its values; `fit_pixels` makes one."""

    kind, linear = "pixels", True

    @classmethod
    def restore(cls, stored: files.Stored) -> Self:
        """Rebuild an encoder from what `write` stored."""
        shape = tuple(stored.settings["frame_shape"])
        return cls(shape, stored.tensors["center"].reshape(shape).ravel(), stored.settings["scale"])

    def after_decoding(self, matrix: Any) -> Any:
        """Return `matrix`, since a latent is its frame."""
        return matrix

    def _encode(self, frames: np.ndarray, device: str | None) -> np.ndarray:
        return frames.reshape(len(frames), -1).astype(np.float32)

    def _decode(self, latents: np.ndarray) -> np.ndarray:
        return latents.reshape(-1, *self.frame_shape).copy()

    def _stream(self, then: Any) -> Stream:
        if not isinstance(then, np.ndarray):  # none, or a sparse one
            return super()._stream(then)
        return TableStream(DifferenceTable.of_matrix(then, np.rint(self.center).astype(np.uint8)))

    def _state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {}, {}


def fit_pixels(frames: FrameSource) -> PixelEncoder:
    """Return the encoder that only centres and scales frames, by a sample of these."""
    some = sample(as_store(frames), 512)
    encoder = PixelEncoder(some.shape[1:], *standardization(some.reshape(len(some), -1)))
    encoder.seen = episode_ids(frames)
    return encoder
