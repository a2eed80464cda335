"""Squared lengths of single frames, in a few microseconds."""

import math

import numba
import numpy as np

_BLOCK = 1024  # values summed in float32 before they join a float64 total


def squared_distance(frame: np.ndarray, other: np.ndarray) -> float:
    """Return the squared distance between a uint8 frame and a float32 one."""
    return float(_squared_distance(np.ravel(frame), np.ravel(other), np.float32(1)))


def relative_error(loss: float, frame: np.ndarray) -> float:
    """Return the relative error of `frame`, given its squared error."""
    flat = np.ravel(frame)
    return math.sqrt(max(loss, 0) / max(_squared_distance(flat, flat, np.float32(0)), 1))


@numba.njit(cache=True, nogil=True, fastmath=True)
def _squared_distance(frame: np.ndarray, other: np.ndarray, weight: np.float32) -> float:
    total = 0.0
    for start in range(0, len(frame), _BLOCK):
        ours, theirs, part = (
            frame[start : start + _BLOCK],
            other[start : start + _BLOCK],
            np.float32(0),
        )
        for index in range(len(ours)):
            gap = np.float32(ours[index]) - weight * np.float32(theirs[index])
            part += gap * gap
        total += float(part)
    return total
