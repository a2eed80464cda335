"""Frames to fit on, from an array, demonstrations or an iterable of arrays."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from tt_obs.checks import checked_frames


@runtime_checkable
class FrameStore(Protocol):
    """Frames on disk, such as demonstrations."""

    @property
    def frame_count(self) -> int:
        """The number of frames."""

    def batches(self, size: int) -> Iterator[np.ndarray]:
        """Yield all frames in order, `size` at a time."""

    def pools(self, size: int, generator: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield all frames once, in pools of about `size` bytes that each mix the whole store."""


@dataclass(frozen=True)
class _InMemory:
    frames: np.ndarray

    @property
    def frame_count(self) -> int:
        return len(self.frames)

    def batches(self, size: int) -> Iterator[np.ndarray]:
        return frame_batches(self.frames, size)

    def pools(self, size: int, generator: np.random.Generator) -> Iterator[np.ndarray]:
        yield self.frames


FrameSource = np.ndarray | FrameStore | Iterable[np.ndarray]


def as_store(source: FrameSource, shape: tuple[int, ...] | None = None) -> FrameStore:
    """Return checked frames that can be read many times. An iterable is gathered in memory."""
    if isinstance(source, np.ndarray | FrameStore):
        next(frame_batches(source, 1, shape))
        return _InMemory(source) if isinstance(source, np.ndarray) else source
    return _InMemory(np.concatenate(list(frame_batches(source, 2**31, shape))))


def sample(store: FrameStore, count: int) -> np.ndarray:
    """Return about `count` frames, evenly spread."""
    stride = math.ceil(store.frame_count / count)
    kept = (batch[-64 * i % stride :: stride].copy() for i, batch in enumerate(store.batches(64)))
    return np.concatenate(list(kept))


def episode_ids(source: FrameSource) -> tuple[str, ...] | None:
    """Return the checksums of the episodes in `source`, if it is demonstrations."""
    return getattr(source, "checksums", None)


def frame_count(source: FrameSource) -> int | None:
    """Return the number of frames, where that is known without reading them."""
    if isinstance(source, FrameStore):
        return source.frame_count
    if isinstance(source, list | tuple):
        return sum(len(checked_frames(part)) for part in source)
    return len(checked_frames(source)) if isinstance(source, np.ndarray) else None


def frame_batches(
    source: FrameSource, size: int, shape: tuple[int, ...] | None = None
) -> Iterator[np.ndarray]:
    """Yield checked batches of one shape, at least one. An iterable's arrays are never joined."""
    if isinstance(source, str | os.PathLike) or not isinstance(source, Iterable | FrameStore):
        raise TypeError(
            "Expected demonstrations, a uint8 array or an iterable of such arrays, got "
            f"{source!r}. Open a folder with tt_obs.load_demos."
        )
    parts = source.batches(size) if isinstance(source, FrameStore) else source
    empty = True
    for part in [parts] if isinstance(parts, np.ndarray) else parts:
        shape = checked_frames(part, shape).shape[1:]
        for start in range(0, len(part), size):
            empty = False
            yield part[start : start + size]
        del part
    if empty:
        raise ValueError("Expected at least one frame, got none. Record or import some first.")
