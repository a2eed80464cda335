"""Demonstrations as another format holds them, before anything is settled."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from tt_obs.actions import ActionSpace
from tt_obs.checks import LONGEST_EPISODE, check_frame_size
from tt_obs.envs.settings import EnvSettings
from tt_obs.observations import Observation

BLOCK_BYTES = 1 << 23
LARGEST_COLUMN = 1 << 30  # bytes of anything that is read whole, as actions and rewards are
MOST_EPISODES = 1_000_000


@dataclass(frozen=True)
class Take:
    """One episode.

    Attributes:
        name: Where it is, for messages.
        frames: Starts reading its T or T + 1 observations.
        actions: (T, ...) numbers, or (T,) names.
        rewards: (T,), if there are any.
        terminated: Whether it is a whole game, as far as the source says.
        seed: What the environment was reset with.
        taken: What the game was given, where that differs from `actions`.
        doubt: Why T + 1 frames might mean that an action is missing.
        frame_rate: Frames a second, for video.
    """

    name: str
    frames: Callable[[], Iterable[Observation]]
    actions: np.ndarray
    rewards: np.ndarray | None = None
    terminated: bool = True
    seed: int | None = None
    taken: np.ndarray | None = None
    doubt: str | None = None
    frame_rate: float | None = None


@dataclass(frozen=True)
class Source:
    """Episodes, and what their format says about them; None is for what it leaves open.

    Attributes:
        takes: The episodes.
        env: The environment that they name.
        action_space: The space that they declare.
        action_set: "minimal" or "full", for Atari.
        frame_skip: Emulator frames from one stored frame to the next.
        channels: "rgb" or "bgr".
        info: Further fields of `DemoInfo`.
    """

    takes: list[Take]
    env: EnvSettings | None = None
    action_space: ActionSpace | None = None
    action_set: str | None = None
    frame_skip: int | None = None
    channels: str | None = "rgb"
    info: dict[str, Any] = field(default_factory=dict)


def check_declared(name: str, shape: tuple[int, ...], dtype: np.dtype[Any], *, whole: bool) -> None:
    """Refuse an array by its header. It is to be read `whole`, or else a few rows at a time."""
    if dtype.hasobject or dtype.kind == "V":
        raise ValueError(
            f"Expected plain numbers in {name}, got Python objects, which cannot be read safely. "
            "Save the episodes joined in one array, or in a file each."
        )
    if whole and not 0 <= math.prod(shape) * dtype.itemsize <= LARGEST_COLUMN:
        raise ValueError(
            f"Expected at most {LARGEST_COLUMN:,} bytes in {name}, got {dtype} of shape {shape}. "
            "Split the data set."
        )
    if not whole:
        check_frame_size(shape[1:])
        if not shape or dtype.kind not in "biuf" or shape[0] > 100 * LONGEST_EPISODE:
            raise ValueError(
                f"Expected up to {100 * LONGEST_EPISODE:,} frames of numbers in {name}, got "
                f"{dtype} of shape {shape}. Check the file."
            )


def rows_of(array: Any, start: int = 0, stop: int | None = None) -> Iterator[np.ndarray]:
    """Yield the rows of an array on disk, reading a few megabytes at a time."""
    stop = array.shape[0] if stop is None else stop
    step = max(1, BLOCK_BYTES // (math.prod(array.shape[1:]) * array.dtype.itemsize))
    for first in range(start, stop, step):
        yield from array[first : min(first + step, stop)]


def first_gap(numbers: Any) -> int | None:
    """Return the place after which frame numbers first skip or repeat, if they do."""
    strides = np.diff(numbers)
    uneven = np.flatnonzero(strides != max(1, min(strides, default=1)))
    return int(uneven[0]) if len(uneven) else None


def by_number(paths: Iterable[Path]) -> list[Path]:
    """Sort paths so that ep2 comes before ep10, leaving hidden files out."""

    def key(path: Path) -> list[Any]:
        parts = re.split(r"(\d+)", path.name.lower())
        return [int(part) if index % 2 else part for index, part in enumerate(parts)]

    return sorted((path for path in paths if not path.name.startswith(".")), key=key)
