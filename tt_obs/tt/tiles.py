"""Frames as one train, or as one train for each region of the screen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, product
from typing import Any

import numpy as np

from tt_obs.tt.backends import NumpyBackend
from tt_obs.tt.train import TensorTrain, contract

DENSE_BYTES = 1 << 28  # frames are widened to floats this many bytes at a time


@dataclass(frozen=True)
class Tiling:
    """A grid over the leading axes of a frame; the empty grid is the whole frame."""

    shape: tuple[int, ...]
    grid: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        fits = all(1 <= cuts <= axis for cuts, axis in zip(self.grid, self.shape, strict=False))
        if not fits or len(self.grid) > len(self.shape):
            raise ValueError(
                f"Expected between 1 tile and 1 tile a pixel along each axis of {self.shape}, "
                f"got {self.grid}. For Atari, try tiles=(5, 4)."
            )

    @cached_property
    def regions(self) -> list[tuple[slice, ...]]:
        """Each tile's slices of an array of frames."""
        axes = [
            [slice(*ends) for ends in pairwise(axis * i // cuts for i in range(cuts + 1))]
            for axis, cuts in zip(self.shape, self.grid, strict=False)
        ]
        return list(product([slice(None)], *axes))

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """Each tile's shape."""
        frames = np.broadcast_to(0, (1, *self.shape))
        return [frames[region].shape[1:] for region in self.regions]

    def split(self, frames: np.ndarray) -> list[np.ndarray]:
        """Return each tile of `frames`, flat and contiguous."""
        tiles = [np.ascontiguousarray(frames[region]) for region in self.regions]
        return [tile.reshape(len(frames), -1) for tile in tiles]

    def join(self, tiles: Sequence[np.ndarray], out: np.ndarray) -> None:
        """Write flat tiles into the frames `out`."""
        for region, tile in zip(self.regions, tiles, strict=True):
            out[region] = tile.reshape(out[region].shape)


@dataclass(frozen=True, eq=False)
class Mosaic:
    """A train for each tile; a frame's latent is theirs, joined."""

    tiling: Tiling
    trains: tuple[TensorTrain, ...]

    def __post_init__(self) -> None:
        sizes = [math.prod(shape) for shape in self.tiling.shapes]
        if sizes != [math.prod(train.modes) for train in self.trains]:
            raise ValueError(f"Expected a train for each of the tiles {self.tiling.shapes}.")

    @property
    def latent_size(self) -> int:
        """The sum of the trains' latent sizes."""
        return sum(train.latent_size for train in self.trains)

    def encode(self, frames: np.ndarray, xp: NumpyBackend | None = None) -> np.ndarray:
        """Project frames onto the cores, with NumPy or on the device of `xp`."""
        out = np.empty((len(frames), self.latent_size), np.float32)
        placed = [[xp.matrix(b) for b in t.written_out().bases] for t in self.trains] if xp else []
        for span in self._spans(len(frames)):
            tiles = self.tiling.split(frames[span])
            for index, view in enumerate(self.by_train(out[span].T)):
                if xp is None:
                    view[:] = self.trains[index].encode(tiles[index]).T
                    continue
                with xp.exact():
                    view[:] = xp.numpy(contract(placed[index], xp.columns(tiles[index])))
        return out

    def decode(self, latents: np.ndarray) -> np.ndarray:
        """Return the float32 frames that `latents` stand for."""
        out = np.empty((len(latents), *self.tiling.shape), np.float32)
        for span in self._spans(len(latents)):
            parts = zip(self.trains, self.by_train(latents[span].T), strict=True)
            self.tiling.join([train.decode(part.T) for train, part in parts], out[span])
        return out

    def encode_columns(self, matrix: Any) -> np.ndarray:
        """Encode each column of a sparse matrix as a flat frame; return (latent size, columns)."""
        out = np.zeros((self.latent_size, matrix.shape[1]), np.float32)
        values = self.tiling.split(np.arange(matrix.shape[0]).reshape(1, *self.tiling.shape))
        for train, own, (rows,) in zip(self.trains, self.by_train(out), values, strict=True):
            part = matrix[rows].tocsc()
            used = np.flatnonzero(np.diff(part.indptr))
            step = max(1, DENSE_BYTES // (4 * len(rows)))
            for columns in np.split(used, range(step, len(used), step)):
                own[:, columns] = train.encode_columns(part[:, columns])
        return out

    def followed_by(self, matrix: np.ndarray) -> tuple["Mosaic", np.ndarray]:
        """Fold a matrix in. Each tile keeps only the columns that its latent reaches.

        Returns:
            A mosaic, and for each of its latent entries the column of the product that it adds to.
        """
        parts = self.by_train(matrix)
        columns = [np.union1d(np.flatnonzero(part.any(0)), [0]) for part in parts]
        triples = zip(self.trains, parts, columns, strict=True)
        trains = tuple(train.followed_by(part[:, used]) for train, part, used in triples)
        return replace(self, trains=trains), np.concatenate(columns)

    def by_train(self, rows: np.ndarray) -> list[np.ndarray]:
        """Split rows, one for each latent entry, into views for each train."""
        return np.split(rows, np.cumsum([train.latent_size for train in self.trains])[:-1])

    def _spans(self, count: int) -> list[slice]:
        step = max(1, DENSE_BYTES // (4 * math.prod(self.tiling.shape)))
        return [slice(start, start + step) for start in range(0, count, step)]
