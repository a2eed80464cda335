"""The few array operations in which NumPy and torch differ."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import scipy.linalg

Matrix = Any  # a NumPy array or a torch tensor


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
        """Concatenate matrices."""
        return np.concatenate(matrices, axis)

    def energies(self, matrix: Matrix) -> np.ndarray:
        """Return the squared norm of each column, in float64."""
        total = np.zeros(matrix.shape[1])
        for start in range(0, len(matrix), 64):  # short float32 sums are accurate, and fast
            strip = matrix[start : start + 64]
            total += np.einsum("mn,mn->n", strip, strip)
        return total

    def eigh(self, gram: Matrix) -> tuple[np.ndarray, Matrix]:
        """Return eigenvalues in ascending order, in float64, and their vectors."""
        values, vectors = scipy.linalg.eigh(
            gram.T, driver="evd", overwrite_a=True, check_finite=False
        )
        return values.astype(np.float64), vectors

    def orthonormalised(self, matrix: Matrix) -> Matrix:
        """Return an orthonormal basis of well-conditioned columns, by Cholesky QR."""
        factor = scipy.linalg.cholesky(matrix.T @ matrix, lower=True, check_finite=False)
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
    (trmm,) = scipy.linalg.get_blas_funcs(("trmm",), (matrix,))
    inverse, _ = trtri(lower, lower=1)
    return np.asarray(trmm(1.0, inverse, matrix.T, lower=1, overwrite_b=1).T)
