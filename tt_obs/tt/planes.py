"""Core d - 1 of sparse video, which sees a plane of pixel groups for each frame and channel.

It grows by pivoted Cholesky on the planes' residual Gram matrix, and every product with the planes
runs over their changes alone. In float64 that seldom needs a second orthogonalisation.
"""

import math

import numpy as np

from tt_obs.tt.backends import NumpyBackend, solve_right
from tt_obs.tt.changes import Changes
from tt_obs.tt.groups import Regrouping
from tt_obs.tt.spectra import pivoted_factor

PLANES_AT_ONCE = 1536  # bounds the Gram matrix, whose cost grows with the cube of this
SKEW = 1e-7  # the loss of orthogonality that is let pass: what float32 storage will cause anyway

_XP = NumpyBackend("float64")


class PlaneCore:
    """A basis with a row for each group, kept in the blocks of columns that it grew by."""

    def __init__(self, start: np.ndarray | None) -> None:
        self._blocks: list[np.ndarray] = []
        if start is not None:
            basis = start.astype(np.float64)
            # One Newton-Schulz step restores the orthogonality that float32 storage rounded off.
            self._blocks = [basis @ (1.5 * np.eye(basis.shape[1]) - 0.5 * (basis.T @ basis))]

    @property
    def rank(self) -> int:
        """The number of columns."""
        return sum(block.shape[1] for block in self._blocks)

    def basis(self) -> np.ndarray:
        """Return the basis in float32."""
        return np.concatenate(self._blocks, axis=1, dtype=np.float32)

    def project(self, groups: Regrouping) -> np.ndarray:
        """Return the coefficients (planes, rank) of a batch, which comes on finer `groups`."""
        planes = groups.rows
        known = [np.zeros((len(planes), 0))]
        if self._blocks:
            changes, weights = Changes(planes, np.arange(len(planes))), groups.roots * groups.splits
            known += [changes.times(weights, block, groups.parents) for block in self._blocks]
        return np.concatenate(known, axis=1)

    def extend(
        self,
        order: np.ndarray,
        known: np.ndarray,
        groups: Regrouping,
        budget: float,
    ) -> np.ndarray:
        """Move to the finer groups and grow for planes `order`; return their new coefficients."""
        planes = groups.rows
        self._blocks = [groups.refine(block) for block in self._blocks]
        changes, gained = Changes(planes, order), [np.zeros((len(order), 0))]
        # Interleaved parts each sample the whole batch, so the first finds most of what all need.
        parts = math.ceil(len(order) / PLANES_AT_ONCE)
        for part in range(parts):
            some = slice(part, None, parts)
            gram = (changes if parts == 1 else Changes(planes, order[some].copy())).gram(
                groups.roots
            )
            seen = np.concatenate([block[some] for block in (known, *gained)], axis=1)
            if seen.size:
                gram -= seen @ seen.T
            lower, pivots = pivoted_factor(gram, budget * len(gram) / len(order))
            if not (count := lower.shape[1]):
                continue
            picked = pivots[:count]
            residual = _XP.columns(planes[order[some][picked]])
            residual *= groups.roots[:, None]
            coefficients = seen[picked].T
            for block in self._blocks:
                _XP.subtract_product(residual, block, coefficients[: block.shape[1]])
                coefficients = coefficients[block.shape[1] :]
            directions = solve_right(residual, lower[:count])
            sound = self._extends_soundly(directions)
            self._blocks.append(directions if sound else self._reorthogonalised(directions))
            if sound and parts == 1:  # the factor itself holds every plane's coefficients
                gained.append(lower[np.argsort(pivots)])
            else:
                gained.append(changes.times(groups.roots, self._blocks[-1]))
        if not self._blocks:  # black frames: any one direction will do
            self._blocks, gained = [np.eye(len(groups.roots), 1)], [np.zeros((len(order), 1))]
        # Products with narrow blocks would be bound by memory.
        while len(self._blocks) > 1 and sum(b.shape[1] for b in self._blocks[-2:]) <= 512:
            self._blocks[-2:] = [np.concatenate(self._blocks[-2:], axis=1)]
        return np.concatenate(gained, axis=1)

    def _extends_soundly(self, directions: np.ndarray) -> bool:
        """Test on one random combination that `directions` keep the basis orthonormal."""
        weights = np.random.default_rng(0).normal(size=directions.shape[1])
        probe = directions @ weights
        skews = [probe @ directions - weights, *(probe @ block for block in self._blocks)]
        return bool(np.abs(np.concatenate(skews)).max() < SKEW)

    def _reorthogonalised(self, directions: np.ndarray) -> np.ndarray:
        for block in self._blocks:
            _XP.subtract_product(directions, block, block.T @ directions)
        return np.asarray(_XP.orthonormalised(directions))
