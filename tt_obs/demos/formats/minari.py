"""Minari data sets, in HDF5, Arrow or Parquet.

They are read directly, because Minari's loader holds whole episodes and may build the environment
that a file names, which runs code.
"""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tt_obs.actions import space_from_json
from tt_obs.checks import check_frame_size, checked_count, require
from tt_obs.demos.formats import hdf5
from tt_obs.demos.formats.pictures import decode_image
from tt_obs.demos.formats.source import MOST_EPISODES, Source, Take, by_number
from tt_obs.demos.store import DemoInfo
from tt_obs.envs.settings import EnvSettings
from tt_obs.observations import Observation

METADATA, OURS = "metadata.json", "tt_obs"
Entries = dict[str, tuple[tuple[int, ...], bool]]  # each entry's shape, and whether it is JPEG


def read(data: Path, stack: ExitStack) -> Source:
    """Describe a data set's `data` folder."""
    metadata = json.loads((data / METADATA).read_bytes())
    space = json.loads(metadata["observation_space"])
    entries = dict(_entries(space, "", jpeg=metadata.get("jpeg_encoding", True)))
    count = checked_count("episodes", metadata["total_episodes"], most=MOST_EPISODES)
    if (kind := metadata.get("data_format", "hdf5")) == "hdf5":
        file = hdf5.open_file(data / "main_data.hdf5", stack)
        if "jpeg_encoding" not in metadata:  # some releases used it without saying so
            ranks = {n: hdf5.entry(file, f"episode_0/observations{n}").ndim for n in entries}
            entries = {n: (s, jpeg and ranks[n] <= 2) for n, (s, jpeg) in entries.items()}
        takes = [_hdf5_take(data, file, index, entries) for index in range(count)]
    else:
        takes = [_arrow_take(data / str(index), kind, entries) for index in range(count)]
    actions = space_from_json(json.loads(metadata["action_space"]))
    if OURS in metadata:
        ours = DemoInfo.from_json(metadata[OURS])
        kept = ("source", "one_life", "noise", "action_names", "rewarded", "lossy")
        return Source(takes, ours.env, actions, info={name: getattr(ours, name) for name in kept})
    lossy = any(jpeg for _, jpeg in entries.values())
    return Source(takes, _env(metadata.get("env_spec")), actions, info={"lossy": lossy})


def _entries(space: dict[str, Any], name: str, *, jpeg: bool) -> Iterator[tuple[str, Any]]:
    if space["type"] == "Dict":
        for key, inner in space["subspaces"].items():
            yield from _entries(inner, f"{name}/{key}", jpeg=jpeg)
    elif space["type"] in ("Box", "Discrete", "MultiDiscrete", "MultiBinary"):
        shape = tuple(space.get("shape", np.shape(space.get("nvec", 0))))
        shape = tuple(np.ravel(space["n"])) if space["type"] == "MultiBinary" else shape
        check_frame_size(shape)
        image = space.get("dtype") == "uint8" and len(shape) > 1 and shape[2:] in ((), (3,))
        image = image and min(shape[:2]) >= 32 and not np.any(space["low"])
        image = image and np.all(np.equal(space["high"], 255))
        yield name, (shape, jpeg and bool(image))
    elif space["type"] != "Text":  # such as a mission, which no policy here reads
        raise ValueError(f"Expected arrays or dictionaries as observations, got {space['type']}.")


def _env(spec: str | None) -> EnvSettings | None:
    """Return the environment of a stored spec, unless wrappers changed what it shows."""
    fields = json.loads(spec or "{}")
    if not fields or fields.get("additional_wrappers"):
        return None
    kwargs = {name: value for name, value in fields["kwargs"].items() if name != "render_mode"}
    return EnvSettings.named_by_file(fields["id"], kwargs)


def _observation(entries: Entries, values: Any) -> Observation:
    named = {
        n[1:]: np.reshape(v, s) for (n, (s, _)), v in zip(entries.items(), values, strict=True)
    }
    return named.get("", named)


def _hdf5_take(data: Path, file: Any, index: int, entries: Entries) -> Take:
    group = hdf5.entry(file, f"episode_{index}")

    def frames() -> Iterator[Observation]:
        parts = [hdf5.rows(group, f"observations{n}", jpeg=j) for n, (_, j) in entries.items()]
        return map(partial(_observation, entries), zip(*parts, strict=True))

    actions, rewards, ends = (hdf5.whole(group, n) for n in ("actions", "rewards", "terminations"))
    taken = hdf5.whole(group, "infos/taken")[1:] if "infos/taken" in group else None
    seed = group.attrs.get("seed")
    seed = int(seed) if isinstance(seed, np.integer) else None
    return Take(f"episode {index} of {data}", frames, actions, rewards, bool(ends[-1]), seed, taken)


def _arrow_take(folder: Path, kind: str, entries: Entries) -> Take:
    datasets = require("pyarrow.dataset", "formats")
    parts = list(map(str, by_number(folder.glob("part-*"))))

    def frames() -> Iterator[Observation]:
        for part in parts:
            for batch in datasets.dataset(part, format=kind).to_batches(
                columns=["observations"], batch_readahead=0, use_threads=False
            ):
                columns = [_arrow_rows(batch[0], n, jpeg=j) for n, (_, j) in entries.items()]
                yield from map(partial(_observation, entries), zip(*columns, strict=True))

    names = ["actions", "rewards", "terminations"]
    table = datasets.dataset(parts, format=kind).to_table(columns=names, use_threads=False)
    # Each is padded to the observations' length.
    actions, rewards, ends = (_arrow_rows(table[n].combine_chunks(), "")[:-1] for n in names)
    seed = json.loads((folder / METADATA).read_bytes()).get("seed")
    return Take(str(folder), frames, actions, rewards, bool(ends[-1]), seed)


def _arrow_rows(column: Any, name: str, *, jpeg: bool = False) -> Any:
    for key in name.split("/")[1:]:
        column = column.field(key)
    if jpeg and not hasattr(column.type, "list_size"):
        return (decode_image(image.as_py()) for image in column)
    if hasattr(column.type, "list_size"):
        return column.flatten().to_numpy(zero_copy_only=False).reshape(len(column), -1)
    return column.to_numpy(zero_copy_only=False)
