"""Exporting demonstrations to Minari."""

import re
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from tt_obs import files
from tt_obs.checks import require
from tt_obs.demos.formats.minari import OURS
from tt_obs.demos.store import Demos, as_demos
from tt_obs.observations import leaves
from tt_obs.progress import progress


def export_minari(demos: Demos | files.PathLike, out: files.PathLike) -> None:
    """Write a Minari data set, without loss, to a new folder named like `pong-v0`.

    `minari.MinariDataset(out / "data")` opens it, as does `minari.load_dataset` once it lies in
    Minari's root folder. With noise, `infos["taken"]` holds what the game was given.
    """
    demos, out = as_demos(demos), files.unused(out, folder=True)
    minari, h5py = require("minari", "formats"), require("h5py", "formats")
    name = out.resolve().name
    if not re.fullmatch(r"[-\w]+-v\d+", name):
        raise ValueError(f"Expected a Minari name such as pong-v0 for the folder, got {name!r}.")
    info, example = demos.info, next(demos.observations(0))
    spec = info.env and gym.registry.get(info.env.env_id)
    spec = spec and info.env and replace(spec, kwargs={**spec.kwargs, **info.env.kwargs})
    with files.replacing(out) as draft, progress("Exporting", len(demos), "episodes") as bar:
        draft.mkdir()
        storage = minari.dataset.minari_storage.MinariStorage.new(
            draft / "data",
            _space_of(example),
            info.action_space,
            spec if spec and isinstance(spec.entry_point, str) else None,
            jpeg_encoding=False,
        )
        # Minari's own writer takes whole episodes in memory, and does not compress them.
        with h5py.File(Path(draft, "data", "main_data.hdf5"), "w", track_order=True) as file:
            for index in range(len(demos)):
                _write_episode(file.create_group(f"episode_{index}"), demos, index)
                bar.update()
        counts = {"total_episodes": len(demos), "total_steps": sum(map(len, demos))}
        names = {"dataset_id": name, "algorithm_name": info.source, OURS: info.to_json()}
        about = {"minari_version": minari.__version__, "dataset_size": storage.get_size()}
        storage.update_metadata(counts | names | about)


def _space_of(observation: Any) -> spaces.Space[Any]:
    if not isinstance(observation, dict):
        low, high = (0, 255) if observation.dtype == np.uint8 else (-np.inf, np.inf)
        return spaces.Box(low, high, observation.shape, observation.dtype)
    groups: dict[str, Any] = {}
    for name, value in observation.items():
        head, nested, rest = name.partition("/")
        groups[head] = groups.get(head, {}) | {rest: value} if nested else value
    return spaces.Dict({name: _space_of(value) for name, value in groups.items()})


def _write_episode(group: Any, demos: Demos, index: int) -> None:
    episode, observations = demos[index], demos.observations(index)
    last = np.arange(len(episode)) == len(episode) - 1
    group.attrs.update({"id": index, "total_steps": len(episode)})
    if episode.seed is not None:
        group.attrs["seed"] = episode.seed
    group["actions"] = episode.actions.astype(demos.info.action_space.dtype)
    group["rewards"] = episode.rewards
    group["terminations"] = last & episode.terminated
    group["truncations"] = last & (not episode.terminated)
    if not np.array_equal(episode.taken, episode.actions):  # infos have a row for the reset too
        group["infos/taken"] = np.concatenate([0 * episode.taken[:1], episode.taken])
    for times in episode.chunk_times():
        rows = [dict(leaves({"observations": o})) for o in islice(observations, len(times))]
        for name, first in rows[0].items():
            if name not in group:
                shape, packing = (len(episode) + 1, *first.shape), {"compression": 1}  # gzip
                group.create_dataset(name, shape, first.dtype, chunks=(1, *first.shape), **packing)
            group[name][times[0] : times[-1] + 1] = np.stack([row[name] for row in rows])
