"""The cores before the last, for video in which little changes from frame to frame.

Pixels whose values have been equal in every frame so far form a group, and the cores before
d - 1 merge each group, which loses nothing and costs one hashing pass. Core d - 1 then sees one
plane of groups for each frame and channel. It grows by pivoted Cholesky on the planes' residual
Gram matrix, and every product with the planes runs over their changes alone. Float64 makes that
stable without a second orthogonalisation.
"""

import math

import numpy as np

from tt_obs.threads import in_threads, shares
from tt_obs.tt import kernels
from tt_obs.tt.backends import NumpyBackend, solve_right
from tt_obs.tt.changes import Changes
from tt_obs.tt.dense import Projection
from tt_obs.tt.growth import pivoted_factor
from tt_obs.tt.train import TensorTrain

PLANES_AT_ONCE = 1536  # bounds the Gram matrix, whose cost grows with the cube of this


class GroupedFront:
    """Cores 1 to d - 1 as pixel groups and a basis with a row for each group."""

    def __init__(
        self, modes: tuple[int, ...], start: TensorTrain | None, *, occupancy: float
    ) -> None:
        self._modes, self._occupancy = modes, occupancy
        self._groups = np.zeros(math.prod(modes[:-1]), np.int64)
        self._blocks: list[np.ndarray] = []  # the basis, in the column blocks that it grew by
        if start is not None and start.groups is not None:
            self._groups = start.groups.astype(np.int64)
            basis = start.bases[0].astype(np.float64)
            # One Newton-Schulz step restores the orthogonality that float32 storage rounded off.
            self._blocks = [basis @ (1.5 * np.eye(basis.shape[1]) - 0.5 * (basis.T @ basis))]

    @property
    def shape(self) -> tuple[int, int]:
        """The stored rows and the rank of core d - 1."""
        return int(self._groups.max()) + 1, sum(block.shape[1] for block in self._blocks)

    def project(self, batch: np.ndarray) -> Projection:
        """Project flat frames, and remember their planes for `extend`."""
        count, channels = len(batch), self._modes[-1]
        spans = shares(count, at_least=64)
        hashes = in_threads(lambda s: kernels.hash_histories(batch, s.start, s.stop, channels), spans)
        keys = np.sum(hashes, axis=0) + self._groups.astype(np.uint64)
        pixels, self._finer = _label(keys)
        sizes = np.bincount(self._finer)
        planes = np.empty((channels, count, len(pixels)), np.uint8)
        energies = np.concatenate(
            in_threads(lambda s: kernels.gather_planes(batch, pixels, sizes, planes, s), spans)
        )
        self._planes = planes.reshape(channels * count, -1)
        self._parents = self._groups[pixels]
        self._roots = np.sqrt(sizes)
        self._splits = self._roots / np.sqrt(np.bincount(self._groups))[self._parents]
        self._known = [np.zeros((len(self._planes), 0))]
        if self._blocks:
            changes = Changes(self._planes, np.arange(len(self._planes)))
            weights = self._roots * self._splits
            self._known = [changes.times(weights, b, self._parents) for b in self._blocks]
        self._losses = energies - _frame_energies(self._known, count)
        return Projection(self._for_last_core(self._known, count), energies, self._losses.copy())

    def extend(self, chosen: np.ndarray, budget: float) -> tuple[np.ndarray, float]:
        """Grow for the `chosen` frames; return the last core's new rows of data, and the loss."""
        count, loss = int(chosen.sum()), float(self._losses[chosen].sum())
        rows, rank = self.shape
        allowance = 1.5 * budget if rank >= self._occupancy * rows else budget
        if rank and loss <= allowance:
            return np.zeros((0, count), np.float32), max(loss, 0.0)
        order = np.flatnonzero(np.tile(chosen, self._modes[-1]))
        known = [k if chosen.all() else k[order] for k in self._known] if rank else []
        self._known, self._groups = [], self._finer
        for index, block in enumerate(self._blocks):
            self._blocks[index] = block[self._parents]
            self._blocks[index] *= self._splits[:, None]
        changes, old = Changes(self._planes, order), len(known)
        # Interleaved parts each sample the whole batch, so the first finds most of what all need.
        parts = math.ceil(len(order) / PLANES_AT_ONCE)
        for part in range(parts):
            some = np.flatnonzero(np.arange(len(order)) % count % parts == part)
            own = changes if parts == 1 else Changes(self._planes, order[some])
            gram = own.gram(self._roots)
            seen = np.concatenate([np.zeros((len(some), 0)), *(k[some] for k in known)], axis=1)
            if seen.size:
                gram -= seen @ seen.T
            lower, pivots = pivoted_factor(gram, budget * len(some) / len(order))
            if lower.shape[1]:
                self._append(order[some], seen, lower, pivots[: lower.shape[1]])
                whole = parts == 1  # then the factor itself holds every plane's coefficients
                block = self._blocks[-1]
                known.append(lower[np.argsort(pivots)] if whole else changes.times(self._roots, block))
        if not self._blocks:  # black frames: any one direction will do
            self._blocks, known = [np.eye(len(self._roots), 1)], [np.zeros((len(order), 1))]
        loss -= float(_frame_energies(known[old:], count).sum())
        self._consolidate()
        return self._for_last_core(known[old:], count), max(loss, 0.0)

    def rotate(self, rotation: np.ndarray) -> None:
        """Replace the columns of core d - 1 with fewer orthonormal combinations."""
        self._blocks = [self._times(rotation)]

    def train(self, last: np.ndarray) -> TensorTrain:
        """Return these cores with `last` as a train."""
        basis = np.concatenate(self._blocks, axis=1, dtype=np.float32)
        return TensorTrain(self._modes, (basis, last), self._groups.astype(np.int32))

    def _append(
        self, order: np.ndarray, seen: np.ndarray, lower: np.ndarray, pivots: np.ndarray
    ) -> None:
        residual = np.ascontiguousarray(self._planes[order[pivots]].T) * self._roots[:, None]
        if self._blocks:
            residual -= self._times(seen[pivots].T)
        self._blocks.append(solve_right(residual, lower[: len(pivots)]))

    def _times(self, matrix: np.ndarray) -> np.ndarray:
        pieces = np.split(matrix, np.cumsum([block.shape[1] for block in self._blocks[:-1]], dtype=int))
        total = self._blocks[0] @ pieces[0]
        for block, piece in zip(self._blocks[1:], pieces[1:], strict=True):
            total += block @ piece
        return np.asarray(total)

    def _consolidate(self) -> None:
        """Join narrow blocks, whose products would be bound by memory."""
        while len(self._blocks) > 1 and sum(b.shape[1] for b in self._blocks[-2:]) <= 1024:
            self._blocks[-2:] = [np.concatenate(self._blocks[-2:], axis=1)]

    def _for_last_core(self, blocks: list[np.ndarray], count: int) -> np.ndarray:
        columns = [NumpyBackend().columns(block).reshape(-1, count) for block in blocks]
        return np.concatenate([np.zeros((0, count), np.float32), *columns])


def _label(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first position of each distinct key, in order, and each position's label."""
    _, first, labels = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[labels]


def _frame_energies(blocks: list[np.ndarray], count: int) -> np.ndarray:
    total = np.zeros(count)
    for block in blocks:
        total += np.einsum("pr,pr->p", block, block).reshape(-1, count).sum(0)
    return total
