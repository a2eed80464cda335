"""imitation's Arrow folders. They are read directly: its own loader widens frames to int64."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tt_obs.checks import require
from tt_obs.demos.formats.source import Source, Take, check_declared

STATE = "state.json"


def read(folder: Path) -> Source:
    """Describe a folder that `imitation.data.serialize.save` wrote. Its infos are never decoded."""
    takes: list[Take] = []
    for shard in json.loads((folder / STATE).read_bytes())["_data_files"]:
        path = folder / Path(shard["filename"]).name
        for row, record in enumerate(_records(path)):
            rewards = _array(record["rews"]).copy() if "rews" in record.schema.names else None
            takes.append(
                Take(
                    f"episode {len(takes)} of {folder}",
                    partial(_frames, path, row),
                    _array(record["acts"]).copy(),
                    rewards,
                    bool(record["terminal"][0].as_py()),
                )
            )
    return Source(takes)


def _records(path: Path) -> Iterator[Any]:
    """Yield a file's rows as views of its mapping, which is dropped with the last of them."""
    arrow = require("pyarrow", "formats")
    with arrow.memory_map(str(path)) as file:
        for batch in arrow.ipc.open_stream(file):
            batch.validate()
            yield from (batch.slice(row, 1) for row in range(len(batch)))


def _frames(path: Path, row: int) -> Iterator[np.ndarray]:
    record = next(record for index, record in enumerate(_records(path)) if index == row)
    yield from _array(record["obs"], whole=False)


def _array(column: Any, *, whole: bool = True) -> np.ndarray:
    """Return the nested lists in a column's one row as an array, without a copy."""
    arrow, shape = require("pyarrow", "formats"), list[int]()
    while arrow.types.is_nested(column.type):
        inner = column.flatten()
        size, ragged = divmod(len(inner), max(1, len(column)))
        if ragged or (len(column) and len(column[0]) != size):
            raise ValueError("Expected lists of one length at each depth, got ragged ones.")
        column, shape = inner, [*shape, size]
    values = column.to_numpy(zero_copy_only=False)
    check_declared("an episode", tuple(shape), values.dtype, whole=whole)
    return np.asarray(values.reshape(shape))
