"""Running a study to its report."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tt_obs import files
from tt_obs.checks import checked_chance, checked_count, require
from tt_obs.cloning.gail import checked_settings
from tt_obs.devices import checked_device
from tt_obs.encoders.trunks import checked_trunk
from tt_obs.experts.choosing import player_and_env
from tt_obs.progress import progress
from tt_obs.reports.study import write_study_report
from tt_obs.study.config import Config, read_config
from tt_obs.study.executors import Submit, dask_cluster, local_processes
from tt_obs.study.plan import Stage, plan
from tt_obs.study.stages import expert_of, read_result, run_stage
from tt_obs.tt.ice import checked_epsilon

MARK = "study.json"


def run_study(
    config: files.PathLike,
    out: files.PathLike,
    *,
    workers: int = 1,
    scheduler: str | None = None,
    wandb: bool = False,
) -> list[dict[str, Any]]:
    """Run every cell of a study that `out` lacks, and write its report and tables there.

    Args:
        config: The study's TOML file.
        out: A new or empty folder, or that of an earlier study, whose finished stages are reused.
        workers: Local stages to run at once. With more than one, their timings disturb each other.
        scheduler: The address of a Dask scheduler to run on instead.
        wandb: Log each cell as a W&B run, in a group named after `out`.

    Returns:
        A row for each cell. One that failed has an "error", and is tried again next time.
    """
    study, out, name = read_config(config), Path(out).resolve(), Path(config).stem
    cells = plan(study)
    stages = {name: stage for cell in cells for name, stage in cell.with_ancestors().items()}
    if not (out / MARK).exists():
        files.unused(out, folder=True)
    todo = {name: stage for name, stage in stages.items() if not (out / name).exists()}
    _check(study, todo, local=scheduler is None, wandb=wandb)
    checked_count("workers", workers)
    shared = next(folder for folder in (out, *out.parents) if folder.exists())
    place = dask_cluster(scheduler, shared) if scheduler else local_processes(workers)
    with place as submit, _claimed(out):
        errors = _run(todo, submit, out, out.name if wandb else None)
        rows = [_row(cell, out, errors) for cell in cells]
        write_study_report(out, name, study, rows)
    return rows


def _check(study: Config, todo: dict[str, Stage], *, local: bool, wandb: bool) -> None:
    """Refuse now what would otherwise fail hours in."""
    for epsilon in study.epsilons:
        checked_epsilon(epsilon)
    checked_chance("demos.noise", study.demos.noise)
    if local:
        checked_device(study.device)
    if wandb:
        require("wandb", "wandb")
    checked_trunk(study.eirli.trunk)
    if "gail" in study.eirli.methods:
        checked_settings(study.eirli.gail.settings)
    for stage in todo.values():
        if "expert" in stage.inputs:
            player_and_env(*expert_of(stage.inputs))[1].close()


@contextmanager
def _claimed(out: Path) -> Iterator[None]:
    with files.claimed(out):
        files.write_json(out / MARK, {"format": "tt-obs study"})
        for stages in out.glob("*s/"):
            files.discard_drafts(stages)
        yield


def _run(todo: dict[str, Stage], submit: Submit, out: Path, group: str | None) -> dict[str, str]:
    """Run stages as their needs are met; return the error of each that failed or could not run."""
    waiting, errors = dict(todo), dict[str, str]()
    running: dict[Future[Any], str] = {}
    with progress("Study", len(todo), "stages") as bar:
        while waiting or running:
            for name, stage in list(waiting.items()):  # needs come before what needs them
                needs = [need.name for need in stage.needs.values()]
                if failed := [errors[need] for need in needs if need in errors]:
                    errors[name] = failed[0]
                    del waiting[name]
                    bar.update()
                elif not any(need in waiting or need in running.values() for need in needs):
                    running[submit(run_stage, waiting.pop(name), out, group)] = name
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                name = running.pop(future)
                if error := future.exception():
                    errors[name] = f"{name}: {type(error).__name__}: {error}"
                bar.update()
    return errors


def _row(cell: Stage, out: Path, errors: dict[str, str]) -> dict[str, Any]:
    row: dict[str, Any] = cell.inputs["place"]
    if cell.name in errors:
        return row | {"error": errors[cell.name]}
    result = read_result(out / cell.name)
    del result["seconds"]
    return row | result | {"folder": cell.name, "agent": f"{cell.needs['agent'].name}/agent"}
