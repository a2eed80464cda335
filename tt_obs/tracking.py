"""Run logs: JSON Lines always, Weights & Biases on request."""

import json
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from tt_obs.checks import require
from tt_obs.files import PathLike


class Tracker:
    """Appends one JSON object for each event to a file, and mirrors it to W&B if asked.

    Args:
        path: The JSON Lines file. W&B keeps its own files beside it.
        config: The run's settings.
        wandb: Also log to W&B, which its usual environment variables configure.
        group: The W&B group.
        name: The W&B run's name.

    Attributes:
        rows: Every event of this run so far.
        seconds: Time spent in each `phase`.
    """

    def __init__(
        self,
        path: PathLike,
        config: Mapping[str, Any] | None = None,
        *,
        wandb: bool = False,
        group: str | None = None,
        name: str | None = None,
    ) -> None:
        self._wandb: Any = require("wandb", "wandb") if wandb else None
        self._path, self._run = Path(path), None
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._axes: set[str] = set()
        self.rows: list[dict[str, Any]] = []
        self.seconds: dict[str, float] = {}
        config = json.loads(json.dumps(dict(config or {}), default=str))
        if self._wandb:
            self._run = self._start_wandb(config, group, name)
        self._write({"event": "config", **config})

    def log(self, phase: str, step: int, **values: float) -> None:
        """Add a point to the curves of `phase`."""
        self._write({"event": "curve", "phase": phase, "step": step, **values})
        if self._run:
            # W&B drops rows whose global step falls, so each phase has an axis of its own.
            if phase not in self._axes:
                self._axes.add(phase)
                self._run.define_metric(f"{phase}/*", step_metric=f"{phase}/step")
            self._run.log({f"{phase}/{k}": v for k, v in {"step": step, **values}.items()})

    def repeat_curves(self, path: Path) -> None:
        """Log again the curves that another tracker wrote to `path`."""
        for row in map(json.loads, path.read_bytes().splitlines()):
            if row.pop("event") == "curve":
                del row["time"]
                self.log(**row)

    def summary(self, **values: Any) -> None:
        """Record results that have no axis."""
        self._write({"event": "summary", **values})
        if self._run:
            self._run.summary.update(values)

    def media(self, name: str, path: Path) -> None:
        """Record a PNG picture or an MP4 video."""
        self._write({"event": "media", "name": name, "file": path.name})
        if self._run:
            video = path.suffix == ".mp4"
            item = (
                self._wandb.Video(str(path), format="mp4")
                if video
                else self._wandb.Image(str(path))
            )
            self._run.log({name: item})

    def artifact(self, name: str, path: Path) -> None:
        """Record a saved model, a file or a folder."""
        self._write({"event": "artifact", "name": name, "file": path.name})
        if self._run:
            self._run.log_artifact(str(path), name=name, type="model")

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Time a block, and add it to `seconds[name]`."""
        start = time.perf_counter()
        yield
        self.seconds[name] = self.seconds.get(name, 0.0) + time.perf_counter() - start
        self.summary(**{f"seconds/{name}": self.seconds[name]})

    def close(self, *, failed: bool = False) -> None:
        """Finish the W&B run. An offline run is complete on disk only after this."""
        if self._run:
            self._run.finish(exit_code=int(failed))
            self._wandb.teardown()
            self._run = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self.close(failed=error_type is not None)

    def _start_wandb(self, config: dict[str, Any], group: str | None, name: str | None) -> Any:
        try:
            project = self._wandb.setup().settings.project or "tt-obs"
            return self._wandb.init(
                project=project, dir=self._path.parent, config=config, group=group, name=name
            )
        except self._wandb.Error as error:
            raise ConnectionError(
                f"Expected to reach W&B, got: {error} Run `wandb login`, or set WANDB_MODE=offline."
            ) from error

    def _write(self, row: dict[str, Any]) -> None:
        row = {
            k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in row.items()
        }
        self.rows.append({"time": round(time.time(), 3), **row})
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(self.rows[-1]) + "\n")


@contextmanager
def phase(tracker: Tracker | None, name: str) -> Iterator[None]:
    """Time a block if there is a tracker."""
    if tracker is None:
        yield
    else:
        with tracker.phase(name):
            yield
