"""Frames as one train, or as one train for each region of the screen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, product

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
            for index, view in enumerate(self._by_train(out[span].T)):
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
            parts = zip(self.trains, self._by_train(latents[span].T), strict=True)
            self.tiling.join([train.decode(part.T) for train, part in parts], out[span])
        return out

    def followed_by(self, matrix: np.ndarray) -> "Mosaic":
        """Return a mosaic whose trains' latents add up to this one's latent times `matrix`."""
        parts = zip(self.trains, self._by_train(matrix), strict=True)
        return replace(self, trains=tuple(train.followed_by(part) for train, part in parts))

    def _by_train(self, rows: np.ndarray) -> list[np.ndarray]:
        return np.split(rows, np.cumsum([train.latent_size for train in self.trains])[:-1])

    def _spans(self, count: int) -> list[slice]:
        step = max(1, DENSE_BYTES // (4 * math.prod(self.tiling.shape)))
        return [slice(start, start + step) for start in range(0, count, step)]
