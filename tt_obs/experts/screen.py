"""Finding sprites on an Atari screen."""

import numpy as np
from numpy.typing import NDArray

RED = 0
"""Index of the colour channel that the players read."""


def first_pixel(mask: NDArray[np.bool_]) -> tuple[int, int] | None:
    """Return the (row, column) of the first set pixel in reading order, or None."""
    row, column = divmod(int(mask.argmax()), mask.shape[1])
    return (row, column) if mask[row, column] else None


def extent(mask: NDArray[np.bool_]) -> tuple[int, int] | None:
    """Return the first and last set index of a line of pixels, or None."""
    (indices,) = mask.nonzero()
    return (int(indices[0]), int(indices[-1])) if indices.size else None
