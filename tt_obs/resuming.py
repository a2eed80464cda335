"""Commands that can be run again after a kill, and then finish their job."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from tt_obs import files
from tt_obs.tracking import Tracker


def stamped(config: Mapping[str, Any], *inputs: object) -> dict[str, Any]:
    """Return `config` with a hash, "job", of it and of the checksums of what the job reads."""
    deciding = {name: value for name, value in config.items() if name not in ("wandb", "out")}
    job = files.digest({"job": json.dumps([deciding, inputs], default=str)}, {})
    return {**config, "job": job}


def was_started(log: Path, config: Mapping[str, Any]) -> bool:
    """Say whether the latest run in `log` is of the job that `config` is stamped with."""
    latest = log.read_bytes().rpartition(b'"event": "config"')[2] if log.is_file() else b""
    return str(config["job"]).encode() in latest


def produce(
    out: Path, config: Mapping[str, Any], work: Callable[[Tracker, Path], str], *, folder: bool
) -> str:
    """Have `work` make the file or folder `out`, unless this job has; return what to tell the user.

    `work` gets a tracker and a folder for checkpoints, both beside `out`. The folder keeps a second
    writer out, and goes once the job is done.
    """
    log, kept = (Path(f"{out.resolve()}.{suffix}") for suffix in ("jsonl", "checkpoints"))
    made = out.is_file() or (out.is_dir() and any(out.iterdir()))
    done = made and was_started(log, config)
    if not done:
        files.unused(out, folder=folder)
    with files.claimed(kept):
        files.discard_drafts(kept.parent, out.resolve().name)
        message = f"Done before, with these settings and data: {out}"
        if not done:
            with Tracker(log, config, wandb=config["wandb"]) as tracker:
                message = work(tracker, kept)
        for checkpoint in kept.glob(f"{'[0-9a-f]' * 32}.safetensors"):
            checkpoint.unlink()
    with suppress(OSError):  # only an empty folder goes
        kept.rmdir()
    return message
