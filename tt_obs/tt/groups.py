"""Groups of pixels whose values have been equal in every frame so far, and of equal frames."""

import numpy as np

from tt_obs.threads import in_threads, shares
from tt_obs.tt import kernels


class Regrouping:
    """The groups after one more batch, which can only split the old ones.

    A group of n pixels is one coordinate, worth the square root of n times their value, so that
    merging keeps norms.

    Attributes:
        labels: Each pixel's new group.
        parents: Each new group's old one.
        roots: The square root of each new group's size.
        splits: That, over the square root of its parent's size.
        rows: The batch on the groups: (channels * frames, groups) if `planar`, and otherwise
            (frames, groups * channels).
        energies: Each frame's squared norm.
    """

    def __init__(self, labels: np.ndarray, batch: np.ndarray, *, planar: bool) -> None:
        channels, spans = batch.shape[1] // len(labels), shares(len(batch), at_least=64)
        hashes = in_threads(
            lambda s: kernels.hash_histories(batch, s.start, s.stop, channels), spans
        )
        keys = np.sum(hashes, axis=0) + labels.astype(np.uint64)
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        order = np.argsort(first)  # screen order, in which neighbours change together
        pixels, self.labels = first[order], np.argsort(order)[inverse]
        sizes = np.bincount(self.labels)
        self.parents, self.roots = labels[pixels], np.sqrt(sizes)
        self.splits = np.sqrt(sizes / np.bincount(labels)[self.parents])
        positions = (pixels[:, None] * channels + np.arange(channels)).astype(np.uint32)
        if planar:
            positions, counts = np.ascontiguousarray(positions.T), sizes
        else:
            positions, counts = positions.reshape(1, -1), sizes.repeat(channels)
        rows = np.empty((len(positions), len(batch), len(counts)), np.uint8)
        counts = counts.astype(np.uint32)
        energies = in_threads(lambda s: kernels.gather(batch, positions, counts, rows, s), spans)
        self.rows, self.energies = rows.reshape(-1, len(counts)), np.concatenate(energies)

    def distinct_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each of `rows` once, and for every row its place among those."""
        factors = np.random.PCG64(0).random_raw(self.rows.shape[1])
        hashes = kernels.hash_rows(self.rows, factors)
        _, first, places = np.unique(hashes, return_index=True, return_inverse=True)
        return self.rows[first], places

    def refine(self, basis: np.ndarray) -> np.ndarray:
        """Return a basis whose leading axis runs over the old groups, on the new ones."""
        if len(self.parents) == len(basis):
            return basis
        finer = basis[self.parents]
        split = np.flatnonzero(self.splits < 1)
        finer[split] *= self.splits[split, None].astype(basis.dtype)
        return np.asarray(finer)
