"""The work of each stage. A stage's folder appears whole, with `result.json`, or not at all."""

import json
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch

from tt_obs import files
from tt_obs.cloning.agent import Agent, load_agent
from tt_obs.cloning.choosing import trainer_for
from tt_obs.cloning.gail import gail
from tt_obs.cloning.origin import Origin
from tt_obs.cloning.recipes import RECIPES
from tt_obs.demos.recording import record
from tt_obs.demos.store import Demos, load_demos
from tt_obs.demos.traces import import_trace
from tt_obs.encoders.loading import load_encoder
from tt_obs.envs.settings import EnvSettings
from tt_obs.evaluation.accuracy import action_accuracy
from tt_obs.evaluation.gameplay import FRESH_SEED, agent_scores, expert_score
from tt_obs.evaluation.reconstruction import reconstruction_error
from tt_obs.evaluation.statistics import normalized_score
from tt_obs.fitting import AUTOENCODERS, fit_encoder
from tt_obs.optimization import Setting
from tt_obs.study.plan import Stage
from tt_obs.tracking import Tracker

RESULT, LOG, ENCODER = "result.json", "log.jsonl", "encoder.safetensors"
Result = dict[str, Any]
_UNFITTED: Result = {"latent_size": None, "passes": None, "seconds": {"fit": 0.0}}


def run_stage(stage: Stage, study: Path, group: str | None) -> None:
    """Do a stage's work, unless it is done. With a `group`, a cell is also a W&B run in it."""
    folder = study / stage.name
    if folder.exists():
        return
    needs = {role: study / need.name for role, need in stage.needs.items()}
    for ancestor in stage.with_ancestors().values():
        if "env" in ancestor.inputs:  # imports any module that the config names
            EnvSettings.of(ancestor.inputs["env"])
    logged = stage.inputs.get("place", stage.inputs)
    try:
        with files.replacing(folder) as draft:
            wandb = group is not None and stage.kind == "cell"
            with Tracker(
                draft / LOG, logged, wandb=wandb, group=group, name=stage.label
            ) as tracker:
                result = _WORK[stage.kind](stage.inputs, needs, draft, tracker)
            files.write_json(draft / RESULT, result | {"seconds": tracker.seconds})
    except OSError:
        if not folder.exists():  # otherwise a second worker, given the same stage, was quicker
            raise


def read_result(folder: Path) -> Result:
    """Return a finished stage's result."""
    result: Result = json.loads((folder / RESULT).read_bytes())
    return result


def expert_of(inputs: Result) -> tuple[str, EnvSettings]:
    """Return the expert and the game of a recording stage."""
    return str(inputs.get("path", inputs["expert"])), EnvSettings.of(
        inputs["env"], inputs["env_kwargs"]
    )


def _demos(inputs: Result, needs: dict[str, Path], out: Path, tracker: Tracker) -> Result:
    options = {"episodes": inputs["episodes"], "max_steps": inputs["max_steps"] or None}
    if "trace" in inputs:
        expert, demos = None, import_trace(inputs["path"], out / "episodes", **options)
    else:
        options |= {name: inputs[name] for name in ("one_life", "noise", "env_kwargs")}
        expert = expert_of(inputs)[0]
        demos = record(inputs["env"], expert, out=out / "episodes", **options)
    origin = Origin.of(demos)
    games = origin.settings(None, None), _seeds(inputs["baselines"]), origin.max_steps
    score = origin.demonstrator_score
    return {
        "score": expert_score(expert, *games) if score is None else score,
        "random": expert_score("random", *games),
        "max_steps": origin.max_steps,
    }


def _rollouts(inputs: Result, needs: dict[str, Path], out: Path, tracker: Tracker) -> Result:
    settings = Origin.of(_episodes(needs, [0])).settings(None, None)
    options: Result = inputs | {
        "max_steps": inputs["max_steps"] or None,
        "env_kwargs": settings.kwargs,
    }
    return {
        "frames": record(settings.env_id, "random", out=out / "episodes", **options).frame_count
    }


def _seeds(games: int) -> range:
    return range(FRESH_SEED, FRESH_SEED + games)


def _encoder(inputs: Result, needs: dict[str, Path], out: Path, tracker: Tracker) -> Result:
    options: Result = {"device": inputs["device"], "tracker": tracker}
    if inputs["kind"] in AUTOENCODERS:
        _load_torch()
        pairs = product(inputs["learning_rates"], inputs["weight_decays"])
        options |= {name: inputs[name] for name in ("epochs", "batch_size", "seed")}
        options["settings"] = [Setting(*pair) for pair in pairs]
        options["latent_size"] = read_result(needs["match"])["latent_size"]
        options["validation"] = _episodes(needs, inputs["validation"])
    elif "options" in inputs:
        _load_torch()
        options |= inputs["options"]
    elif inputs["epsilon"]:
        options["epsilon"] = inputs["epsilon"]
    demos = _with_rollouts(needs, inputs["train"])
    with tracker.phase("fit"):  # saving builds a tensor train's table, so it counts
        encoder = fit_encoder(inputs["kind"], demos, **options)
        encoder.save(out / ENCODER)
    passes = inputs["epochs"] * len(options["settings"]) if "settings" in options else None
    return {"latent_size": encoder.latent_size, "passes": passes}


def _agent(inputs: Result, needs: dict[str, Path], out: Path, tracker: Tracker) -> Result:
    _load_torch()
    encoder = load_encoder(needs["encoder"] / ENCODER) if "encoder" in needs else None
    demos, whole = _episodes(needs, inputs["train"]), read_result(needs["demos"])
    recipe, options = inputs["recipe"], {name: inputs[name] for name in ("seed", "device")}
    options |= inputs.get("options") or {"epochs": inputs["epochs"] or None}
    if recipe in RECIPES and len(RECIPES[recipe].settings) > 1:
        options["validation"] = _episodes(needs, inputs["validation"])
    if "rollouts" in needs:
        options["joint_demos"] = _with_rollouts(needs, inputs["train"])
    train = (
        partial(gail, demos, **options)
        if recipe == "gail"
        else trainer_for(recipe, demos, **options)
    )
    agent = train(encoder, tracker=tracker)
    # Every cell of a game is measured against the same demonstrator and cut at the same length.
    agent.origin = replace(
        agent.origin, demonstrator_score=whole["score"], max_steps=whole["max_steps"]
    )
    agent.save(out / "agent")
    return agent.training


def _cell(inputs: Result, needs: dict[str, Path], out: Path, tracker: Tracker) -> Result:
    agent, test = load_agent(needs["agent"]), _episodes(needs, inputs["test"])
    fitted = read_result(needs["encoder"]) if "encoder" in needs else _UNFITTED
    trained = read_result(needs["agent"])
    for role in filter(needs.__contains__, ("encoder", "agent")):
        tracker.repeat_curves(needs[role] / LOG)
    whole, settings = read_result(needs["demos"]), agent.origin.settings(None, None)
    games, drift = agent_scores(agent, settings, _seeds(inputs["games"]), whole["max_steps"])
    score, lossy = float(np.mean(games)), agent.encoder.decodes and agent.encoder.kind != "pixels"
    result = {
        "latent_size": fitted["latent_size"],
        **(asdict(reconstruction_error(agent.encoder, test)) if lossy else {}),
        "accuracy": action_accuracy(agent, test),
        "score": score,
        **_test_scores(agent, _seeds(inputs["games"]), whole["max_steps"]),
        "random_score": whole["random"],
        "demonstrator_score": whole["score"],
        "normalized": normalized_score(score, whole["random"], whole["score"]),
        "drift": drift and drift.share,
        **{f"{k}_seconds": v for k, v in (fitted["seconds"] | trained["seconds"]).items()},
        "encoder_passes": fitted["passes"],
        "predictor_epochs": trained.get("epochs"),
    }
    _save_sample(agent, test, out / "sample.npy")
    tracker.summary(**result)
    return result


def _test_scores(agent: Agent, seeds: range, max_steps: int | None) -> Result:
    """Return the score in each of the environment's `test_variants`, and their mean."""
    with agent.origin.settings(None, None).make() as env:
        variants = getattr(env.unwrapped, "test_variants", ())
    scores = {}
    for variant in variants:
        settings = agent.origin.settings(None, {"variant": variant})
        scores[f"score_in_{variant}"] = fmean(agent_scores(agent, settings, seeds, max_steps)[0])
    return {"test_score": fmean(scores.values()), **scores} if scores else {}


def _load_torch() -> None:
    """Pay for torch's late imports now: extrapolation would multiply them with the epochs."""
    torch.optim.AdamW([torch.zeros(1)]).step()


def _save_sample(agent: Agent, test: Demos, path: Path) -> None:
    frames = test[0].frames_at(np.array([len(test[0]) * 2 // 3]))
    encoder = agent.encoder
    pixels = encoder.decode(encoder.encode(frames)) if encoder.decodes else frames
    np.save(path, np.concatenate([frames, np.rint(pixels).clip(0, 255).astype(np.uint8)]))


def _episodes(needs: dict[str, Path], indices: list[int]) -> Demos:
    pool = load_demos(needs["demos"] / "episodes")
    return Demos(pool.info, [pool[index] for index in indices])


def _with_rollouts(needs: dict[str, Path], indices: list[int]) -> Demos:
    demos = _episodes(needs, indices)
    return demos + load_demos(needs["rollouts"] / "episodes") if "rollouts" in needs else demos


_WORK: dict[str, Callable[[Result, dict[str, Path], Path, Tracker], Result]] = {
    "demos": _demos,
    "rollouts": _rollouts,
    "encoder": _encoder,
    "agent": _agent,
    "cell": _cell,
}
