"""TT-ICE's step for one core: append the fewest directions that bring a residual within budget.

Directions come from the Gram matrix on the residual's short side instead of an SVD. That squares
the condition number, so each pass measures what it really captured, and repeats on what is left
when rounding could hide a breach of the budget.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from tt_obs.tt.backends import Matrix, NumpyBackend, solve_right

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

    @property
    def occupancy(self) -> float:
        """Rank over rows."""
        return self.rank / max(len(self.basis), 1)

    def split(self, data: Matrix) -> tuple[Matrix, Matrix]:
        """Return the coefficients of `data` and its residual, which overwrites it."""
        coefficients = self.basis.T @ data
        if self.rank:
            data -= self.basis @ coefficients
        return coefficients, data

    def widen(self, residual: Matrix, rows: Matrix) -> Matrix:
        """Take in the `rows` that the core before gained, and return the whole residual."""
        if not len(rows):
            return residual
        self.basis = self.xp.join([self.basis, self.xp.zeros(len(rows), self.rank)], 0)
        return self.xp.join([residual, rows], 0) if len(residual) else rows

    def append(self, directions: Matrix, residual: Matrix) -> tuple[Matrix, Matrix]:
        """Append nearly orthonormal directions; return them and the residual's coefficients."""
        if self.rank:
            directions -= self.basis @ (self.basis.T @ directions)
        directions = self.xp.orthonormalised(directions)
        self.basis = self.xp.join([self.basis, directions], 1)
        return directions, directions.T @ residual


def grow(
    cores: Sequence[Core], residuals: Sequence[Matrix], budget: float, *, tight: bool
) -> tuple[list[Matrix], float]:
    """Extend cores until their residuals together hold at most `budget` of squared norm.

    Args:
        cores: One core, or the same core of several trains that share the budget.
        residuals: For each core, data orthogonal to it. Overwritten.
        budget: The squared norm that may be lost.
        tight: Use leading singular vectors, the fewest possible, even where pivoting is faster.

    Returns:
        For each core the residual's coefficients on its new columns, and the loss.
    """
    xp = cores[0].xp
    rounding = ROUNDING_UNITS * float(np.finfo(xp.dtype).eps)
    gained = [[_seed(core, residual)] for core, residual in zip(cores, residuals, strict=True)]
    while (loss := sum(xp.energies(residual).sum() for residual in residuals)) > budget:
        doubt = rounding * loss
        chosen = _directions(cores, residuals, max(budget - 2 * doubt, 2 * doubt), tight)
        added = [
            (index, *cores[index].append(directions, residuals[index]))
            for index, directions in enumerate(chosen)
            if directions.shape[1]
        ]
        if not added:  # every core is full: what remains is rounding
            break
        for index, _, coefficients in added:
            gained[index].append(coefficients)
            loss -= xp.energies(coefficients).sum()
        if (loss := max(loss, 0.0) + doubt) <= budget:
            break
        for index, directions, coefficients in added:
            residual = residuals[index]
            residual -= directions @ coefficients
    return [xp.join(rows, 0) for rows in gained], float(loss)


def pivoted_factor(gram: np.ndarray, budget: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the shortest pivoted Cholesky factor that leaves at most `budget` of the trace.

    Returns:
        `lower` and `order`, such that `lower @ lower.T` approximates `gram[order][:, order]`.
    """
    trace = float(np.trace(gram, dtype=np.float64))
    (pstrf,) = scipy.linalg.get_lapack_funcs(("pstrf",), (gram,))
    factor, order, rank, _ = pstrf(gram.T, tol=budget / len(gram), lower=1, overwrite_a=1)
    lower = np.triu(factor[:, :rank].T)
    left = trace - np.cumsum(np.einsum("kn,kn->k", lower, lower), dtype=np.float64)
    count = int((left > budget).sum()) + 1 if trace > budget else 0
    return lower[:count].T, order - 1


def largest_counts(spectra: Sequence[np.ndarray], total: int) -> list[int]:
    """Return how many of the `total` largest values belong to each spectrum."""
    owners = np.repeat(np.arange(len(spectra)), [len(values) for values in spectra])
    largest = np.argsort(-np.concatenate(spectra), kind="stable")[:total]
    return list(np.bincount(owners[largest], minlength=len(spectra)).tolist())


def leading(vectors: Matrix, count: int) -> Matrix:
    """Return the last `count` of `eigh`'s vectors, largest first."""
    return vectors[:, list(range(-1, -count - 1, -1))]


def _seed(core: Core, residual: Matrix) -> Matrix:
    """Start an empty core on the dominant direction, which would swamp a float32 Gram matrix."""
    if core.rank:
        return residual[:0]
    energies = core.xp.energies(residual)
    direction = core.xp.zeros(len(residual), 1)
    if energies.any():
        direction[:, 0] = residual[:, int(energies.argmax())] / float(energies.max()) ** 0.5
        for _ in range(2):
            direction = residual @ (residual.T @ direction) / float(energies.sum())
    else:
        direction[0] = 1
    direction, coefficients = core.append(direction, residual)
    for start in range(0, len(residual), 64):  # an outer product of the whole would double memory
        residual[start : start + 64] -= direction[start : start + 64] * coefficients
    return coefficients


def _directions(
    cores: Sequence[Core], residuals: Sequence[Matrix], budget: float, tight: bool
) -> list[Matrix]:
    xp = cores[0].xp
    grams = (r @ r.T if _is_wide(r) else r.T @ r for r in residuals)
    rooms = [len(core.basis) - core.rank for core in cores]
    if not tight and xp.is_numpy and len(cores) == 1 and min(residuals[0].shape) >= PIVOT_FROM:
        return [_pivoted(xp, residuals[0], next(grams), budget, rooms[0])]
    spectra, vectors = zip(*map(xp.eigh, grams), strict=True)
    tail = np.cumsum(np.sort(np.concatenate(spectra)))
    counts = largest_counts(spectra, int((tail > budget).sum()))
    chosen = [leading(v, min(n, room)) for v, n, room in zip(vectors, counts, rooms, strict=True)]
    return [v if _is_wide(r) else r @ v for r, v in zip(residuals, chosen, strict=True)]


def _pivoted(
    xp: NumpyBackend, residual: np.ndarray, gram: np.ndarray, budget: float, room: int
) -> np.ndarray:
    lower, order = pivoted_factor(gram, budget)
    lower = lower[:, :room]
    count = lower.shape[1]
    if not count:
        return residual[:, :0]
    if _is_wide(residual):
        return np.asarray(xp.orthonormalised(lower[np.argsort(order)]))
    return solve_right(residual.take(order[:count], axis=1), lower[:count])


def _is_wide(matrix: Matrix) -> bool:
    return bool(matrix.shape[0] <= matrix.shape[1])
