"""Demonstrations as a row for each frame: kept once, unstacked, with windows built on demand."""

import tempfile
from collections.abc import Callable

import numpy as np

from tt_obs.demos.store import Demos
from tt_obs.encoders.base import Encoder
from tt_obs.progress import progress
from tt_obs.wrappers.stacker import checked_stack_size, window_indices

BATCH_BYTES = 1 << 26  # of frames decoded at once
SPILL_FROM = 1 << 32  # bytes; larger caches live in a temporary file


class Windows:
    """What `convert` makes of each frame of some episodes, and the action taken at each step.

    Attributes:
        values: (frames, width), of `dtype`.
        states: float32, (frames, state size).
        actions: (steps, *action_space.shape).
    """

    def __init__(
        self,
        demos: Demos,
        convert: Callable[[np.ndarray], np.ndarray],
        width: int,
        stack_size: int,
        dtype: type = np.float32,
    ) -> None:
        self.stack_size, self.action_space = checked_stack_size(stack_size), demos.info.action_space
        self.values, done = _allocate((demos.frame_count, width), dtype), 0
        with progress("Encoding", demos.frame_count, "frames") as bar:
            for batch in demos.batches(max(1, BATCH_BYTES // int(np.prod(demos[0].frame_shape)))):
                self.values[done : done + len(batch)] = convert(batch)
                done += len(batch)
                bar.update(len(batch))
        lengths = [len(episode) for episode in demos]
        self._episode_starts = np.cumsum([0] + [length + 1 for length in lengths])
        self._starts = np.repeat(self._episode_starts[:-1], lengths)
        self._frames = np.arange(sum(lengths)) + np.repeat(np.arange(len(lengths)), lengths)
        self.actions = np.concatenate([episode.actions for episode in demos])
        self.states = np.concatenate([episode.states for episode in demos], dtype=np.float32)

    def __len__(self) -> int:
        return len(self.actions)

    @property
    def observation_size(self) -> int:
        """The length of one observation."""
        return int(self.stack_size * self.values.shape[1] + self.states.shape[1])

    def state_standardization(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the centre and the scale of each value of state, which come in any units."""
        center, scale = self.states.mean(0, np.float64), self.states.std(0, np.float64)
        return center.astype(np.float32), np.where(scale > 1e-6, scale, 1).astype(np.float32)

    def spans(self) -> list[np.ndarray]:
        """Return all steps in order, in parts whose observations are small."""
        size = 4 * self.observation_size * len(self)
        return np.array_split(np.arange(len(self)), min(len(self), size // BATCH_BYTES + 1))

    def rows(self, steps: np.ndarray, ahead: int = 0) -> np.ndarray:
        """Return the rows (N, stack_size) of the stacks that are seen `ahead` of `steps`."""
        return window_indices(self._frames[steps] + ahead, self._starts[steps], self.stack_size)

    def steps_before(self, ahead: int) -> np.ndarray:
        """Return the steps whose episode has a frame `ahead` of them."""
        ends = self._episode_starts[np.searchsorted(self._episode_starts, self._frames, "right")]
        return np.flatnonzero(self._frames + ahead < ends)

    def observations(self, steps: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Return the stacked rows and the state at each of `steps`, in `out` if that is quicker."""
        rows = self.rows(steps)
        stateful = self.states.shape[1] > 0
        out = None if out is None or stateful else out.reshape(*rows.shape, -1)
        # No index needs clipping, but the default mode would go through a buffer.
        stacks = np.asarray(self.values.take(rows, 0, out, "clip")).reshape(len(steps), -1)
        return np.hstack([stacks, self.states[rows[:, -1]]]) if stateful else stacks

    def episode_observations(self, index: int) -> np.ndarray:
        """Return an episode's T + 1 observations; without state, as a view of overlapping ones."""
        start, stop = self._episode_starts[index : index + 2]
        padded = self.values[np.maximum(np.arange(start + 1 - self.stack_size, stop), start)]
        size = padded.shape[1]
        windows = np.lib.stride_tricks.sliding_window_view(padded.ravel(), self.stack_size * size)
        states = self.states[start:stop]
        return np.hstack([windows[::size], states]) if states.size else windows[::size]


class Latents(Windows):
    """Standardised latents: `observations` are what the wrapper shows."""

    def __init__(self, demos: Demos, encoder: Encoder, stack_size: int = 4) -> None:
        def convert(frames: np.ndarray) -> np.ndarray:
            latents = encoder.encode(frames)
            return encoder.standardize(latents, out=latents)

        super().__init__(demos, convert, encoder.latent_size, stack_size)


def _allocate(shape: tuple[int, int], dtype: type) -> np.ndarray:
    if np.dtype(dtype).itemsize * shape[0] * shape[1] < SPILL_FROM:
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile() as file:  # the mapping outlives the handle
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))
