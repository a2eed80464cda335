"""The cores before the last, fitted one by one: the route for any data, on any device."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tt_obs.tt.backends import Matrix, NumpyBackend
from tt_obs.tt.growth import Core, grow
from tt_obs.tt.train import TensorTrain


@dataclass
class Projection:
    """A batch as the cores before the last see it.

    Attributes:
        coefficients: What reaches the last core, (its rows, frames).
        energies: Each frame's squared norm.
        losses: The part of it that these cores lose.
    """

    coefficients: Matrix
    energies: np.ndarray
    losses: np.ndarray


class DenseFront:
    """Cores 1 to d - 1 as matrices."""

    def __init__(
        self,
        xp: NumpyBackend,
        modes: tuple[int, ...],
        start: TensorTrain | None,
        *,
        occupancy: float,
        tight: bool,
    ) -> None:
        self._xp, self._modes, self._occupancy, self._tight = xp, modes, occupancy, tight
        empty = [np.zeros((0 if k else modes[0], 0)) for k in range(len(modes) - 1)]
        bases: Sequence[np.ndarray] = start.written_out().bases[:-1] if start else empty
        self._cores = [Core(xp, xp.matrix(basis)) for basis in bases]
        self._residuals: list[Matrix] = []

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and the rank of core d - 1."""
        return len(self._cores[-1].basis), self._cores[-1].rank

    def project(self, batch: np.ndarray) -> Projection:
        """Project flat frames, and remember their residuals for `extend`."""
        xp, count = self._xp, len(batch)
        self._residuals = []
        data, losses = xp.columns(batch), np.zeros(count)
        energies = xp.energies(data)
        for k, core in enumerate(self._cores):
            data, residual = core.split(data.reshape(len(core.basis), self._columns(k, count)))
            losses += xp.energies(residual).reshape(-1, count).sum(0)
            self._residuals.append(residual)
        return Projection(data.reshape(len(data) * self._modes[-1], count), energies, losses)

    def extend(self, chosen: np.ndarray, budget: float) -> tuple[Matrix, float]:
        """Grow for the `chosen` frames; return the last core's new rows of data, and the loss."""
        count, spent = int(chosen.sum()), 0.0
        rows = self._xp.zeros(0, 0)
        for k, core in enumerate(self._cores):
            columns, residual = self._columns(k, count), self._residuals.pop(0)
            if not chosen.all():
                residual = residual[:, np.flatnonzero(np.tile(chosen, columns // count))]
            residual = core.widen(residual, rows.reshape(len(rows) * self._modes[k], columns))
            share = (budget - spent) / (len(self._cores) - k)
            # A well-filled core is left alone if all that the front has left can pay for that.
            if core.occupancy >= self._occupancy:
                loss = float(self._xp.energies(residual).sum())
                share = budget - spent if loss <= (budget - spent + share) / 2 else share
            (rows,), loss = grow([core], [residual], share, tight=self._tight)
            spent += loss
        return rows.reshape(len(rows) * self._modes[-1], count), spent

    def rotate(self, rotation: np.ndarray) -> None:
        """Replace the columns of core d - 1 with fewer orthonormal combinations."""
        self._cores[-1].basis = self._cores[-1].basis @ self._xp.matrix(rotation)

    def train(self, last: np.ndarray) -> TensorTrain:
        """Return these cores with `last` as a train."""
        bases = [NumpyBackend().matrix(self._xp.numpy(core.basis)) for core in self._cores]
        return TensorTrain(self._modes, (*bases, last))

    def _columns(self, k: int, count: int) -> int:
        return math.prod(self._modes[k + 1 :]) * count
