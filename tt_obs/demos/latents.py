"""Demonstrations as latents: kept once, unstacked, with windows built on demand."""

import tempfile

import numpy as np

from tt_obs.demos.store import Demos
from tt_obs.encoders.base import Encoder
from tt_obs.progress import progress
from tt_obs.wrappers.stacker import checked_stack_size, window_indices

BATCH_BYTES = 1 << 26  # of frames decoded at once
SPILL_FROM = 1 << 32  # bytes; larger caches live in a temporary file


class Latents:
    """The standardised latents of some episodes, and the action taken at each step.

    Attributes:
        values: float32, (frames, latent_size).
        actions: int64, (steps,).
        fingerprint: The encoder's.
    """

    def __init__(
        self, demos: Demos, encoder: Encoder, stack_size: int = 4, device: str | None = None
    ) -> None:
        self.stack_size, self.fingerprint = checked_stack_size(stack_size), encoder.fingerprint
        self.values = _allocate((demos.frame_count, encoder.latent_size))
        done = 0
        with progress("Encoding", demos.frame_count, "frames") as bar:
            for batch in demos.batches(max(1, BATCH_BYTES // int(np.prod(encoder.frame_shape)))):
                latents = encoder.encode(batch, device=device)
                encoder.standardize(latents, out=self.values[done : done + len(batch)])
                done += len(batch)
                bar.update(len(batch))
        lengths = [len(episode) for episode in demos]
        self._episode_starts = np.cumsum([0] + [length + 1 for length in lengths])
        self._starts = np.repeat(self._episode_starts[:-1], lengths)
        self._frames = np.arange(sum(lengths)) + np.repeat(np.arange(len(lengths)), lengths)
        self.actions = np.concatenate([episode.actions for episode in demos])

    def __len__(self) -> int:
        return len(self.actions)

    def spans(self) -> list[np.ndarray]:
        """Return all steps in order, in parts whose observations are small."""
        size = self.stack_size * self.values[0].nbytes * len(self)
        return np.array_split(np.arange(len(self)), min(len(self), size // BATCH_BYTES + 1))

    def observations(self, steps: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Return what the wrapper shows at each of `steps`, (len(steps), stack * latent)."""
        rows = window_indices(self._frames[steps], self._starts[steps], self.stack_size)
        out = None if out is None else out.reshape(*rows.shape, -1)
        # No index needs clipping, but the default mode would go through a buffer.
        return np.asarray(self.values.take(rows, 0, out, "clip")).reshape(len(steps), -1)

    def episode_observations(self, index: int) -> np.ndarray:
        """Return an episode's T + 1 observations as a read-only view of overlapping windows."""
        start, stop = self._episode_starts[index : index + 2]
        padded = self.values[np.maximum(np.arange(start + 1 - self.stack_size, stop), start)]
        size = padded.shape[1]
        windows = np.lib.stride_tricks.sliding_window_view(padded.ravel(), self.stack_size * size)
        return windows[::size]


def _allocate(shape: tuple[int, int]) -> np.ndarray:
    if 4 * shape[0] * shape[1] < SPILL_FROM:
        return np.empty(shape, np.float32)
    with tempfile.TemporaryFile() as file:  # the mapping outlives the handle
        return np.asarray(np.memmap(file, np.float32, "w+", shape=shape))
