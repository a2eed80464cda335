"""Checks on arguments that several parts of the package take."""

import math
from collections.abc import Collection
from importlib import import_module
from numbers import Integral, Real
from types import ModuleType
from typing import TypeVar

import numpy as np

T = TypeVar("T")
MOST_FRAME_VALUES = 3840 * 2160 * 3
LARGEST_LATENT = 100_000
LONGEST_EPISODE = 10_000_000  # steps: 46 hours at 60 frames a second


def checked_count(name: str, value: object, *, least: int = 1, most: int = 2**31) -> int:
    """Return `value` if it is a whole number from `least` to `most`."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        limit = f"of at least {least}" if most == 2**31 else f"from {least} to {most:,}"
        raise ValueError(f"Expected {name} to be a whole number {limit}, got {value!r}.")
    return int(value)


def checked_chance(name: str, value: object) -> float:
    """Return `value` if it is a probability below 1."""
    if not (isinstance(value, Real) and 0 <= float(value) < 1):
        raise ValueError(f"Expected {name} to be a chance from 0 to under 1, got {value!r}.")
    return float(value)


def checked_choice(name: str, value: T, known: Collection[T]) -> T:
    """Return `value` if it is among `known`."""
    if value not in known:
        listed = ", ".join(str(choice) for choice in known if choice is not None)
        raise ValueError(f"Expected {name} among {listed}, got {value!r}.")
    return value


def checked_frames(frames: object, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """Return `frames` if it is a uint8 array of frames, each of `shape` where that is given."""
    wanted = "(N, H, W, C)" if shape is None else f"(N, {', '.join(map(str, shape))})"
    if not isinstance(frames, np.ndarray):
        raise TypeError(
            f"Expected frames as a uint8 NumPy array {wanted}, got {type(frames).__name__}. "
            "Join single frames with np.stack."
        )
    if frames.dtype != np.uint8:
        raise TypeError(
            f"Expected uint8 frames on the 0-255 scale, got {frames.dtype}. Pass the raw frames, "
            "before any scaling."
        )
    # Grey video is (N, H, W); three axes that end in a few channels are one colour frame.
    plausible = frames.ndim == 4 or (frames.ndim == 3 and frames.shape[2] > 4)
    if not (plausible if shape is None else frames.shape[1:] == shape):
        raise ValueError(
            f"Expected frames of shape {wanted}, got {frames.shape}. Pass frames before any "
            "resizing or stacking, and one frame as frame[None]."
        )
    check_frame_size(frames.shape[1:])
    return frames


def check_frame_size(shape: tuple[int, ...]) -> None:
    """Raise ValueError unless frames of `shape` are within the limit."""
    if not 0 < math.prod(shape) <= MOST_FRAME_VALUES or min(shape, default=1) < 1:
        raise ValueError(
            f"Expected 1 to {MOST_FRAME_VALUES:,} values a frame (4K colour), got frames of shape "
            f"{shape}. Scale them down."
        )


def require(module: str, extra: str) -> ModuleType:
    """Import a module that comes with an extra, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"Expected {module} to be installed, but {error.name} is missing. "
            f'In a clone of tt-obs, run: pip install ".[{extra}]"'
        ) from error
