"""Views: small grey pictures of the screen, as one fixed linear layer over a latent."""

from typing import Any

import numpy as np
import scipy.sparse

from tt_obs.demos.latents import Windows
from tt_obs.demos.store import Demos
from tt_obs.encoders.base import Encoder
from tt_obs.observations import image_shape, in_layout

LUMA = (0.299, 0.587, 0.114)


class Viewer:
    """Turns the latents of a linear encoder into views, on the 0-255 scale and flat.

    Args:
        encoder: A tensor train, or whole frames.
        size: A view's height and width.
        smooth: Let cells overlap, so that their ratios show where a sprite is within a cell.
            Otherwise each is the mean of its own area.
    """

    def __init__(self, encoder: Encoder, size: tuple[int, int], *, smooth: bool) -> None:
        self._encoder = encoder
        self._matrix = encoder.after_decoding(pooling(encoder.frame_shape, size, smooth=smooth))
        self.stream = encoder.stream(self._matrix)

    def of_latents(self, standardized: np.ndarray) -> np.ndarray:
        """Return the views (N, cells) of latents as observations hold them."""
        latents = standardized * np.float32(self._encoder.scale) + self._encoder.center
        return np.asarray(latents @ self._matrix)

    def windows(self, demos: Demos, stack_size: int) -> Windows:
        """Return the views of demonstrations. They come from `stream`, so no latent is formed."""

        def convert(frames: np.ndarray) -> np.ndarray:
            return np.stack([self.stream.encode(frame) for frame in frames])

        return Windows(demos, convert, self._matrix.shape[1], stack_size)


def pooling(frame_shape: tuple[int, ...], size: tuple[int, int], *, smooth: bool) -> Any:
    """Return the sparse matrix (values, cells) that takes a flat frame to its view."""
    height, width, channels = shape = image_shape(frame_shape)
    grey = np.reshape(LUMA if channels == 3 else [1 / channels] * channels, (-1, 1))
    rows, columns = (_resampling(n, m, smooth) for n, m in zip((height, width), size, strict=True))
    matrix = scipy.sparse.kron(rows, scipy.sparse.kron(columns, grey, "csr"), "csr")
    order = in_layout(np.arange(matrix.shape[0]).reshape(1, *shape), frame_shape).ravel()
    return matrix[order].astype(np.float32)


def _resampling(pixels: int, cells: int, smooth: bool) -> Any:
    step = pixels / cells
    apart = np.abs(np.arange(pixels)[:, None] + 0.5 - (np.arange(cells) + 0.5) * step)
    weights = (
        1 - apart / max(step, 1) if smooth else np.minimum((step + 1) / 2 - apart, min(step, 1))
    )
    weights = weights.clip(min=0)
    return scipy.sparse.csr_array(weights / weights.sum(0))
