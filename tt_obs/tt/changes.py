"""Products with a byte matrix whose successive rows differ in few places."""

import numpy as np

from tt_obs.threads import in_threads, shares
from tt_obs.tt import kernels

DENSE_FROM = 0.2  # the share of changed entries at which BLAS overtakes running sums


class Changes:
    """The matrix `rows[order]`, multiplied through its row-to-row differences."""

    def __init__(self, rows: np.ndarray, order: np.ndarray) -> None:
        self._rows, self._order = rows, order
        limit = int(DENSE_FROM * len(order) * rows.shape[1])
        self._ends, self._columns, self._values = kernels.row_changes(rows, order, limit)
        self._sparse = self._ends[-1] >= 0

    def times(
        self, weights: np.ndarray, matrix: np.ndarray, index: np.ndarray | None = None
    ) -> np.ndarray:
        """Return `(self * weights) @ matrix[index]` in float64."""
        if not self._sparse:
            return np.asarray(self._dense(weights) @ (matrix if index is None else matrix[index]))
        columns = self._columns if index is None else index[self._columns]
        starts = columns.astype(np.int64) * kernels.PANEL
        values = self._values * weights[self._columns]
        out = np.empty((len(self._order), matrix.shape[1]))
        in_threads(
            lambda span: kernels.running_product(self._ends, starts, values, matrix, out, span),
            shares(matrix.shape[1], at_least=kernels.PANEL),
        )
        return out

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """Return the Gram matrix of the rows of `self * weights`, in float64."""
        if self._sparse:
            return self.times(weights**2, self._rows[self._order].T)
        dense = self._dense(weights)
        return np.asarray(dense @ dense.T)

    def _dense(self, weights: np.ndarray) -> np.ndarray:
        return np.asarray(self._rows[self._order] * weights)
