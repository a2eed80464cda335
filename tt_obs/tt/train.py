"""A fitted tensor train."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse

from tt_obs.tt.backends import Matrix, NumpyBackend


@dataclass(frozen=True, eq=False)
class TensorTrain:
    """The cores that frames share; a frame's own last core is its latent.

    Attributes:
        modes: The shape to which a frame is folded.
        bases: Cores unfolded to (rank before * mode, rank), with orthonormal columns.
        groups: None where `bases` holds every core. Otherwise a label for each index of all
            modes but the last (each pixel). The leading cores then only merge equal slices, so
            the labels stand for them and `cores` writes them out. `bases` holds the last core,
            after core d - 1 (with a row for each label) unless that too only merges.
    """

    modes: tuple[int, ...]
    bases: tuple[np.ndarray, ...]
    groups: np.ndarray | None = None

    def __post_init__(self) -> None:
        if self.groups is not None:
            valid = self.groups.shape == (math.prod(self.modes[:-1]),)
            if not (valid and 0 <= self.groups.min() <= self.groups.max() < self.groups.size):
                raise ValueError(f"Expected a group label for each index of {self.modes[:-1]}.")
        rank = 1
        for index, (basis, mode) in enumerate(zip(self.bases, self.stored_modes, strict=True)):
            if basis.ndim != 2 or len(basis) != rank * mode:
                raise ValueError(
                    f"Expected core {index + 1} to have {rank} * {mode} rows, got {basis.shape}."
                )
            rank = basis.shape[1]

    @property
    def latent_size(self) -> int:
        """The last rank."""
        return int(self.bases[-1].shape[1])

    @cached_property
    def stored_modes(self) -> tuple[int, ...]:
        """The modes that `bases` act on."""
        if self.groups is None:
            return self.modes
        last_two = int(self.groups.max()) + 1, self.modes[-1]
        return last_two if len(self.bases) > 1 else (math.prod(last_two),)

    @property
    def ranks(self) -> tuple[int, ...]:
        """The rank after each mode."""
        merged = [int(labels.max()) + 1 for labels in self._labels[1:]]
        merged = merged[: len(self.modes) - len(self.bases)]
        return (*merged, *(basis.shape[1] for basis in self.bases))

    @property
    def cores(self) -> list[np.ndarray]:
        """The cores, each of shape (rank before, mode, rank)."""
        pairs = zip(self.bases, self.modes[-len(self.bases) :], strict=True)
        if self.groups is None:
            return [basis.reshape(-1, mode, basis.shape[1]) for basis, mode in pairs]
        merging = []
        for before, labels in zip(self._labels, self._labels[1:], strict=False):
            _, first, sizes = np.unique(before, return_index=True, return_counts=True)
            children = labels.reshape(len(before), -1)[first]
            weights = np.sqrt(sizes[:, None] / np.bincount(labels)[children]).astype(np.float32)
            stored = labels is self.groups and len(self.bases) > 1
            rows = self.bases[0] if stored else np.eye(labels.max() + 1, dtype=np.float32)
            merging.append(rows[children] * weights[..., None])
        return [*merging, self.bases[-1].reshape(-1, self.modes[-1], self.latent_size)]

    def encode(self, rows: np.ndarray) -> np.ndarray:
        """Project flat frames (count, size) onto each core in turn: the paper's Algorithm 1."""
        data = NumpyBackend().columns(rows)
        if self.groups is not None:
            data = self._merge @ data.reshape(self.groups.size, -1)
        return np.asarray(contract(self.bases, data).T, np.float32)

    def encode_columns(self, matrix: scipy.sparse.csc_array) -> np.ndarray:
        """Encode the columns of a sparse matrix (size, count); return (latent size, count)."""
        position, weight = self.positions
        data = scipy.sparse.csr_array((weight, (position, np.arange(len(position))))) @ matrix
        if len(self.bases) == 1:
            return np.asarray((data.T @ self.bases[0]).T)
        return np.asarray(contract(self.bases, data.toarray()))

    def decode(self, latents: np.ndarray) -> np.ndarray:
        """Return the flat frames (count, size) that latents (count, latent size) stand for."""
        data = self.expand(self.bases[-1] @ latents.T)
        position, weight = self.positions
        return np.asarray((NumpyBackend().columns(data)).take(position, axis=1) * weight)

    def expand(self, data: np.ndarray) -> np.ndarray:
        """Multiply columns in the last core's row space by all other stored cores."""
        count = data.shape[1]
        for basis in reversed(self.bases[:-1]):
            data = basis @ data.reshape(basis.shape[1], -1)
        return data.reshape(-1, count)

    @cached_property
    def positions(self) -> tuple[np.ndarray, np.ndarray]:
        """For each value of a frame, its row in `expand`'s result and that row's weight."""
        size = math.prod(self.modes)
        if self.groups is None:
            return np.arange(size), np.ones(size, np.float32)
        channels = self.modes[-1]
        position = (self.groups[:, None] * channels + np.arange(channels)).ravel()
        return position, (np.bincount(position)[position] ** -0.5).astype(np.float32)

    def followed_by(self, matrix: np.ndarray) -> "TensorTrain":
        """Return a train, no longer orthonormal, whose latents are this one's times `matrix`."""
        return replace(self, bases=(*self.bases[:-1], self.bases[-1] @ matrix))

    def written_out(self) -> "TensorTrain":
        """Return the same train with every core in `bases`."""
        return TensorTrain(self.modes, tuple(c.reshape(-1, c.shape[2]) for c in self.cores))

    @cached_property
    def _labels(self) -> list[np.ndarray]:
        """For k = 0 to d - 1, a label for each index of the first k modes; equal slices share."""
        if self.groups is None:
            return []
        labels = [self.groups]
        for mode in reversed(self.modes[:-1]):
            slices = labels[0].reshape(-1, mode)
            labels.insert(0, np.unique(slices, axis=0, return_inverse=True)[1].ravel())
        return labels

    @cached_property
    def _merge(self) -> scipy.sparse.csr_array:
        assert self.groups is not None
        # Float64, because one group can sum the whole background.
        weights = np.bincount(self.groups)[self.groups] ** -0.5
        return scipy.sparse.csr_array((weights, (self.groups, np.arange(self.groups.size))))


def contract(bases: Sequence[Matrix], data: Matrix) -> Matrix:
    """Project `data`, frames last, onto each basis in turn; return (last rank, frames)."""
    if isinstance(data, np.ndarray):
        data = data.astype(np.float32, copy=False)
    for basis in bases:
        data = basis.T @ data.reshape(len(basis), -1)
    return data
