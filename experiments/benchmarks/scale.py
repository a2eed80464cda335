"""The paper's scale: all of the Seaquest trace."""

import multiprocessing
from pathlib import Path
from typing import Any

import psutil

import tt_obs
from experiments.benchmarks import stepping, workloads
from experiments.benchmarks.fitting import warm_up
from experiments.benchmarks.measure import Playback, Result, isolated, peak_bytes, timed

GAME, WORKERS = "Seaquest", 8


def full_scale(options: dict[str, Any]) -> Result:
    """Fit, encode, train and play in one process; then step, act and share the saved encoder."""
    with workloads.scratch() as folder:
        path = folder / "encoder.safetensors"
        result = isolated(_whole_job, options, path)
        result |= isolated(stepping.wrapper_step, GAME, path)
        result |= isolated(stepping.agent_step, GAME, path)
        return result | _workers(path) | options


def growth(count: int, options: dict[str, Any]) -> Result:
    """Fit the trace's first `count` frames, streamed from disk."""

    def batches() -> Any:
        left = count
        for batch in demos.batches(2500):
            yield batch[:left]
            if (left := left - len(batch)) <= 0:
                return
            del batch

    warm_up()
    demos = workloads.demos(GAME)
    seconds, encoder = timed(lambda: tt_obs.fit_tt(batches(), **options))
    return {"frames": count, "fit": seconds, "peak": peak_bytes(), "size": encoder.latent_size}


def _whole_job(options: dict[str, Any], path: Path) -> Result:
    warm_up()
    demos = workloads.demos(GAME)
    with tt_obs.Tracker(path.with_suffix(".jsonl")) as tracker:
        with tracker.phase("fit"):
            encoder = tt_obs.fit_tt(demos, tracker=tracker, **options)
        fit_peak = peak_bytes()
        with tracker.phase("save"):
            encoder.save(path)
        agent = tt_obs.clone(demos, encoder, "predictor", epochs=5, tracker=tracker)
        with tracker.phase("play"):
            scores = tt_obs.play(agent, 5)
    peak = peak_bytes()
    curve = [row for row in tracker.rows if row.get("phase") == "fit"]
    # The encoder has seen the whole trace, so the unseen frames are another player's.
    scripted = tt_obs.record(GAME, episodes=1, seed=500, out=path.with_name("scripted"))
    return {
        "seconds": tracker.seconds,
        "size": encoder.latent_size,
        "file": path.stat().st_size,
        "fit_peak": fit_peak,
        "peak": peak,
        "normalized": scores.normalized,
        "unseen": tt_obs.reconstruction_error(encoder, scripted).relative,
        "curve": [
            (row["step"], row["latent_size"], row["time"] - tracker.rows[0]["time"])
            for row in curve
        ],
    }


def _workers(path: Path) -> Result:
    """Return the memory that workers hold for the encoder's file, shared and private."""
    context = multiprocessing.get_context("spawn")
    barrier = context.Barrier(WORKERS + 1, timeout=600)
    workers = [context.Process(target=_work, args=(path, barrier)) for _ in range(WORKERS)]
    for worker in workers:
        worker.start()
    barrier.wait()
    usage = [psutil.Process(worker.pid).memory_full_info() for worker in workers]
    barrier.wait()
    for worker in workers:
        worker.join()
    return {"workers_total": sum(u.pss for u in usage), "worker_private": max(u.uss for u in usage)}


def _work(path: Path, barrier: Any) -> None:
    env = tt_obs.LatentObservation(Playback(workloads.frames(GAME, 200)), path)
    env.reset()
    for _ in range(200):
        env.step(0)
    barrier.wait()
    barrier.wait()
