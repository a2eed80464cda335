"""Finding the strongest directions of a Gram matrix."""

from collections.abc import Sequence

import numpy as np
import scipy.linalg

from tt_obs.tt.backends import Matrix, NumpyBackend, lapack

SKETCH = 8  # a sketch takes one direction in this many


def pivoted_factor(gram: np.ndarray, budget: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the shortest pivoted Cholesky factor that leaves at most `budget` of the trace.

    Returns:
        `lower` and `order`, such that `lower @ lower.T` approximates `gram[order][:, order]`.
    """
    trace = float(np.trace(gram, dtype=np.float64))
    (pstrf,) = scipy.linalg.get_lapack_funcs(("pstrf",), (gram,))
    with lapack(len(gram)):
        factor, order, rank, _ = pstrf(gram.T, tol=budget / len(gram), lower=1, overwrite_a=1)
    upper = np.triu(factor[:, :rank].T)
    left = trace - np.cumsum(np.vecdot(upper, upper), dtype=np.float64)
    count = int((left > budget).sum()) + 1 if trace > budget else 0
    return upper[:count].T, order - 1


def upper_spectrum(gram: np.ndarray, needed: float) -> tuple[np.ndarray, np.ndarray]:
    """Return `eigh`'s result, or only its upper end where that adds up to `needed`.

    Late in a fit a batch is barely over its budget, and subspace iteration finds the few
    directions that it needs in a fraction of the time.
    """
    xp, size = NumpyBackend(gram.dtype.name), len(gram) // SKETCH
    if needed < 0.6 * np.trace(gram):
        sketch = gram[:, np.argsort(gram.diagonal())[::-1][: 4 * size : 4]]
        for _ in range(2):
            sketch = gram @ sketch
            with lapack(size):
                sketch = scipy.linalg.qr(sketch, mode="economic", check_finite=False)[0]
        values, vectors = xp.eigh(sketch.T @ (gram @ sketch))
        if values[size // 3 :].sum() >= needed:  # the weakest third has not converged
            return values, sketch @ vectors
    return xp.eigh(gram)


def largest_counts(spectra: Sequence[np.ndarray], total: int) -> list[int]:
    """Return how many of the `total` largest values belong to each spectrum."""
    owners = np.repeat(np.arange(len(spectra)), [len(values) for values in spectra])
    largest = np.argsort(-np.concatenate(spectra), kind="stable")[:total]
    return list(np.bincount(owners[largest], minlength=len(spectra)).tolist())


def leading(vectors: Matrix, count: int) -> Matrix:
    """Return the last `count` of `eigh`'s vectors, largest first."""
    return vectors[:, list(range(-1, -count - 1, -1))]
