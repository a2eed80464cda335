"""Every public function and command, on a small and a large input."""

import json
import subprocess
import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import gymnasium as gym
import numpy as np

import tt_obs
from experiments.benchmarks import workloads
from experiments.benchmarks.fitting import warm_up
from experiments.benchmarks.measure import Result, timed

GAME = "Qbert"
TRACE = workloads.TRACES / f"{GAME}.json"


def functions(episodes: int) -> Result:
    """Return each function's seconds on the first `episodes` of a trace."""
    import torch
    from stable_baselines3.common.vec_env import DummyVecEnv

    seconds: Result = {}

    def clock(name: str, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        seconds[name], result = timed(lambda: function(*arguments, **options))
        return result

    def run_steps(env: Any) -> None:
        env.reset()
        for _ in range(100 * episodes):
            env.step(np.zeros(2, int))

    warm_up()
    with workloads.scratch() as out:
        clock("record", tt_obs.record, GAME, "random", episodes=episodes, out=out / "random")
        clock("import_trace", tt_obs.import_trace, TRACE, out / "demos", episodes=episodes)
        demos = clock("load_demos", tt_obs.load_demos, out / "demos")
        frames = clock("Episode.frames", lambda: np.concatenate([e.frames for e in demos]))
        encoder = clock("fit_tt", tt_obs.fit_tt, demos)
        clock("fit_tt(latent_size=256)", tt_obs.fit_tt, demos, latent_size=256)
        clock("fit_tt(tiles=(5, 4))", tt_obs.fit_tt, demos, tiles=(5, 4))
        clock(
            "fit_tt(start=...), one more episode",
            tt_obs.fit_tt,
            workloads.demos(GAME)[-1:],
            start=encoder,
        )
        clock("Encoder.save", encoder.save, out / "encoder")
        encoder = clock("load_encoder", tt_obs.load_encoder, out / "encoder")
        latents = clock("Encoder.encode", encoder.encode, frames)
        clock("Encoder.decode, 1,000 frames", encoder.decode, latents[:1000])
        clock("reconstruction_error", tt_obs.reconstruction_error, encoder, demos)
        clock("inspect", tt_obs.inspect, encoder, demos)
        clock("fit_pixels", tt_obs.fit_pixels, demos)
        clock("from_module", tt_obs.from_module, torch.nn.Conv2d(3, 8, 8, 8), demos)
        tt_obs.clone(demos[:1], encoder, "predictor", epochs=1)  # loads torch's parts
        clock(
            "fit_autoencoder, 50 frames for each episode, one pass",
            tt_obs.fit_autoencoder,
            frames[: 50 * episodes],
            256,
            epochs=1,
            settings=[tt_obs.Setting(1e-3, 1e-2)],
        )
        regions = clock("fit_regions", tt_obs.fit_regions, demos)
        agent = clock("clone, on regions", tt_obs.clone, demos, regions)
        clock("clone(recipe='predictor')", tt_obs.clone, demos, encoder, "predictor")
        clock("clone(recipe='cnn', epochs=1)", tt_obs.clone, demos, None, "cnn", epochs=1)
        quick: Any = {"trunk": "small", "schedule": tt_obs.Schedule(5 * episodes, 16)}
        each = ", small trunk, 5 batches of 16 for each episode"
        learned = clock(f"learn_representation{each}", tt_obs.learn_representation, demos, **quick)
        clock(f"clone_end_to_end{each}", tt_obs.clone_end_to_end, demos, learned, **quick)
        clock("saliency, a frame for each episode", tt_obs.saliency, encoder, frames[:episodes])
        clock("embed, 100 steps for each episode", tt_obs.embed, encoder, demos, 100 * episodes)
        clock("export_minari", tt_obs.export_minari, demos, out / "qbert-v0")
        clock("clone(recipe='paper', epochs=5)", tt_obs.clone, demos, encoder, "paper", epochs=5)
        if find_spec("imitation"):
            clock("clone(recipe='imitation')", tt_obs.clone, demos, encoder, "imitation")
            clock("to_trajectories", tt_obs.to_trajectories, demos, encoder)
        clock("Agent.save", agent.save, out / "agent")
        agent = clock("load_agent", tt_obs.load_agent, out / "agent")
        clock("action_accuracy", tt_obs.action_accuracy, agent, demos)
        clock("play, a game for each episode", tt_obs.play, agent, episodes)
        makers: list[Any] = [lambda: gym.make(f"ALE/{GAME}-v5")] * 2
        fronts: Any = (
            (tt_obs.VectorLatentObservation, gym.vector.SyncVectorEnv(makers)),
            (tt_obs.VecLatentObservation, DummyVecEnv(makers)),
        )
        for front, inner in fronts:
            clock(
                f"{front.__name__}, 2 x 100 steps for each episode",
                run_steps,
                front(inner, encoder),
            )
    return {"frames": demos.frame_count, "seconds": seconds}


def commands(episodes: int) -> Result:
    """Return each command's seconds, start-up included."""
    lines = {
        "--help": [],
        "record": [GAME, "--expert", "random", "--episodes", str(episodes), "--out", "random"],
        "import": [str(TRACE), "--episodes", str(episodes), "--out", "demos"],
        "fit": ["demos", "--out", "encoder"],
        "inspect": ["encoder", "demos"],
        "analyse": ["encoder", "demos"],
        "train": ["demos", "--out", "agent"],
        "export": ["demos", "--out", "qbert-v0"],
        "play": ["agent", "--games", str(episodes)],
    }
    with workloads.scratch() as folder:
        return {name: _command([name, *rest], folder) for name, rest in lines.items()}


def main_job() -> Result:
    """Return the seconds and the metrics of `tt-obs run Pong`."""
    with workloads.scratch() as folder:
        seconds = _command(["run", "Pong", "--out", "run"], folder)
        return {"total": seconds, **json.loads((folder / "run/metrics.json").read_text())}


def smoke_study() -> Result:
    """Return the seconds of `tt-obs study` on the smoke config."""
    with workloads.scratch() as folder:
        config = workloads.TRACES.with_name("smoke.toml")
        return {"total": _command(["study", str(config), "--out", "study"], folder)}


def _command(arguments: list[str], folder: Any) -> float:
    line = [sys.executable, "-m", "tt_obs", *arguments]
    return timed(lambda: subprocess.run(line, cwd=folder, check=True, capture_output=True))[0]
