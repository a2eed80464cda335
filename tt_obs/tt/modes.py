"""How a frame is folded into the modes of a tensor train."""

import math
from collections.abc import Sequence
from numbers import Integral

ATARI_SHAPE = (210, 160, 3)
ATARI_MODES = (15, 14, 16, 10, 3)
LARGEST_MODE = 20


def choose_modes(shape: Sequence[int]) -> tuple[int, ...]:
    """Return modes of about ten for a frame shape: the paper's for Atari.

    Each axis is factored by itself, so a mode never mixes rows with columns, and a prime axis
    stays whole. The last mode is kept small because fitting costs grow with it.

    >>> choose_modes((84, 84))
    (12, 7, 12, 7)
    """
    if tuple(shape) == ATARI_SHAPE:
        return ATARI_MODES
    modes = [mode for axis in shape if axis > 1 for mode in _factor(axis)]
    return tuple([1] * (2 - len(modes)) + modes)


def checked_modes(modes: Sequence[int], shape: Sequence[int]) -> tuple[int, ...]:
    """Return `modes` as a tuple, if they fold a frame of `shape`."""
    size = math.prod(shape)
    whole = all(isinstance(mode, Integral) and mode > 0 for mode in modes)
    if len(modes) < 2 or not whole or math.prod(modes) != size:
        raise ValueError(
            f"Expected two or more positive modes whose product is {size}, the size of "
            f"{tuple(shape)}, got {tuple(modes)}. Leave modes out to use {choose_modes(shape)}."
        )
    return tuple(map(int, modes))


def _factor(size: int) -> list[int]:
    small = next(d for d in range(math.isqrt(size), 0, -1) if size % d == 0)
    if size <= LARGEST_MODE or small == 1:
        return [size]
    return _factor(size // small) + _factor(small)
