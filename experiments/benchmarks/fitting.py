"""Fitting and encoding, against the plain baseline."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import tt_obs
from experiments.benchmarks import stepping, workloads
from experiments.benchmarks.measure import Result, isolated, peak_bytes, seconds_each, timed
from experiments.benchmarks.plain_ttice import PlainTTICE

EPSILON = 0.01
PCA_GAMES = ("Pong", "Seaquest")  # a dense SVD costs about the same on every game


def compare(name: str, count: int) -> Result:
    """Measure both sides on a workload's first `count` frames, in two batches."""
    with workloads.scratch() as folder:
        path = folder / "encoder.safetensors"
        ours = isolated(_ours, name, count, path)
        ours |= isolated(stepping.wrapper_step, name, path)
        ours |= isolated(stepping.agent_step, name, path)
        if name in workloads.GAMES:
            ours |= isolated(stepping.overheads, name, path)
    result = {"ours": ours, "baseline": isolated(_baseline, name, count)}
    if name in PCA_GAMES and count <= 1000:
        result["pca"] = isolated(_incremental_pca, name, count, ours["ranks"][-1])
    return result


def warm_up(device: str | None = None) -> None:
    """Load the compiled loops."""
    frames = workloads.frames("Pong", 64)
    tt_obs.fit_tt(frames, batch_size=32, device=device).encode(frames)


def _ours(name: str, count: int, path: Path) -> Result:
    warm_up()
    frames, repeats = workloads.frames(name, count), 3 if count <= 1000 else 1
    fit, encoder = timed(lambda: tt_obs.fit_tt(frames, EPSILON, batch_size=count // 2), repeats)
    result: Result = {"fit": fit, "table": timed(lambda: encoder.table)[0], "peak": peak_bytes()}
    encoder.save(path)
    unseen = workloads.frames(name, 500, unseen=True)
    return result | {
        "ranks": encoder.ranks,
        "file": path.stat().st_size,
        "batch": timed(lambda: encoder.encode(unseen), 3)[0],
        "errors": [_error(encoder, batch) for batch in np.split(frames, 2)],
        "unseen": _error(encoder, unseen),
    }


def _baseline(name: str, count: int) -> Result:
    frames, model = workloads.frames(name, count), PlainTTICE(EPSILON)
    result: Result = {"fit": _fit_seconds(model.update, frames), "peak": peak_bytes()}
    unseen = workloads.frames(name, 500, unseen=True)
    with threadpool_limits(1):
        result["step"] = seconds_each(model.encode, unseen[:30, None])
    return result | {
        "ranks": model.ranks,
        "batch": timed(lambda: model.encode(unseen), 3)[0],
        "unseen": model.error(unseen),
    }


def _incremental_pca(name: str, count: int, size: int) -> Result:
    from sklearn.decomposition import IncrementalPCA

    rows = workloads.frames(name, count).reshape(count, -1).astype(np.float32)
    model = IncrementalPCA(min(size, count // 2))  # it allows no more components than a batch
    return {"fit": _fit_seconds(model.partial_fit, rows)}


def on_device(name: str, device: str, count: int = 1000) -> Result:
    """Measure the torch path against the baseline with its SVDs on the same device."""
    import torch

    def svd(matrix: np.ndarray, full_matrices: bool) -> list[np.ndarray]:
        placed = torch.from_numpy(matrix).to(device)
        seconds, parts = timed(lambda: _finished(torch.linalg.svd(placed, full_matrices)))
        spent.append(seconds)
        return [part.cpu().numpy() for part in parts]

    spent: list[float] = []
    frames, model = workloads.frames(name, count), PlainTTICE(EPSILON, svd=svd)
    warm_up(device)
    _fit_seconds(model.update, frames)
    fit = partial(tt_obs.fit_tt, frames, EPSILON, batch_size=count // 2, device=device)
    seconds, encoder = timed(fit, 3)
    ours = {"fit": seconds, "ranks": encoder.ranks}
    return {"ours": ours, "baseline": {"svds": sum(spent), "ranks": model.ranks}}


def _finished(parts: Any) -> Any:
    float(parts[1][0])  # reading a value waits for the device
    return parts


def _fit_seconds(update: Any, frames: np.ndarray) -> float:
    return sum(timed(partial(update, batch))[0] for batch in np.split(frames, 2))


def _error(encoder: tt_obs.Encoder, frames: np.ndarray) -> float:
    return tt_obs.reconstruction_error(encoder, frames).relative
