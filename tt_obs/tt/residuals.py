"""What a core leaves of some data: as a matrix, or implied by frames that change sparsely."""

from typing import Protocol

import numpy as np

from tt_obs.tt.backends import Matrix, NumpyBackend
from tt_obs.tt.changes import Changes

SKEW = 1e-6  # how far a float32 basis may be from orthonormal


class Residual(Protocol):
    """A matrix R whose columns are orthogonal to a core."""

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of R."""

    def energies(self) -> np.ndarray:
        """Return the squared norm of each column."""

    def gram(self) -> Matrix:
        """Return the Gram matrix of R's short side."""

    def times(self, matrix: Matrix) -> Matrix:
        """Return R times `matrix`."""

    def coefficients(self, directions: Matrix) -> Matrix:
        """Return the coefficients of R on orthonormal `directions`."""

    def remove(self, directions: Matrix, coefficients: Matrix) -> None:
        """Take directions out of R."""

    def select(self, columns: np.ndarray) -> None:
        """Keep only the columns that a mask picks."""

    def frame_energies(self) -> np.ndarray:
        """Return the squared norm of each frame's residual. By default, a column is a frame."""
        return self.energies()

    def by_frame(self, coefficients: Matrix) -> Matrix:
        """Return coefficients of the columns as those of each frame."""
        return coefficients


def is_wide(residual: Residual) -> bool:
    """Say whether the short side is the rows."""
    return residual.shape[0] <= residual.shape[1]


class DenseResidual(Residual):
    """A residual that is written out."""

    def __init__(self, xp: NumpyBackend, matrix: Matrix) -> None:
        self._xp, self.matrix = xp, matrix

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape[0], self.matrix.shape[1]

    def energies(self) -> np.ndarray:
        return self._xp.energies(self.matrix)

    def gram(self) -> Matrix:
        return self.matrix @ self.matrix.T if is_wide(self) else self.matrix.T @ self.matrix

    def times(self, matrix: Matrix) -> Matrix:
        return self.matrix @ matrix

    def coefficients(self, directions: Matrix) -> Matrix:
        return directions.T @ self.matrix

    def remove(self, directions: Matrix, coefficients: Matrix) -> None:
        self._xp.subtract_product(self.matrix, directions, coefficients)

    def select(self, columns: np.ndarray) -> None:
        if not columns.all():
            self.matrix = self.matrix[:, np.flatnonzero(columns)]

    def add_rows(self, rows: Matrix) -> None:
        """Append rows, on which the core is zero."""
        self.matrix = self._xp.join([self.matrix, rows], 0) if len(self.matrix) else rows


class RepeatedResidual(DenseResidual):
    """A column for each distinct frame, times the root of its count, which keeps the spectrum.

    It is given the distinct columns and each frame's place among them. `select` picks frames.
    """

    def __init__(self, distinct: np.ndarray, places: np.ndarray) -> None:
        self._places, self._counts = places, np.bincount(places)
        distinct *= np.sqrt(self._counts, dtype=np.float32)
        super().__init__(NumpyBackend(), distinct)

    def select(self, columns: np.ndarray) -> None:
        kept, self._places, counts = np.unique(
            self._places[columns], return_inverse=True, return_counts=True
        )
        self.matrix = self.matrix.take(kept, axis=1)
        self.matrix *= np.sqrt(counts / self._counts[kept], dtype=np.float32)
        self._counts = counts

    def frame_energies(self) -> np.ndarray:
        return np.asarray((self.energies() / self._counts)[self._places])

    def by_frame(self, coefficients: Matrix) -> Matrix:
        return np.take(coefficients / np.sqrt(self._counts, dtype=np.float32), self._places, 1)


class ImpliedResidual(Residual):
    """The residual of the columns `(frames * weights).T`, known by Pythagoras and never formed.

    Attributes:
        latents: The frames' coefficients on the core, (frames, rank), in float64.
        doubt: What rounding could hide of the total energy; `energies` includes it.
    """

    def __init__(
        self, frames: np.ndarray, weights: np.ndarray, energies: np.ndarray, basis: np.ndarray
    ) -> None:
        self._frames, self._weights, self._basis = frames, weights, [basis]
        self._order = np.arange(len(frames))
        self._changes = Changes(frames, self._order)
        self.latents = self._changes.times(weights, basis)
        # The basis is orthonormal only to float32. That matters along the mean latent, which holds
        # the background, so it is corrected there to first order, and allowed for elsewhere.
        mean = self.latents.mean(0)
        skew = np.einsum("mr,m->r", basis, np.einsum("mr,r->m", basis, mean)) - mean
        self._offsets = self.latents @ skew - mean @ skew / 2
        captured = np.vecdot(self.latents, self.latents)
        spread = captured - 2 * self.latents @ mean + mean @ mean
        self._energies = energies - captured + 2 * self._offsets + SKEW * spread
        self.doubt = SKEW * float(spread.sum())

    @property
    def shape(self) -> tuple[int, int]:
        return self._frames.shape[1], len(self._order)

    def energies(self) -> np.ndarray:
        return np.asarray(np.maximum(self._energies, 0))

    def gram(self) -> Matrix:
        gram = self._changes.gram(self._weights)
        gram -= self.latents @ self.latents.T
        gram += self._offsets
        gram += self._offsets[:, None]
        return gram.astype(np.float32)

    def times(self, matrix: Matrix) -> Matrix:
        result = self._changes.transposed_times(self._weights, matrix)
        known = self.latents.T.astype(np.float32) @ matrix
        for block in self._basis:
            NumpyBackend().subtract_product(result, block, known[: block.shape[1]])
            known = known[block.shape[1] :]
        return result

    def coefficients(self, directions: Matrix) -> Matrix:
        return self._changes.times(self._weights, directions).T.astype(np.float32)

    def remove(self, directions: Matrix, coefficients: Matrix) -> None:
        self._basis.append(directions)
        self.latents = np.concatenate([self.latents, coefficients.T], axis=1)
        self._energies = self._energies - NumpyBackend().energies(coefficients)

    def select(self, columns: np.ndarray) -> None:
        if not columns.all():
            self._order, self.latents = self._order[columns], self.latents[columns]
            self._offsets, self._energies = self._offsets[columns], self._energies[columns]
            self._changes = Changes(self._frames, self._order)
