"""The few array operations in which NumPy and torch differ."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import scipy.linalg
from threadpoolctl import ThreadpoolController

Matrix = Any  # a NumPy array or a torch tensor
STRIP = 1 << 22  # elements
THREADED_FROM = 2000


class NumpyBackend:
    """Arithmetic on the CPU."""

    is_numpy = True

    def __init__(self, dtype: str = "float32") -> None:
        self.dtype = np.dtype(dtype)

    def matrix(self, array: np.ndarray) -> Matrix:
        """Return `array` in this backend's precision and place, in row-major order."""
        return np.ascontiguousarray(array, self.dtype)

    def columns(self, rows: np.ndarray) -> Matrix:
        """Return the transpose of `rows` as a matrix."""
        result = np.empty(rows.shape[::-1], self.dtype)
        for start in range(0, len(result), 512):  # strips that stay in cache
            result[start : start + 512] = rows[:, start : start + 512].T
        return result

    def numpy(self, matrix: Matrix) -> np.ndarray:
        """Return `matrix` as a NumPy array."""
        return np.asarray(matrix)

    def zeros(self, rows: int, columns: int) -> Matrix:
        """Return a matrix of zeros."""
        return np.zeros((rows, columns), self.dtype)

    def join(self, matrices: Sequence[Matrix], axis: int) -> Matrix:
        """Concatenate matrices; where all but one are empty, return that one itself."""
        filled = [matrix for matrix in matrices if matrix.shape[axis]]
        return filled[0] if len(filled) == 1 else np.concatenate(matrices, axis)

    def subtract_product(self, target: Matrix, left: Matrix, right: Matrix) -> None:
        """Subtract `left @ right` from `target`, in strips so that memory does not double."""
        outer = len(right) == 1  # bound by memory, so the strips must stay in cache
        step = max(
            1 if outer else 512, (STRIP // 64 if outer else STRIP) // max(target.shape[1], 1)
        )
        for start in range(0, len(target), step):
            strip = left[start : start + step]
            target[start : start + step] -= strip * right if outer else strip @ right

    def energies(self, matrix: Matrix) -> np.ndarray:
        """Return the squared norm of each column, in float64."""
        total = np.zeros(matrix.shape[1])
        for start in range(0, len(matrix), 64):  # short float32 sums are accurate, and fast
            strip = matrix[start : start + 64]
            total += np.einsum("mn,mn->n", strip, strip)
        return total

    def eigh(self, gram: Matrix) -> tuple[np.ndarray, Matrix]:
        """Return eigenvalues in ascending order, in float64, and their vectors."""
        with lapack(len(gram)):
            values, vectors = scipy.linalg.eigh(
                gram.T, driver="evd", overwrite_a=True, check_finite=False
            )
        return values.astype(np.float64), vectors

    def orthonormalised(self, matrix: Matrix) -> Matrix:
        """Return an orthonormal basis of well-conditioned columns, by Cholesky QR."""
        gram = matrix.T @ matrix
        with lapack(len(gram)):
            factor = scipy.linalg.cholesky(gram.T, lower=True, check_finite=False)
        return solve_right(matrix, factor)

    @contextmanager
    def exact(self) -> Iterator[None]:
        """Keep products at full precision."""
        yield


class TorchBackend(NumpyBackend):
    """Arithmetic on a torch device."""

    is_numpy = False

    def __init__(self, device: str, dtype: str = "float32") -> None:
        import torch

        from tt_obs.devices import checked_device

        super().__init__(dtype)
        self._torch = torch
        self._place: dict[str, Any] = {
            "device": checked_device(device),
            "dtype": getattr(torch, dtype),
        }

    def matrix(self, array: np.ndarray) -> Matrix:
        # Frames cross to the device as bytes and widen there.
        moved = self._torch.tensor(np.ascontiguousarray(array), device=self._place["device"])
        return moved.to(**self._place)

    def columns(self, rows: np.ndarray) -> Matrix:
        return self.matrix(rows).T.contiguous()

    def numpy(self, matrix: Matrix) -> np.ndarray:
        return np.asarray(matrix.cpu())

    def zeros(self, rows: int, columns: int) -> Matrix:
        return self._torch.zeros(rows, columns, **self._place)

    def join(self, matrices: Sequence[Matrix], axis: int) -> Matrix:
        return self._torch.cat(list(matrices), axis)

    def subtract_product(self, target: Matrix, left: Matrix, right: Matrix) -> None:
        target.addmm_(left, right, alpha=-1)

    def energies(self, matrix: Matrix) -> np.ndarray:
        return self.numpy(matrix.square().sum(0)).astype(np.float64)

    def eigh(self, gram: Matrix) -> tuple[np.ndarray, Matrix]:
        values, vectors = self._torch.linalg.eigh(gram)
        return self.numpy(values).astype(np.float64), vectors

    def orthonormalised(self, matrix: Matrix) -> Matrix:
        factor = self._torch.linalg.cholesky(matrix.T @ matrix)
        return self._torch.linalg.solve_triangular(factor.T, matrix, upper=True, left=False)

    @contextmanager
    def exact(self) -> Iterator[None]:
        # TensorFloat-32, which training scripts often switch on, would break the error bound.
        before = self._torch.get_float32_matmul_precision()
        self._torch.set_float32_matmul_precision("highest")
        try:
            yield
        finally:
            self._torch.set_float32_matmul_precision(before)


def backend_for(device: str | None, dtype: str = "float32") -> NumpyBackend:
    """Return NumPy for None or "cpu", and torch for its devices; "cpu:0" is torch on the CPU."""
    if device is None or str(device) == "cpu":
        return NumpyBackend(dtype)
    return TorchBackend(device, dtype)


def solve_right(matrix: np.ndarray, lower: np.ndarray) -> np.ndarray:
    """Return `matrix @ inverse(lower).T`, overwriting `matrix`."""
    (trtri,) = scipy.linalg.get_lapack_funcs(("trtri",), (matrix,))
    with lapack(len(lower)):
        inverse, _ = trtri(lower, lower=1)
    for stop in range(len(lower), 0, -192):  # from the right, skipping the triangle of zeros
        start = max(stop - 192, 0)
        matrix[:, start:stop] = matrix[:, :stop] @ inverse[start:stop, :stop].T
    return matrix


def lapack(size: int) -> AbstractContextManager[object]:
    """Return the context in which to factor a matrix of `size` with SciPy.

    SciPy's wheels carry an OpenBLAS of their own. Its idle threads spin against NumPy's, which
    costs more than they gain on all but large matrices.
    """
    return _scipy_blas().limit(limits=1) if size < THREADED_FROM else nullcontext()


@cache
def _scipy_blas() -> Any:
    libraries = ThreadpoolController()
    paths = [Path(library["filepath"]) for library in libraries.info()]
    own = [str(path) for path in paths if {"scipy", "scipy.libs"} & set(path.parts[-3:-1])]
    return libraries.select(filepath=own)
