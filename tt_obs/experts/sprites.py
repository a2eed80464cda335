"""Find sprites on an Atari screen.

Players mostly tell colours apart by the red channel alone, which is cheaper than comparing all
three and is enough within the few colours that one part of one game uses.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Frame = NDArray[np.uint8]
Mask = NDArray[np.bool_]


class Box(NamedTuple):
    """A sprite's centre and size, in pixels."""

    x: float
    y: float
    width: int
    height: int


def shades(*values: int) -> Mask:
    """Return a table, to be read with `take`, that is true at these channel values."""
    table = np.zeros(256, dtype=np.bool_)
    table[list(values)] = True
    return table


def find_box(mask: Mask, top: int = 0) -> Box | None:
    """Return the box around all set pixels, if any, of a mask that starts at screen row `top`."""
    rows = _any(mask, 1).nonzero()[0].tolist()
    if not rows:
        return None
    columns = _any(mask[rows[0] : rows[-1] + 1], 0).nonzero()[0].tolist()
    return _box(columns[0], columns[-1], top + rows[0], top + rows[-1])


def find_boxes(mask: Mask, top: int = 0, gap: int = 2) -> list[Box]:
    """Cut a mask into horizontal bands, then each band into sprites as tall as the band.

    Args:
        mask: The pixels that belong to sprites.
        top: The screen row at which the mask starts.
        gap: The most empty rows or columns that one sprite may contain.
    """
    return [
        _box(left, right, top + first, top + last)
        for first, last in runs(_any(mask, 1), gap)
        for left, right in runs(_any(mask[first : last + 1], 0), gap)
    ]


def runs(line: Mask, gap: int) -> list[tuple[int, int]]:
    """Return the first and last index of each run of set values, bridging holes up to `gap`."""
    found: list[tuple[int, int]] = []
    for index in line.nonzero()[0].tolist():
        if found and index - found[-1][1] <= gap + 1:
            found[-1] = (found[-1][0], index)
        else:
            found.append((index, index))
    return found


def _any(mask: Mask, axis: int) -> Mask:
    return np.asarray(mask.any(axis=axis))


def _box(left: int, right: int, top: int, bottom: int) -> Box:
    return Box((left + right) / 2, (top + bottom) / 2, right - left + 1, bottom - top + 1)
