"""Recording an expert."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tt_obs import files
from tt_obs.checks import checked_chance, checked_count
from tt_obs.demos.episode import EpisodeWriter
from tt_obs.demos.store import DemoInfo, Demos, DemoWriter, load_demos
from tt_obs.envs.rollout import action_count, start_game, steps
from tt_obs.envs.settings import EnvSettings
from tt_obs.experts.choosing import player_and_env
from tt_obs.progress import progress


def record(
    env_id: str,
    expert: Any = "scripted",
    *,
    episodes: int = 5,
    out: files.PathLike,
    seed: int = 0,
    one_life: bool = False,
    noise: float = 0.0,
    max_steps: int | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
) -> Demos:
    """Record an expert's games, losslessly, into a new folder.

    Args:
        env_id: An Atari game's name, or any registered id with uint8 frames and discrete actions.
        expert: "scripted", "zoo", "random", the path of an SB3 Atari checkpoint, a function from a
            frame to an action, an object with `reset` and `act` (such as an agent), or an SB3 model
            or policy for raw frames.
        episodes: How many to record.
        out: The folder; it must be new or empty.
        seed: Episode i is played with seed `seed + i`.
        one_life: End each episode at the first lost life, as the paper does.
        noise: The chance of taking a random action while storing the expert's. The recording then
            shows how to recover from mistakes, and 0.1 makes clones much steadier.
        max_steps: Cut episodes at this length.
        env_kwargs: Passed to `gymnasium.make`, and stored.
    """
    checked_count("episodes", episodes)
    seed = checked_count("seed", seed, least=0)
    noise = checked_chance("noise", noise)
    if max_steps is not None:
        checked_count("max_steps", max_steps)
    settings = EnvSettings.of(env_id, env_kwargs)
    player, env = player_and_env(expert, settings, seed)
    named = isinstance(expert, str | os.PathLike)
    source = Path(expert).name if named else getattr(expert, "__name__", type(expert).__name__)
    with env, progress("Recording", episodes, "episodes") as bar:
        writer = DemoWriter(out, DemoInfo(settings, action_count(env), source, one_life, noise))
        for game_seed in range(seed, seed + episodes):
            frame = start_game(env, game_seed)
            episode = EpisodeWriter(frame)
            disturb = _disturbance(noise, action_count(env), game_seed)
            for step in steps(
                env, player, frame, max_steps=max_steps, one_life=one_life, disturb=disturb
            ):
                episode.add(step.action, step.reward, step.frame, step.taken)
            writer.add(episode, terminated=step.terminated, seed=game_seed)
            bar.update()
    return load_demos(out)


def _disturbance(noise: float, choices: int, seed: int) -> Callable[[int], int]:
    generator = np.random.default_rng([seed, 1])
    return lambda action: int(generator.integers(choices)) if generator.random() < noise else action
