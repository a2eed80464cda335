"""Products with a byte matrix whose successive rows differ in few places."""

import numpy as np
import scipy.sparse

from tt_obs.threads import in_threads, shares
from tt_obs.tt import kernels

DENSE_FROM = 0.2  # the share of changed entries at which BLAS overtakes running sums


def change_rate(frames: np.ndarray) -> float:
    """Estimate the share of values that change from one frame to the next."""
    count = min(len(frames) - 1, 16)
    times = 1 + (2 * np.arange(count) + 1) * (len(frames) - 1) // max(2 * count, 1)
    changed = sum(np.count_nonzero(frames[time] != frames[time - 1]) for time in times)
    return float(changed / max(count * frames[0].size, 1))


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

    def transposed_times(self, weights: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        """Return `(self * weights).T @ matrix` in float32."""
        if self._sparse:
            # A change in one row reaches every later one.
            later = np.cumsum(matrix[::-1], axis=0, dtype=np.float64)[::-1].astype(np.float32)
            parts = self._values.astype(np.float32), self._columns, self._ends
            out = scipy.sparse.csc_array(parts, shape=(len(weights), len(matrix))).tocsr() @ later
        else:
            out = self._rows[self._order].astype(np.float32).T @ matrix
        out *= weights[:, None].astype(np.float32)
        return np.asarray(out)

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """Return the Gram matrix of the rows of `self * weights`, in float64."""
        if self._sparse:
            return self.times(weights**2, self._rows[self._order].T)
        dense = self._dense(weights)
        return np.asarray(dense @ dense.T)

    def _dense(self, weights: np.ndarray) -> np.ndarray:
        return np.asarray(self._rows[self._order] * weights)
