"""Encoding by difference: the cores multiplied out to one row for each value of a frame."""

import math
from dataclasses import dataclass

import numpy as np

from tt_obs.threads import in_threads, shares
from tt_obs.tt import kernels
from tt_obs.tt.tiles import Mosaic
from tt_obs.tt.train import TensorTrain

RESTART_EVERY = 256  # frames; starting again from the reference frame keeps rounding from drifting
MULTIPLY_FROM = 0.25  # the share of rows touched a frame past which a matrix product is faster
LARGEST_TABLE = 1 << 31  # bytes
STRIP = 1 << 23  # elements


@dataclass(frozen=True, eq=False)
class DifferenceTable:
    """A latent is `origin` plus a row for each value that differs from `reference`.

    Attributes:
        reference: A typical frame, flat.
        origin: Its latent.
        row_of: Each value's row. Pixels of one group share rows.
        rows: The rows, flat: int16, or float32 for fine epsilons. Each tile has a block.
        scales: Each row's multiplier.
        blocks: Each block's first (row, element of `rows`, latent entry), then the totals.
    """

    reference: np.ndarray
    origin: np.ndarray
    row_of: np.ndarray
    rows: np.ndarray
    scales: np.ndarray
    blocks: np.ndarray

    @classmethod
    def build(cls, mosaic: Mosaic, reference: np.ndarray, dtype: str) -> "DifferenceTable":
        """Multiply out the cores of `mosaic`."""
        blocks = _blocks(mosaic)
        rows, scales = np.empty(blocks[-1, 1], dtype), np.empty(blocks[-1, 0], np.float32)
        for train, start, stop in zip(mosaic.trains, blocks, blocks[1:], strict=False):
            block = rows[start[1] : stop[1]].reshape(-1, train.latent_size)
            _fill(train, block, scales[start[0] : stop[0]])
        return cls.of(mosaic, reference, mosaic.encode(reference[None])[0], rows, scales)

    @classmethod
    def of(
        cls,
        mosaic: Mosaic,
        reference: np.ndarray,
        origin: np.ndarray,
        rows: np.ndarray,
        scales: np.ndarray,
    ) -> "DifferenceTable":
        """Assemble a table. The compiled step trusts its sizes, so they are checked here."""
        blocks = _blocks(mosaic)
        shapes = (scales.shape, rows.shape, origin.shape)
        if shapes != tuple((size,) for size in blocks[-1]) or reference.dtype != np.uint8:
            raise ValueError("Expected the difference table to match the cores.")
        row_of = np.empty((1, *mosaic.tiling.shape), np.uint32)
        pairs = zip(mosaic.trains, blocks[:-1, 0], strict=True)
        mosaic.tiling.join([train.positions[0] + first for train, first in pairs], row_of)
        return cls(reference.ravel(), origin, row_of.ravel(), rows, scales, blocks)

    @classmethod
    def of_matrix(cls, matrix: np.ndarray, reference: np.ndarray) -> "DifferenceTable":
        """Return the table for flat frames times `matrix`, given a typical flat frame."""
        rows, width = matrix.shape
        origin = np.einsum("p,pk->k", reference.astype(np.float64), matrix)
        blocks = np.array([(0, 0, 0), (rows, rows * width, width)])
        flat, scales = matrix.astype(np.float32).ravel(), np.ones(rows, np.float32)
        return cls(reference, origin, np.arange(rows, dtype=np.uint32), flat, scales, blocks)

    def encode(self, frames: np.ndarray) -> np.ndarray:
        """Return the latents of consecutive frames, on every core."""
        out = np.empty((len(frames), len(self.origin)), np.float32)
        if len(frames) >= 16 and self._rows_touched(frames) > MULTIPLY_FROM:
            step = max(1, 8 * STRIP // len(self.row_of))
            for start in range(0, len(frames), step):
                self._multiply(frames[start : start + step], out[start : start + step])
            return out

        def encode_span(span: slice) -> None:
            stream = TableStream(self)
            for start in range(span.start, span.stop, RESTART_EVERY):
                some = slice(start, min(start + RESTART_EVERY, span.stop))
                stream.reset()
                stream.encode_into(frames[some], out[some])

        in_threads(encode_span, shares(len(frames), at_least=32))
        return out

    def _rows_touched(self, frames: np.ndarray) -> float:
        times = np.linspace(1, len(frames) - 1, 8, dtype=int)
        changed = (self.row_of[(frames[time] != frames[time - 1]).ravel()] for time in times)
        return sum(np.count_nonzero(np.bincount(rows)) for rows in changed) / (8 * len(self.scales))

    def _multiply(self, frames: np.ndarray, out: np.ndarray) -> None:
        flat = np.ascontiguousarray(frames).reshape(len(frames), -1)
        weights = np.zeros((len(frames), len(self.scales)), np.float32)
        in_threads(
            lambda s: kernels.sum_by_row(flat[s], self.reference, self.row_of, weights[s]),
            shares(len(frames), at_least=8),
        )
        weights *= self.scales
        out[:] = self.origin
        for (row, element, entry), ends in zip(self.blocks, self.blocks[1:], strict=False):
            block = self.rows[element : ends[1]].reshape(ends[0] - row, -1)
            own, total = weights[:, row : ends[0]], np.zeros((len(frames), block.shape[1]))
            for start in range(0, len(block), 2048):
                span = slice(start, start + 2048)
                total += own[:, span] @ block[span].astype(np.float32, copy=False)
            out[:, entry : ends[2]] += total


class TableStream:
    """Encodes one frame after another. The caller checks their shape and dtype."""

    def __init__(self, table: DifferenceTable) -> None:
        self._table = table
        self._previous, self._latent = table.reference.copy(), table.origin.astype(np.float64)
        self._age = 0
        self._arguments = (
            *map(_read_only, (table.row_of, table.rows, table.scales, table.blocks)),
            self._previous,
            self._latent,
            np.zeros(len(table.scales), np.int64),
            np.empty(len(table.row_of), np.uint32),
        )

    def reset(self) -> None:
        """Forget the frames so far, so that what follows does not depend on them."""
        self._previous[:], self._latent[:], self._age = self._table.reference, self._table.origin, 0

    def encode(self, frame: np.ndarray) -> np.ndarray:
        """Return the next frame's latent."""
        if self._age >= RESTART_EVERY:
            self.reset()
        out = np.empty((1, len(self._latent)), np.float32)
        self.encode_into(frame[None], out)
        return out[0]  # type: ignore[no-any-return]

    def encode_into(self, frames: np.ndarray, out: np.ndarray) -> None:
        """Write the next frames' latents into `out`."""
        self._age += len(frames)
        flat = np.ascontiguousarray(frames).reshape(len(frames), -1)
        kernels.encode_changes(flat, out, *self._arguments)


def table_pays(mosaic: Mosaic, change_rate: float, dtype: str) -> bool:
    """Say whether a step is faster through a table than through the cores, judged by bytes read."""
    blocks, values = _blocks(mosaic), math.prod(mosaic.tiling.shape)
    size = int(blocks[-1, 1]) * np.dtype(dtype).itemsize
    cores = sum(basis.nbytes for train in mosaic.trains for basis in train.bases)
    touched = min(1.0, change_rate * values / blocks[-1, 0])
    return bool(size <= max(LARGEST_TABLE, 2 * cores) and touched * size <= 3 * cores + 64 * values)


def _blocks(mosaic: Mosaic) -> np.ndarray:
    sizes = [(math.prod(train.stored_modes), train.latent_size) for train in mosaic.trains]
    return np.cumsum([(0, 0, 0)] + [(rows, rows * width, width) for rows, width in sizes], axis=0)


def _fill(train: TensorTrain, block: np.ndarray, scales: np.ndarray) -> None:
    """Write a train's rows a strip at a time, so that no float32 copy of the whole exists."""
    first, *others = train.bases
    for basis in others[:-2]:
        first = (first @ basis.reshape(first.shape[1], -1)).reshape(-1, basis.shape[1])
    rest = others[-1] if others else None
    if len(others) > 1:
        rest = others[-2] @ others[-1].reshape(others[-2].shape[1], -1)
    each = len(block) // len(first)
    step = max(1, STRIP // (each * block.shape[1]))
    for start in range(0, len(first), step):
        strip = first[start : start + step]
        strip = strip.copy() if rest is None else strip @ rest.reshape(first.shape[1], -1)
        strip = strip.reshape(-1, block.shape[1])
        span = slice(start * each, start * each + len(strip))
        scales[span] = 1
        if block.dtype == np.int16:
            scales[span] = np.maximum(np.maximum(strip.max(1), -strip.min(1)) / 32767, 1e-30)
            strip /= scales[span, None]
            np.rint(strip, out=strip)
        block[span] = strip
    position, weight = train.positions
    scales[position] *= weight


def _read_only(array: np.ndarray) -> np.ndarray:
    """Give built and mapped tables one type, so that numba compiles the step once."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view
