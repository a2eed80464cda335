"""The state of a training run on disk, so that one which was cut short goes on exactly."""

import json
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from tt_obs import files

SECONDS_BETWEEN = 30.0


class Checkpoint:
    """One file in `folder`, named by a hash of `job`: all that decides the run's result.

    Without a folder, nothing is kept.
    """

    def __init__(self, folder: files.PathLike | None = None, **job: Any) -> None:
        self._folder, self._job, self._kept = folder, job, time.monotonic()

    def part(self, **details: Any) -> "Checkpoint":
        """Return the checkpoint of one of this job's runs."""
        return Checkpoint(self._folder, **self._job | details)

    def restore(
        self, tensors: Mapping[str, torch.Tensor], optimizers: Sequence[torch.optim.Optimizer]
    ) -> int:
        """Load any kept state in place, and return how many epochs it has behind it."""
        if self._folder is None or not self._path.exists():
            return 0
        stored = files.read(self._path, "checkpoint")
        states: list[dict[int, Any]] = [{} for _ in optimizers]
        with files.parsing(self._path, "checkpoint"), torch.no_grad():
            for name, array in stored.tensors.items():
                if name in tensors:
                    tensors[name].copy_(torch.tensor(array))
                else:
                    _, owner, index, key = name.split("/")
                    states[int(owner)].setdefault(int(index), {})[key] = torch.tensor(array)
            for optimizer, state in zip(optimizers, states, strict=True):
                weights = [p for group in optimizer.param_groups for p in group["params"]]
                for place, own in state.items():  # the fused step assumes the weight's memory order
                    moments = {key: t for key, t in own.items() if t.dim()}
                    own |= {
                        k: torch.empty_like(weights[place]).copy_(t) for k, t in moments.items()
                    }
                optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
            return int(stored.settings["epochs"])

    def keep(
        self,
        tensors: Mapping[str, torch.Tensor],
        optimizers: Sequence[torch.optim.Optimizer],
        *,
        done: int,
        epochs: int,
    ) -> None:
        """Write the state after `done` of `epochs`, at the end or if enough time has passed."""
        due = done == epochs or time.monotonic() - self._kept >= SECONDS_BETWEEN
        if self._folder is None or not due:
            return
        tensors = dict(tensors)
        for owner, optimizer in enumerate(optimizers if done < epochs else ()):
            for index, state in optimizer.state_dict()["state"].items():
                tensors |= {f"optimizer/{owner}/{index}/{key}": t for key, t in state.items()}
        arrays = {name: tensor.numpy(force=True) for name, tensor in tensors.items()}
        files.write(self._path, "checkpoint", {"epochs": done}, arrays)
        self._kept = time.monotonic()

    @property
    def _path(self) -> Path:
        name = files.digest({"job": json.dumps(self._job, sort_keys=True, default=str)}, {})
        return Path(self._folder or "", f"{name}.safetensors")
