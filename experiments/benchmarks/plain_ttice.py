"""TT-ICE* written the plain way: one LAPACK SVD per core and batch, through NumPy.

It is the yardstick for speed and the oracle for ranks. Do not tune it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

ATARI_MODES = (15, 14, 16, 10, 3)


def squared_norms(columns: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("pn,pn->n", columns, columns, dtype=np.float64))


def as_columns(frames: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(frames.reshape(len(frames), -1).T, dtype=np.float32)


class PlainTTICE:
    """bases[k] is core k unfolded to (rank[k-1] * modes[k], rank[k]), with orthonormal columns."""

    def __init__(
        self,
        epsilon: float,
        modes: tuple[int, ...] = ATARI_MODES,
        occupancy: float = 0.8,
        svd: Callable[..., Any] = np.linalg.svd,
    ) -> None:
        self.epsilon, self.modes, self.occupancy, self.svd = epsilon, modes, occupancy, svd
        self.bases = [np.zeros((0 if k else modes[0], 0), np.float32) for k in range(len(modes))]

    @property
    def ranks(self) -> list[int]:
        return [basis.shape[1] for basis in self.bases]

    def encode(self, frames: np.ndarray) -> np.ndarray:
        return self._project(as_columns(frames)).T

    def error(self, frames: np.ndarray) -> float:
        """Relative Frobenius error of the reconstruction."""
        columns = as_columns(frames)
        return float(np.sqrt(self._losses(columns).sum() / squared_norms(columns).sum()))

    def update(self, frames: np.ndarray) -> None:
        """Expand the cores for one batch. On empty cores this is TT-SVD."""
        data = as_columns(frames)
        norms = squared_norms(data)
        budget = self.epsilon**2 * norms.sum()
        if self.ranks[-1]:
            losses = self._losses(data)
            errors = np.sqrt(losses / norms)
            if errors.mean() <= self.epsilon:  # skip
                return
            budget -= losses[errors <= self.epsilon].sum()  # subselect
            data = data[:, errors > self.epsilon]
        for k, basis in enumerate(self.bases):
            data = data.reshape(len(basis), -1)
            if basis.shape[1] < self.occupancy * len(basis):  # occupancy
                residual = data - basis @ (basis.T @ data) if basis.size else data
                vectors, values, _ = self.svd(residual, full_matrices=False)
                tail = np.cumsum(values[::-1].astype(np.float64) ** 2)
                added = int((tail > budget / len(self.modes)).sum())
                self.bases[k] = np.hstack([basis, vectors[:, :added]])
                if k + 1 < len(self.bases):
                    rows = added * self.modes[k + 1]
                    self.bases[k + 1] = np.pad(self.bases[k + 1], ((0, rows), (0, 0)))
            data = self.bases[k].T @ data

    def _project(self, data: np.ndarray) -> np.ndarray:
        for basis in self.bases:
            data = basis.T @ data.reshape(len(basis), -1)
        return data

    def _losses(self, columns: np.ndarray) -> np.ndarray:
        data = self._project(columns)
        for basis in reversed(self.bases):
            data = basis @ data.reshape(basis.shape[1], -1)
        return squared_norms(data.reshape(columns.shape) - columns)
