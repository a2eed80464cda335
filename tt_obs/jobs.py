"""The main job: record, fit, train, play and report."""

import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tt_obs import files
from tt_obs.checks import checked_chance, checked_count
from tt_obs.cloning.recipes import checked_recipe, clone
from tt_obs.demos.recording import record
from tt_obs.demos.store import Demos, hold_out
from tt_obs.devices import checked_device
from tt_obs.encoders.base import Encoder
from tt_obs.encoders.sources import sample
from tt_obs.encoders.tt_fit import checked_target
from tt_obs.envs.settings import EnvSettings
from tt_obs.evaluation.accuracy import action_accuracy
from tt_obs.evaluation.gameplay import Scores, play
from tt_obs.evaluation.inspection import spread_times
from tt_obs.evaluation.reconstruction import reconstruction_error
from tt_obs.experts.choosing import player_and_env
from tt_obs.fitting import fit_encoder
from tt_obs.reports.figures import frame_grid, png
from tt_obs.reports.run import write_run_report
from tt_obs.resuming import stamped, was_started
from tt_obs.tracking import Tracker

LATENT_SIZE = 256  # for a predictor, whose training time follows it


def run(
    game: str,
    out: files.PathLike,
    *,
    expert: Any = "scripted",
    episodes: int = 4,
    noise: float = 0.1,
    max_steps: int | None = None,
    epsilon: float | None = None,
    latent_size: int | None = None,
    recipe: str = "default",
    epochs: int | None = None,
    games: int = 6,
    seed: int = 0,
    device: str | None = None,
    wandb: bool = False,
) -> Scores:
    """Clone a player from start to finish, and return the clone's scores.

    Leaves `demos`, `agent`, `metrics.json`, `report.html`, `play.mp4`, `reconstructions.png` and
    `log.jsonl` in `out`, which must be new or empty, or hold this same run cut short. The last
    tenth of the episodes is held out. An epsilon or a latent size asks for a single train; without
    either, the recipe fits its own encoder, and a predictor gets 256 entries. The other arguments
    are those of `record`, `fit_tt`, `clone` and `play`.
    """
    config = stamped({name: value for name, value in locals().items() if name != "out"})
    out, settings, kind = Path(out), EnvSettings.of(game), checked_recipe(recipe).encoder
    target = {n: config[n] for n in ("epsilon", "latent_size") if config[n] is not None}
    if target or kind == "tt":
        kind, target = "tt", target or {"latent_size": LATENT_SIZE}
    _check(config, settings)
    if (out / "report.html").exists() or not was_started(out / "log.jsonl", config):
        files.unused(out, folder=True)
    with files.claimed(out), Tracker(out / "log.jsonl", config, wandb=wandb) as tracker:
        shutil.rmtree(out / "agent", ignore_errors=True)  # what a run that was cut short left
        (out / "play.mp4").unlink(missing_ok=True)
        with tracker.phase("record"):
            options: dict[str, Any] = {"episodes": episodes, "seed": seed, "max_steps": max_steps}
            demos = record(game, expert, noise=noise, out=out / "demos", **options)
        training, held_out = hold_out(demos, "a run")
        with tracker.phase("fit"):
            encoder = fit_encoder(kind, training, device=device, tracker=tracker, **target)
        options = {"seed": seed, "epochs": epochs, "device": device, "tracker": tracker}
        agent = clone(training, encoder, recipe, validation=held_out, **options)
        agent.save(out / "agent")
        with tracker.phase("play"):
            scores = play(agent, games, video=out / "play.mp4", expert=expert)
        with tracker.phase("evaluate"):
            results = {
                "score": asdict(scores),
                "accuracy": action_accuracy(agent, held_out),
                "reconstruction": asdict(reconstruction_error(encoder, sample(held_out, 1000))),
                "encoder": {
                    "latent_size": encoder.latent_size,
                    "ranks": getattr(encoder, "ranks", []),
                },
            }
            picture = _save_reconstructions(encoder, held_out, out / "reconstructions.png")
        metrics = {
            "env_id": settings.env_id,
            "demos": {"source": demos.info.source, "steps": sum(map(len, training))},
            "training": agent.training,
            "normalized_score": scores.normalized,
            **results,
            "seconds": tracker.seconds,
        }
        files.write_json(out / "metrics.json", metrics)
        write_run_report(out / "report.html", metrics, tracker.rows, picture, out / "play.mp4")
        tracker.summary(**results)
        tracker.media("reconstructions", picture)
        tracker.media("play", out / "play.mp4")
        tracker.artifact("agent", out / "agent")
    return scores


def _check(config: dict[str, Any], settings: EnvSettings) -> None:
    """Refuse now what would otherwise fail minutes in, with the folder half filled."""
    for name, least in (
        ("episodes", 2),
        ("games", 1),
        ("seed", 0),
        ("epochs", 1),
        ("max_steps", 2),
    ):
        if config[name] is not None:
            checked_count(name, config[name], least=least)
    checked_target(config["epsilon"], config["latent_size"])
    checked_chance("noise", config["noise"])
    checked_device(config["device"])
    player_and_env(config["expert"], settings)[1].close()


def _save_reconstructions(encoder: Encoder, demos: Demos, path: Path) -> Path:
    frames = demos[0].frames_at(spread_times(demos[0], 5))
    rows = {"frame": list(frames), "reconstruction": list(encoder.decode(encoder.encode(frames)))}
    with files.replacing(path) as draft:
        draft.write_bytes(png(frame_grid(rows)))
    return path
