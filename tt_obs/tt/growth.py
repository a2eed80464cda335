"""TT-ICE's step for one core: append the fewest directions that bring a residual within budget.

Directions come from the Gram matrix on the residual's short side instead of an SVD. That squares
the condition number, so each pass measures what it really captured, and repeats on what is left
when rounding could hide a breach of the budget.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tt_obs.tt.backends import Matrix, NumpyBackend, solve_right
from tt_obs.tt.residuals import DenseResidual, Residual, is_wide
from tt_obs.tt.spectra import largest_counts, leading, pivoted_factor, upper_spectrum

ROUNDING_UNITS = 16  # rounding in a captured energy, in units of the precision
PIVOT_FROM = 1024  # smaller Gram matrices take no time to diagonalise


@dataclass
class Core:
    """A growing core, unfolded to (rank before * mode, rank), with orthonormal columns."""

    xp: NumpyBackend
    basis: Matrix

    @property
    def rank(self) -> int:
        """The number of columns."""
        return int(self.basis.shape[1])

    def split(self, data: Matrix) -> tuple[Matrix, DenseResidual]:
        """Return the coefficients of `data` and its residual, which overwrites it."""
        coefficients, residual = self.basis.T @ data, DenseResidual(self.xp, data)
        if self.rank:
            residual.remove(self.basis, coefficients)
        return coefficients, residual

    def widen(self, residual: DenseResidual, rows: Matrix) -> None:
        """Take in the `rows` of data that the core before has gained."""
        if len(rows):
            self.basis = self.xp.join([self.basis, self.xp.zeros(len(rows), self.rank)], 0)
            residual.add_rows(rows)

    def append(self, directions: Matrix) -> Matrix:
        """Append nearly orthogonal directions, and return them as appended."""
        if self.rank:
            self.xp.subtract_product(directions, self.basis, self.basis.T @ directions)
        directions = self.xp.orthonormalised(directions)
        self.basis = self.xp.join([self.basis, directions], 1)
        return directions


def grow(
    cores: Sequence[Core], residuals: Sequence[Residual], budget: float, *, tight: bool
) -> tuple[list[Matrix], float]:
    """Extend cores until their residuals together hold at most `budget` of squared norm.

    Args:
        cores: One core, or the same core of several trains that share the budget.
        residuals: For each core, data orthogonal to it. Used up.
        budget: The squared norm that may be lost.
        tight: Use leading singular vectors, the fewest possible, even where pivoting is faster.

    Returns:
        For each core the residual's coefficients on its new columns, and the loss.
    """
    xp = cores[0].xp
    rounding = ROUNDING_UNITS * float(np.finfo(xp.dtype).eps)
    gained = [[_seed(core, residual)] for core, residual in zip(cores, residuals, strict=True)]
    while (loss := sum(residual.energies().sum() for residual in residuals)) > budget:
        doubt = rounding * loss
        chosen = _directions(cores, residuals, loss, max(budget - 2 * doubt, 2 * doubt), tight)
        added = {i: cores[i].append(new) for i, new in enumerate(chosen) if new.shape[1]}
        if not added:  # every core is full: what remains is rounding
            break
        for index, directions in added.items():
            gained[index].append(residuals[index].coefficients(directions))
            loss -= xp.energies(gained[index][-1]).sum()
        if (loss := max(loss, 0.0) + doubt) <= budget:
            break
        for index, directions in added.items():
            residuals[index].remove(directions, gained[index][-1])
    return [xp.join(rows, 0) for rows in gained], float(loss)


def _seed(core: Core, residual: Residual) -> Matrix:
    """Start an empty core on the dominant direction, which would swamp a float32 Gram matrix."""
    xp, (rows, columns) = core.xp, residual.shape
    if core.rank:
        return xp.zeros(0, columns)
    energies, direction = residual.energies(), xp.matrix(np.eye(rows, 1))
    if energies.any():
        weights = xp.zeros(1, columns)
        weights[0, int(energies.argmax())] = 1
        for _ in range(3):
            direction = residual.times(weights.T / float(energies.sum()) ** 0.5)
            weights = residual.coefficients(direction / float(xp.energies(direction)[0]) ** 0.5)
    direction = core.append(direction)
    coefficients = residual.coefficients(direction)
    residual.remove(direction, coefficients)
    return coefficients


def _directions(
    cores: Sequence[Core], residuals: Sequence[Residual], loss: float, budget: float, tight: bool
) -> list[Matrix]:
    xp, first = cores[0].xp, residuals[0]
    rooms = [len(core.basis) - core.rank for core in cores]
    large = xp.is_numpy and len(cores) == 1 and min(first.shape) >= PIVOT_FROM
    if large and not tight and isinstance(first, DenseResidual):
        return [_pivoted(xp, first, budget, rooms[0])]
    solved = [
        upper_spectrum(r.gram(), loss - budget) if large else xp.eigh(r.gram()) for r in residuals
    ]
    values = np.sort(np.concatenate([values for values, _ in solved]))
    tail = np.cumsum(values) + max(loss - values.sum(), 0.0)
    counts = largest_counts([values for values, _ in solved], int((tail > budget).sum()))
    chosen = [
        leading(v, min(n, room)) for (_, v), n, room in zip(solved, counts, rooms, strict=True)
    ]
    return [v if is_wide(r) else r.times(v) for r, v in zip(residuals, chosen, strict=True)]


def _pivoted(xp: NumpyBackend, residual: DenseResidual, budget: float, room: int) -> np.ndarray:
    lower, order = pivoted_factor(residual.gram(), budget)
    lower = lower[:, :room]
    count = lower.shape[1]
    if not count:
        return np.empty((residual.shape[0], 0))
    if is_wide(residual):
        return np.asarray(xp.orthonormalised(lower[np.argsort(order)]))
    return solve_right(residual.matrix.take(order[:count], axis=1), lower[:count])
