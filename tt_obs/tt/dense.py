"""A train fitted core by core: the route for any data, on any device."""

import math
from dataclasses import dataclass

import numpy as np

from tt_obs.tt.backends import Matrix, NumpyBackend
from tt_obs.tt.growth import Core, grow
from tt_obs.tt.residuals import DenseResidual, Residual
from tt_obs.tt.train import TensorTrain


@dataclass
class Projection:
    """A batch as a train sees it.

    Attributes:
        latents: Its coefficients on the last core, (rank, frames).
        residual: What the last core leaves.
        energies: Each frame's squared norm.
        inner_losses: The part of that which the cores before the last lose.
    """

    latents: Matrix
    residual: Residual
    energies: np.ndarray
    inner_losses: np.ndarray


class DenseTrain:
    """A growing train whose cores are all matrices."""

    def __init__(
        self,
        xp: NumpyBackend,
        modes: tuple[int, ...],
        start: TensorTrain | None,
        *,
        occupancy: float,
        tight: bool,
    ) -> None:
        self._xp, self.modes, self._occupancy, self._tight = xp, modes, occupancy, tight
        empty = tuple(np.zeros((0 if k else modes[0], 0)) for k in range(len(modes)))
        bases = start.written_out().bases if start else empty
        self._cores = [Core(xp, xp.matrix(basis)) for basis in bases]
        self.last = self._cores[-1]
        self._residuals: list[DenseResidual] = []

    @property
    def inner_share(self) -> float:
        """The share of a budget that the cores before the last may spend."""
        return 1 - 1 / len(self.modes)

    @property
    def inner_shape(self) -> tuple[int, int]:
        """The rows and the rank of core d - 1."""
        return len(self._cores[-2].basis), self._cores[-2].rank

    def project(self, batch: np.ndarray, epsilon: float) -> Projection:
        """Project flat frames, and remember their residuals for `extend`."""
        count, self._residuals = len(batch), []
        data, losses = self._xp.columns(batch), np.zeros(count)
        energies = self._xp.energies(data)
        for k, core in enumerate(self._cores):
            data, residual = core.split(data.reshape(len(core.basis), self._columns(k) * count))
            self._residuals.append(residual)
            if core is not self.last:
                losses += residual.energies().reshape(-1, count).sum(0)
        return Projection(data, residual, energies, losses)

    def extend(self, chosen: np.ndarray, budget: float) -> float:
        """Grow the cores before the last for the `chosen` frames; return their loss."""
        rows, spent = self._xp.zeros(0, 0), 0.0
        for k, core in enumerate(self._cores):
            residual = self._residuals.pop(0)
            residual.select(np.tile(chosen, self._columns(k)))
            core.widen(residual, rows.reshape(len(rows) * self.modes[k], residual.shape[1]))
            if core is self.last:
                break
            share = (budget - spent) / (len(self._cores) - 1 - k)
            if core.rank >= self._occupancy * len(core.basis):
                # A well-filled core is left alone, if that leaves the later ones half their due.
                loss = float(residual.energies().sum())
                share = max(share, loss) if loss <= (budget - spent + share) / 2 else share
            (rows,), loss = grow([core], [residual], share, tight=self._tight)
            spent += loss
        return spent

    def result(self) -> TensorTrain:
        """Return the train so far."""
        bases = (NumpyBackend().matrix(self._xp.numpy(core.basis)) for core in self._cores)
        return TensorTrain(self.modes, tuple(bases))

    def _columns(self, k: int) -> int:
        return math.prod(self.modes[k + 1 :])
