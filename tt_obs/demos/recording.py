"""Recording an expert."""

import os
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from tt_obs import files
from tt_obs.actions import Action, ActionSpace, checked_space, random_action
from tt_obs.checks import checked_chance, checked_count
from tt_obs.demos.store import DemoInfo, Demos
from tt_obs.demos.writing import DemoWriter, demo_writer
from tt_obs.envs.rollout import Step, start_game, steps
from tt_obs.envs.settings import EnvSettings
from tt_obs.experts.choosing import player_and_env
from tt_obs.observations import Layout, Observation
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
    """Record an expert's games, losslessly, into a folder.

    Args:
        env_id: An Atari game's name, or any registered id whose observations are uint8 frames or
            dictionaries that hold some.
        expert: "scripted", "zoo", "random", the path of an SB3 Atari checkpoint, a function from an
            observation to an action, an object with `reset` and `act` (such as an agent), or an SB3
            model or policy for raw frames.
        episodes: How many to record.
        out: A new or empty folder, or one that the same call began to fill.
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
        max_steps = checked_count("max_steps", max_steps)
    settings = EnvSettings.of(env_id, env_kwargs)
    player, env = player_and_env(expert, settings)
    named = isinstance(expert, str | os.PathLike)
    weights = files.content_digest(expert) if named and Path(expert).is_file() else None
    info = describe_recording(env, settings, expert, one_life=one_life, noise=noise)

    def game(seed: int) -> tuple[Observation, Iterator[Step]]:
        first, disturb = start_game(env, seed, player), _disturbance(noise, env.action_space, seed)
        options: dict[str, Any] = {"max_steps": max_steps, "one_life": one_life}
        return first, steps(env, player, first, disturb=disturb, **options)

    with env, demo_writer(out, info) as writer, progress("Recording", episodes, "episodes") as bar:
        if writer.episodes and not named:  # a name says too little of a function or an object
            stored = writer.episodes[0].actions
            again: Any = [step.action for step in islice(game(seed)[1], len(stored))]
            if not np.array_equal(again, stored):
                writer.refuse("another player's actions")
        for game_seed in range(seed, seed + episodes):
            stamp = files.digest({"seed": game_seed, "max_steps": max_steps, "file": weights}, {})
            if not writer.has(stamp):
                store_game(writer, info.layout, *game(game_seed), seed=game_seed, stamp=stamp)
            bar.update()
    return writer.demos()


def describe_recording(
    env: gym.Env[Any, Any], settings: EnvSettings, expert: Any, **details: Any
) -> DemoInfo:
    """Return what the episodes of `expert` in `env` have in common."""
    named = isinstance(expert, str | os.PathLike)
    source = Path(expert).name if named else getattr(expert, "__name__", type(expert).__name__)
    layout = Layout.of(env.observation_space)
    return DemoInfo(settings, checked_space(env.action_space), source, layout=layout, **details)


def store_game(
    writer: DemoWriter, layout: Layout, first: Observation, game: Iterator[Step], **settings: Any
) -> None:
    """Play `game` out, and add it to `writer` with its `seed` and `stamp`."""
    rows = []
    with writer.new_episode() as frames:
        frames.add(*layout.split(first))
        for step in game:
            frames.add(*layout.split(step.frame))
            rows.append((step.action, step.reward, step.taken))
        actions, rewards, taken = zip(*rows, strict=True)
        writer.add(frames, actions, rewards, taken, terminated=step.terminated, **settings)


def _disturbance(noise: float, space: ActionSpace, seed: int) -> Callable[[Action], Action]:
    generator = np.random.default_rng([seed, 1])
    return lambda action: random_action(space, generator) if generator.random() < noise else action
