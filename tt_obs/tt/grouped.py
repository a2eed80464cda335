"""A train fitted to video in which little changes from frame to frame.

The cores before d - 1 merge groups of equal pixels, which loses nothing and costs one hashing
pass. Core d - 1 and the last core grow as in TT-ICE. Once core d - 1 has stopped compressing, it is
completed to the identity, after which the last core reads the frames' changes directly.
"""

import math

import numpy as np

from tt_obs.tt.backends import NumpyBackend
from tt_obs.tt.dense import Projection
from tt_obs.tt.groups import Regrouping
from tt_obs.tt.growth import Core
from tt_obs.tt.planes import PlaneCore
from tt_obs.tt.residuals import ImpliedResidual, RepeatedResidual, Residual
from tt_obs.tt.train import TensorTrain

INNER_SHARE = 0.3  # of the budget, for core d - 1: the only lossy core before the last
COSTLY_RANK = 2048  # past this, core d - 1 takes more time than all the rest
SMALL_TILE = 512  # pixels; with so few rows, the last core is quicker without a core before it

_XP = NumpyBackend()


class GroupedTrain:
    """A growing train of pixel groups, a `PlaneCore` until that is completed, and a last core."""

    def __init__(
        self, modes: tuple[int, ...], start: TensorTrain | None, *, occupancy: float, tile: bool
    ) -> None:
        self.modes, self._occupancy = modes, occupancy
        self._labels = np.zeros(math.prod(modes[:-1]), np.int64)
        self._inner: PlaneCore | None = PlaneCore(None)
        self.last = Core(_XP, _XP.zeros(0, 0))
        if tile and len(self._labels) <= SMALL_TILE and occupancy <= 1:
            self._inner, self.last.basis = None, _XP.zeros(modes[-1], 0)
        if start is not None and start.groups is not None:
            self._labels, self.last.basis = start.groups.astype(np.int64), start.bases[-1]
            self._inner = PlaneCore(start.bases[0]) if len(start.bases) > 1 else None

    @property
    def inner_share(self) -> float:
        """The share of a budget that the cores before the last may spend."""
        return INNER_SHARE

    @property
    def inner_shape(self) -> tuple[int, int]:
        """The stored rows (none, once it is complete) and the rank of core d - 1."""
        groups = int(self._labels.max()) + 1
        return (groups, self._inner.rank) if self._inner else (0, groups)

    def project(self, batch: np.ndarray, epsilon: float) -> Projection:
        """Project flat frames, and remember them for `extend`."""
        self._complete_if_due()
        self._groups = groups = Regrouping(self._labels, batch, planar=bool(self._inner))
        if self._inner is None:
            latents, self._residual = self._project_directly(groups, epsilon)
            return Projection(latents, self._residual, groups.energies, np.zeros(len(batch)))
        self._known = self._inner.project(groups)
        self._losses = groups.energies - _frame_energies(self._known, len(batch))
        latents, self._written = self.last.split(_XP.columns(self._known).reshape(-1, len(batch)))
        self._residual = self._written
        return Projection(latents, self._residual, groups.energies, self._losses)

    def extend(self, chosen: np.ndarray, budget: float) -> float:
        """Grow the cores before the last for the `chosen` frames; return their loss."""
        self._residual.select(chosen)
        if self._inner is None:
            return 0.0
        groups, count, loss = self._groups, int(chosen.sum()), self._losses[chosen].sum()
        if loss > budget or not self._inner.rank:
            order = np.flatnonzero(np.tile(chosen, self.modes[-1]))
            gained = self._inner.extend(order, self._known[order], groups, budget)
            self._labels = groups.labels
            self.last.widen(self._written, _XP.columns(gained).reshape(-1, count))
            loss -= _frame_energies(gained, count).sum()
        del self._known, self._written, self._residual
        return max(float(loss), 0.0)

    def result(self) -> TensorTrain:
        """Return the train so far."""
        inner = [self._inner.basis()] if self._inner else []
        bases = (*inner, np.ascontiguousarray(self.last.basis))
        return TensorTrain(self.modes, bases, self._labels.astype(np.int32))

    def _complete_if_due(self) -> None:
        """TT-ICE*'s occupancy shortcut. Completing a core, unlike freezing it, keeps the bound."""
        rows, rank = self.inner_shape
        if self._inner is None or not self.last.rank or self._occupancy > 1:
            return
        if rank >= min(self._occupancy * rows, COSTLY_RANK):
            product = self._inner.basis() @ self.last.basis.reshape(rank, -1)
            self._inner, self.last.basis = None, product.reshape(-1, self.last.rank)

    def _project_directly(self, groups: Regrouping, epsilon: float) -> tuple[np.ndarray, Residual]:
        channels, frames = self.modes[-1], groups.rows
        rows, rank = self.last.basis.shape
        by_group = self.last.basis.reshape(rows // channels, channels * rank)
        self.last.basis = groups.refine(by_group).reshape(frames.shape[1], rank)
        self._labels = groups.labels
        weights = groups.roots.repeat(channels)
        if rank and frames.shape[1] > len(frames):
            implied = ImpliedResidual(frames, weights, groups.energies, self.last.basis)
            if implied.doubt <= 0.1 * epsilon**2 * groups.energies.sum():
                return implied.latents.T, implied
        distinct, places = groups.distinct_rows()  # a small tile shows few different pictures
        latents, left = self.last.split(_XP.columns(distinct) * weights[:, None].astype(np.float32))
        return latents.take(places, axis=1), RepeatedResidual(left.matrix, places)


def _frame_energies(coefficients: np.ndarray, count: int) -> np.ndarray:
    return np.asarray(np.vecdot(coefficients, coefficients).reshape(-1, count).sum(0))
