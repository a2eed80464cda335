"""One episode on disk: each frame XORed with the one before, in Zstandard chunks."""

import math
import tempfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import zstandard

from tt_obs import files
from tt_obs.checks import LONGEST_EPISODE, MOST_FRAME_VALUES, check_frame_size, checked_frames
from tt_obs.observations import NO_STATE

CHUNK_BYTES = 1 << 23  # of raw frames; chunks decode independently


class EpisodeWriter:
    """Compresses frames as they arrive, into a nameless file in `folder`. Close it after use."""

    def __init__(self, folder: Path) -> None:
        self._compressor = zstandard.ZstdCompressor(level=1)
        self._chunk = self._compressor.compressobj()
        self._data, self._ends = tempfile.TemporaryFile(dir=folder), [0]  # noqa: SIM115
        self._previous: np.ndarray | None = None
        self._states: list[np.ndarray] = []

    def __len__(self) -> int:
        return len(self._states)

    def add(self, frame: np.ndarray, state: np.ndarray = NO_STATE) -> None:
        """Append a frame, and the state that came with it."""
        shape = None if self._previous is None else self._previous.shape
        frame = checked_frames(np.asarray(frame)[None], shape)[0]
        if self._previous is None:
            self._previous = np.zeros(frame.shape, np.uint8)
        elif len(self) % _chunk_frames(frame.shape) == 0:
            self._end_chunk()
            self._previous[:] = 0
        if len(self) > LONGEST_EPISODE:
            raise ValueError(f"Expected at most {LONGEST_EPISODE:,} steps in an episode. Cut it.")
        if state.size and not np.isfinite(state).all():
            raise ValueError(f"Expected finite state at step {len(self)}, got {state}. Mend it.")
        self._previous ^= frame
        self._data.write(self._chunk.compress(self._previous.data))
        self._previous[:] = frame
        self._states.append(state)

    def finish(self, path: Path, tensors: dict[str, np.ndarray], **settings: object) -> None:
        """Write the episode atomically, with its actions and rewards and further settings."""
        assert self._previous is not None
        self._end_chunk()
        self._data.flush()
        shape = self._previous.shape
        settings |= {"frame_shape": list(shape), "chunk_frames": _chunk_frames(shape)}
        chunks = np.memmap(self._data, np.uint8, "r")
        tensors = tensors | {"chunks": chunks, "chunk_ends": np.array(self._ends, np.int64)}
        if self._states[0].size:
            tensors["states"] = np.stack(self._states)
        files.write(path, "episode", settings, tensors)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._data.close()

    def _end_chunk(self) -> None:
        self._data.write(self._chunk.flush())
        self._ends.append(self._data.tell())
        self._chunk = self._compressor.compressobj()


class Episode:
    """T actions and rewards, and T + 1 frames: action t was chosen on seeing frame t.

    Attributes:
        actions: (T, *action_space.shape); int64 unless they are continuous.
        taken: What the game was given: `actions`, but for a recording's noise.
        rewards: float64, (T,), unclipped.
        states: float64, (T + 1, S): what dictionary observations hold beside their images.
        terminated: Whether the game (or life) ended, rather than being cut.
        seed: What the environment was reset with, if known.
        stamp: A hash of what it was made from, by which an interrupted job knows its own work.
    """

    def __init__(self, path: Path) -> None:
        stored = files.read(path, "episode")
        self.path, self.checksum = path, str(stored.checksum)
        with files.parsing(path, "episode"):
            self.frame_shape = tuple(map(int, stored.settings["frame_shape"]))
            self.terminated, self.seed = stored.settings["terminated"], stored.settings["seed"]
            self.actions, self.rewards = (
                np.array(stored.tensors[k]) for k in ("actions", "rewards")
            )
            self.taken = np.array(stored.tensors.get("taken", self.actions))
            self.states = np.array(stored.tensors.get("states", np.zeros((len(self) + 1, 0))))
            self.stamp: str | None = stored.settings.get("stamp")
            self._chunk_frames = int(stored.settings["chunk_frames"])
            check_frame_size(self.frame_shape)
            size = math.prod(self.frame_shape)
            if not 0 < size * self._chunk_frames <= max(CHUNK_BYTES, MOST_FRAME_VALUES):
                raise ValueError(f"it claims chunks of {self._chunk_frames} {self.frame_shape}")
            chunks = math.ceil((len(self) + 1) / self._chunk_frames)
            counts = (len(self.rewards), len(self.taken), len(self.states) - 1)
            if len(stored.tensors["chunk_ends"]) != chunks + 1 or set(counts) != {len(self)}:
                raise ValueError("its frames, actions and rewards differ in number")
            if not 0 < len(self) <= LONGEST_EPISODE:
                raise ValueError(f"it claims {len(self):,} steps")

    def __len__(self) -> int:
        return len(self.actions)

    @cached_property
    def score(self) -> float:
        """The sum of the rewards."""
        return float(self.rewards.sum())

    @property
    def frames(self) -> np.ndarray:
        """All frames, uint8 (T + 1, *frame_shape), decoded on each access. `chunks` streams."""
        frames = np.empty((len(self) + 1, *self.frame_shape), np.uint8)
        for _ in self.chunks(frames):
            pass
        return frames

    def chunk_times(self) -> list[np.ndarray]:
        """Return the times in each chunk; `frames_at` reads such a span without waste."""
        times = np.arange(len(self) + 1)
        return np.split(times, times[self._chunk_frames :: self._chunk_frames])

    def frames_at(self, times: np.ndarray) -> np.ndarray:
        """Return the frames at `times`, decoding only the chunks that hold them."""
        tensors = files.read(self.path, "episode", self.checksum).tensors
        frames = np.empty((len(times), *self.frame_shape), np.uint8)
        chunks, offsets = np.divmod(times, self._chunk_frames)
        for index in np.unique(chunks):
            wanted = chunks == index
            part = np.empty((offsets[wanted].max() + 1, *self.frame_shape), np.uint8)
            frames[wanted] = self._decoded(tensors, index, part)[offsets[wanted]]
        return frames

    def chunks(self, into: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """Yield the frames in order, a few megabytes at a time, as parts of `into` if given."""
        tensors = files.read(self.path, "episode").tensors
        for index, start in enumerate(range(0, len(self) + 1, self._chunk_frames)):
            count = min(self._chunk_frames, len(self) + 1 - start)
            if into is None:
                yield self._decoded(tensors, index, np.empty((count, *self.frame_shape), np.uint8))
            else:
                yield self._decoded(tensors, index, into[start : start + count])

    def _decoded(self, tensors: dict[str, np.ndarray], index: int, out: np.ndarray) -> np.ndarray:
        with files.parsing(self.path, "episode"):
            _decode(tensors["chunks"][slice(*tensors["chunk_ends"][index : index + 2])], out)
        return out


def _chunk_frames(shape: tuple[int, ...]) -> int:
    return max(1, CHUNK_BYTES // math.prod(shape))


def _decode(data: np.ndarray, frames: np.ndarray) -> None:
    try:
        with zstandard.ZstdDecompressor().stream_reader(data.data) as reader:
            for time, frame in enumerate(frames):
                if reader.readinto(frame.reshape(-1).data) != frame.size:
                    raise ValueError("a chunk is short of frames")
                if time:
                    frame ^= frames[time - 1]
    except zstandard.ZstdError as error:
        raise ValueError(error) from error
