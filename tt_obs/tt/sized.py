"""Fitting to a latent size instead of an epsilon."""

from dataclasses import replace
from typing import Any

import numpy as np

from tt_obs.tt.backends import Matrix
from tt_obs.tt.ice import IncrementalFit
from tt_obs.tt.spectra import largest_counts, leading
from tt_obs.tt.tiles import Mosaic, Tiling

FINEST = 1e-3  # the epsilon until the wanted size is reached
SPARE = 1.25  # times the wanted size is kept, so that rising directions are not forgotten
CEILING = 2.0  # times the wanted size is reached before the weakest directions are dropped
SHORTEST_PIECE = 1250  # frames
FIRST_GAIN = 0.5  # the share of its loss on arrival that an early batch must make good


class SizedFit(IncrementalFit):
    """TT-ICE* that tracks how much each direction is used, and keeps the `size` strongest.

    Ranks stay bounded, so time is linear in the frames and memory does not follow them.
    Columns of `start` are never dropped. With an `epsilon`, the size is only a limit: the fit stops
    short of it where that error is met.
    """

    def __init__(
        self, tiling: Tiling, size: int, epsilon: float | None = None, **options: Any
    ) -> None:
        super().__init__(tiling, epsilon or FINEST, **options)
        self.exact = epsilon is None
        # Core d - 1 would keep growing for directions that are then dropped.
        self._shortcuts = replace(self._shortcuts, occupancy=0.0)
        # A train's first column is its background, which would swamp a float32 spectrum.
        self._fixed = [max(rank, 1) for rank in self.first_ranks]
        if size < sum(self._fixed):
            raise ValueError(
                f"Expected a latent size of at least {sum(self._fixed)} (one entry a tile, and all "
                f"of an encoder that is fitted further), got {size}."
            )
        self.size = size
        self._moments = [np.zeros((0, 0), np.float32) for _ in self._fixed]

    def result(self) -> Mosaic:
        """Return the trains, cut to the wanted size."""
        if self.exact and self.energy and self.latent_size < self.size:
            raise ValueError(
                f"Expected frames that span {self.size} directions, got {self.latent_size} in "
                f"{self.frame_count} frames. Ask for that latent size or less, or add frames."
            )
        if self.latent_size > self.size:
            self._shrink(self.size)
        return super().result()

    def _piece_length(self) -> int:
        return min(super()._piece_length(), max(SHORTEST_PIECE, self.size))

    def _tolerance(self, loss: float, energy: float) -> float:
        finest = super()._tolerance(loss, energy)
        if self.latent_size < self.size or not energy:
            return finest
        # The later a batch, the fewer of its directions can outweigh those already kept.
        gain = FIRST_GAIN * min(1, energy / self.energy) ** 0.5 if self.energy else FIRST_GAIN
        return max(finest, (1 - gain) * loss / energy)

    def _record(self, latents: list[Matrix], gained: list[Matrix], chosen: np.ndarray) -> None:
        super()._record(latents, gained, chosen)
        for index, (old, new) in enumerate(zip(latents, gained, strict=True)):
            whole = np.zeros((len(old) + len(new), len(chosen)), np.float32)
            whole[: len(old)], whole[len(old) :, chosen] = self.xp.numpy(old), self.xp.numpy(new)
            free, before = whole[self._fixed[index] :], self._moments[index]
            self._moments[index] = free @ free.T
            self._moments[index][: len(before), : len(before)] += before
        if self.latent_size > CEILING * self.size:
            self._shrink(int(SPARE * self.size))

    def _shrink(self, size: int) -> None:
        xp = self.xp
        solved = [xp.eigh(xp.matrix(m)) if m.size else (np.zeros(0), m) for m in self._moments]
        counts = largest_counts([values for values, _ in solved], size - sum(self._fixed))
        for index, ((values, vectors), count) in enumerate(zip(solved, counts, strict=True)):
            if not len(values):
                continue
            core, fixed, kept = self.trains[index].last, self._fixed[index], leading(vectors, count)
            core.basis = xp.join([core.basis[:, :fixed], core.basis[:, fixed:] @ kept], 1)
            sums = self.sums[index]
            self.sums[index] = np.concatenate([sums[:fixed], sums[fixed:] @ xp.numpy(kept)])
            self._moments[index] = np.diag(values[::-1][:count]).astype(np.float32)
            self.loss += float(values[: len(values) - count].sum())
