"""Reading HDF5 arrays within our limits, and from the one file alone."""

import math
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from tt_obs.checks import require
from tt_obs.demos.formats.pictures import decode_image
from tt_obs.demos.formats.source import LARGEST_COLUMN, check_declared, rows_of

CACHE_BYTES = 1 << 26  # of chunks; h5py's guessed chunks each span hundreds of frames


def open_file(path: Path, stack: ExitStack) -> Any:
    """Open a file until `stack` closes."""
    h5py = require("h5py", "formats")
    return stack.enter_context(h5py.File(path, "r", rdcc_nbytes=CACHE_BYTES, rdcc_nslots=10_007))


def entry(group: Any, name: str) -> Any:
    """Return a group or an array, unless it would be read from another file."""
    h5py = require("h5py", "formats")
    item = group
    for part in name.split("/"):
        link = item.get(part, getlink=True)
        if link is None:
            raise KeyError(name)
        item = item[part] if isinstance(link, h5py.HardLink) else None
        if item is None or getattr(item, "external", None) or getattr(item, "is_virtual", False):
            raise ValueError(f"Expected {name} to be stored in the file itself, got a link.")
    if math.prod(getattr(item, "chunks", None) or ()) > LARGEST_COLUMN // 8:
        raise ValueError(f"Expected smaller chunks in {name}, got {item.chunks}. Write it again.")
    return item


def whole(group: Any, name: str) -> np.ndarray:
    """Return a small array."""
    array = entry(group, name)
    check_declared(name, array.shape, array.dtype, whole=True)
    return np.asarray(array[()])


def rows(group: Any, name: str, *, jpeg: bool = False) -> Iterator[np.ndarray]:
    """Yield an array's rows; with `jpeg`, the images whose bytes they are."""
    array = entry(group, name)
    if jpeg:
        check_declared(name, array.shape, np.dtype(np.uint8), whole=False)
        return (decode_image(array[index].tobytes()) for index in range(len(array)))
    check_declared(name, array.shape, array.dtype, whole=False)
    planar = array.ndim == 4 and array.chunks and array.chunks[3] == 1 and array.shape[3] <= 4
    return rows_of(_ByChannel(array) if planar else array)


class _ByChannel:
    """Frames whose chunks each hold one channel. HDF5 would interleave them a byte at a time."""

    def __init__(self, array: Any) -> None:
        self._array, self.shape, self.dtype = array, array.shape, array.dtype

    def __getitem__(self, span: slice) -> np.ndarray:
        return np.stack([self._array[span, ..., channel] for channel in range(self.shape[3])], -1)
