"""One episode on disk: each frame XORed with the one before, in Zstandard chunks."""

import math
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import zstandard

from tt_obs import files
from tt_obs.checks import MOST_FRAME_VALUES, checked_frames

CHUNK_BYTES = 1 << 23  # of raw frames; chunks decode independently


class EpisodeWriter:
    """Compresses frames as they arrive. Nothing appears on disk until `finish`."""

    def __init__(self, first_frame: np.ndarray) -> None:
        self._shape = checked_frames(np.asarray(first_frame)[None]).shape[1:]
        self._chunk_frames = max(1, CHUNK_BYTES // math.prod(self._shape))
        self._previous = np.zeros(self._shape, np.uint8)
        self._compressor = zstandard.ZstdCompressor(level=1)
        self._chunk = self._compressor.compressobj()
        self._data, self._ends = bytearray(), [0]
        self._actions: list[int] = []
        self._taken: list[int] = []
        self._rewards: list[float] = []
        self._add_frame(first_frame)

    def add(self, action: int, reward: float, frame: np.ndarray, taken: int | None = None) -> None:
        """Append an action, its reward, the next frame and any action `taken` in its place."""
        self._taken.append(action if taken is None else taken)
        self._actions.append(action)
        self._rewards.append(reward)
        if len(self._actions) % self._chunk_frames == 0:
            self._end_chunk()
        self._add_frame(frame)

    def finish(self, path: Path, *, terminated: bool, seed: int | None) -> None:
        """Write the episode atomically."""
        self._end_chunk()
        settings = {
            "frame_shape": list(self._shape),
            "chunk_frames": self._chunk_frames,
            "terminated": terminated,
            "seed": seed,
        }
        tensors: dict[str, np.ndarray] = {
            "chunks": np.frombuffer(self._data, np.uint8),
            "chunk_ends": np.array(self._ends, np.int64),
            "actions": np.array(self._actions, np.int64),
            "rewards": np.array(self._rewards, np.float64),
        }
        if self._taken != self._actions:
            tensors["taken"] = np.array(self._taken, np.int64)
        files.write(path, "episode", settings, tensors)

    def _add_frame(self, frame: np.ndarray) -> None:
        self._previous ^= checked_frames(np.asarray(frame)[None], self._shape)[0]
        self._data += self._chunk.compress(self._previous.data)
        self._previous[:] = frame

    def _end_chunk(self) -> None:
        self._data += self._chunk.flush()
        self._ends.append(len(self._data))
        self._chunk, self._previous[:] = self._compressor.compressobj(), 0


class Episode:
    """T actions and rewards, and T + 1 frames: action t was chosen on seeing frame t.

    Attributes:
        actions: int64, (T,).
        taken: What the game was given: `actions`, but for a recording's noise.
        rewards: float64, (T,), unclipped.
        terminated: Whether the game (or life) ended, rather than being cut.
        seed: What the environment was reset with, if known.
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
            self._chunk_frames = int(stored.settings["chunk_frames"])
            size = math.prod(self.frame_shape)
            if not 0 < size * self._chunk_frames <= max(CHUNK_BYTES, MOST_FRAME_VALUES):
                raise ValueError(f"it claims chunks of {self._chunk_frames} {self.frame_shape}")
            chunks = math.ceil((len(self) + 1) / self._chunk_frames)
            if len(stored.tensors["chunk_ends"]) != chunks + 1 or len(self.rewards) != len(self):
                raise ValueError("its frames, actions and rewards differ in number")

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
        tensors = files.read(self.path, "episode").tensors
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
