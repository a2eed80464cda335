"""Users' own data: importing it, lossy frames, and large video."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tt_obs
from experiments.benchmarks import footage, workloads
from experiments.benchmarks.measure import Result, isolated, peak_bytes, seconds_each, timed

GAME = "Qbert"


def _archives(folder: Path, demos: tt_obs.Demos) -> Path:
    for number, e in enumerate(demos):
        np.savez_compressed(folder / f"{number}", obs=e.frames, actions=e.actions, rews=e.rewards)
    return folder


def _d3rlpy(folder: Path, demos: tt_obs.Demos) -> Path:
    import h5py

    with h5py.File(folder / "play.h5", "w") as file:
        file["num_episodes"] = len(demos)
        for i, episode in enumerate(demos):
            file[f"observations_{i}"] = episode.frames[:-1].transpose(0, 3, 1, 2)
            file[f"actions_{i}"], file[f"rewards_{i}"] = episode.actions[:, None], episode.rewards
            file[f"terminated_{i}"] = True
    return folder / "play.h5"


def _imitation(folder: Path, demos: tt_obs.Demos) -> Path:
    """Write imitation's layout directly; its own writer takes minutes for this many frames."""
    import pyarrow as pa

    def nested(array: np.ndarray) -> object:
        column = pa.array(array.ravel())
        for size in array.shape[::-1]:
            column = pa.ListArray.from_arrays(
                np.arange(0, len(column) + 1, size, dtype=np.int32), column
            )
        return column

    def batch(index: int) -> Any:
        frames, actions = demos[index].frames, demos[index].actions
        return pa.record_batch({"obs": nested(frames), "acts": nested(actions), "terminal": [True]})

    (folder / "state.json").write_text('{"_data_files": [{"filename": "data.arrow"}]}')
    with pa.ipc.new_stream(str(folder / "data.arrow"), batch(0).schema) as stream:
        for index in range(len(demos)):
            stream.write(batch(index))
    return folder


def _minari(folder: Path, demos: tt_obs.Demos) -> Path:
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    spec = demos.info.env.make().spec if demos.info.env else None
    MinariStorage.new(folder / "data", env_spec=spec, jpeg_encoding=False).update_episodes(
        EpisodeBuffer(None, None, None, e.frames, e.actions, e.rewards, *[[False] * len(e)] * 2)
        for e in demos
    )
    return folder


def _footage(suffix: str, folder: Path, demos: tt_obs.Demos) -> Path:
    for number, episode in enumerate(demos):
        footage.write_log(folder / f"{number}.csv", episode.actions, episode.rewards)
        if suffix == "mp4":
            footage.write_video(folder / f"{number}.mp4", episode.frames)
        else:
            footage.write_images(folder / f"{number}", episode.frames, suffix)
    return folder


WRITERS: dict[str, Callable[[Path, tt_obs.Demos], Path]] = {
    "npz": _archives,
    "d3rlpy": _d3rlpy,
    "imitation": _imitation,
    "minari": _minari,
    **{suffix: partial(_footage, suffix) for suffix in ("png", "jpeg", "mp4")},
}


def import_speed(kind: str) -> Result:
    """Import the start of a source, and all of it, each in a new process."""
    with workloads.scratch() as folder:
        source = isolated(_write, kind, folder, 8)
        return {"small": isolated(_import, source, 2), "large": isolated(_import, source, 8)}


def _write(kind: str, folder: Path, episodes: int) -> Path:
    return WRITERS[kind](folder, workloads.demos(GAME)[:episodes])


def _import(source: Path, episodes: int) -> Result:
    from tt_obs.demos.formats.detection import open_source

    read = partial(tt_obs.import_demos, source, env_id="none", episodes=episodes)
    with workloads.scratch() as out, ExitStack() as stack:
        seconds, demos = timed(lambda: read(out))
        peak, takes = peak_bytes(), open_source(source, stack).takes[:episodes]
        decoder, _ = timed(lambda: sum(1 for take in takes for _ in take.frames()))
    return {"frames": demos.frame_count, "seconds": seconds, "decoder": decoder, "peak": peak}


def lossy_clone(kind: str) -> Result:
    """Clone from five episodes that were stored as `kind`, and play the live game."""
    exact = workloads.demos(GAME)[0].frames.astype(np.float32)
    with workloads.scratch() as folder, workloads.scratch() as out:
        demos = tt_obs.import_demos(_write(kind, folder, 5), out, env_id=GAME)
        agent, single = tt_obs.clone(demos), tt_obs.fit_tt(demos).latent_size
        noise = np.linalg.norm(demos[0].frames - exact) / np.linalg.norm(exact)
    scores = tt_obs.play(agent, 20)
    span = (scores.demonstrator or 0) - scores.random
    sizes = {"single": single, "regions": agent.encoder.latent_size, "noise": float(noise)}
    return sizes | {"normalized": scores.normalized, "error": (scores.standard_error or 0) / span}


def large_video(kind: str) -> Result:
    """Take 600 frames of 640 x 360 from an archive to a saved agent."""
    with workloads.scratch() as folder:
        isolated(_write_large, kind, folder / "in.npz")
        reading, demos = timed(lambda: tt_obs.import_demos(folder / "in.npz", folder / "demos"))
        options = {"latent_size": 256} if kind == "dense" else {}
        fit, encoder = timed(lambda: tt_obs.fit_regions(demos, **options))
        train, agent = timed(lambda: tt_obs.clone(demos, encoder, epochs=5))
        agent.save(folder / "agent")
        agent, frames = tt_obs.load_agent(folder / "agent"), demos[0].frames_at(np.arange(200, 260))
        act = seconds_each(agent.act, frames)
    seconds = {"import": reading, "fit": fit, "train": train, "act": act}
    return seconds | {"size": encoder.latent_size, "peak": peak_bytes()}


def _write_large(kind: str, path: Path) -> None:
    if kind == "dense":
        frames = workloads.corridor(600, shape=(360, 640))
    else:
        rows = np.arange(360) * 210 // 360
        frames = workloads.frames("Seaquest", 600)[:, rows].repeat(4, axis=2)
    np.savez(path, obs=frames, actions=workloads.demos("Seaquest")[0].actions[:600])
