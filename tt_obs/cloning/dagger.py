"""DAgger (Ross et al., 2011): the learner plays, and the expert says what it should have done."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from tt_obs import files
from tt_obs.actions import Action
from tt_obs.checks import checked_count, require
from tt_obs.cloning.agent import Agent
from tt_obs.cloning.bridge import train_with_bc
from tt_obs.cloning.recipes import RECIPES, clone
from tt_obs.demos.recording import describe_recording, store_game
from tt_obs.demos.writing import DemoWriter, demo_writer
from tt_obs.encoders.tt_fit import fit_regions
from tt_obs.envs.rollout import Player, start_game, steps
from tt_obs.envs.settings import EnvSettings
from tt_obs.experts.choosing import player_and_env
from tt_obs.observations import Layout
from tt_obs.tracking import Tracker, phase

BETA_DECAY = 0.3  # the expert's share of the actions, from round to round
# The expert's corrections cure what hiding parts of the screen is for, and hiding costs precision.
RECIPE = replace(
    RECIPES["default"], name="dagger", trainer=train_with_bc, batch_size=128, augments=False
)


class _Pair:
    """The expert's action is stored, and by chance the learner's is taken in its place."""

    def __init__(self, expert: Player, learner: Agent | None, beta: float) -> None:
        self._expert, self._learner, self._beta = expert, learner, beta
        self._own: Action | None = None

    def seed(self, seed: int) -> None:
        self._generator = np.random.default_rng([seed, 3])

    def reset(self) -> None:
        for player in filter(None, (self._expert, self._learner)):
            player.reset()

    def act(self, frame: Any) -> Action:
        self._own = self._learner.act(frame) if self._learner else None
        return self._expert.act(frame)

    def taken(self, action: Action) -> Action:
        return action if self._own is None or self._generator.random() < self._beta else self._own


def dagger(
    env_id: str,
    expert: Any = "scripted",
    *,
    out: files.PathLike,
    rounds: int = 8,
    steps_per_round: int = 12_000,
    refit: bool = True,
    effort: float = 600,
    seed: int = 0,
    env_kwargs: Mapping[str, Any] | None = None,
    device: str | None = None,
    tracker: Tracker | None = None,
) -> Agent:
    """Train an agent by DAgger, with imitation's beta schedule and its BC trainer.

    Frames go straight to disk. imitation's own `DAggerTrainer` gives expert and learner the same
    observations and holds them all in memory, so the rounds are run here.

    Args:
        env_id: As for `record`.
        expert: As for `record`; `on_ram` makes one that reads an Atari game's memory.
        out: A new or empty folder for the labelled episodes, which `load_demos` opens.
        rounds: The expert alone plays the first; in each later one, the learner acts more.
        steps_per_round: Steps to label in a round; its last game is cut there.
        refit: Fit the encoder further to each round's frames, and widen the policy to match.
        effort: How long each round trains; see `Recipe`. The last trains three times as long.
        seed: The first game's seed, and that of training.
        env_kwargs: As for `record`.
        device: A torch device to train on.
        tracker: Receives each round's figures, and the seconds of each phase.
    """
    schedule = require("imitation.algorithms.dagger", "imitation").ExponentialBetaSchedule
    checked_count("rounds", rounds)
    checked_count("steps_per_round", steps_per_round, least=2)
    seeds, out = count(checked_count("seed", seed, least=0)), files.unused(out, folder=True)
    settings, agent = EnvSettings.of(env_id, env_kwargs), None
    teacher, env = player_and_env(expert, settings)
    # The learner's mistakes are noise to the expert, so these games understate its score.
    info = describe_recording(env, settings, expert, noise=1 - BETA_DECAY)
    with env, demo_writer(Path(out), info) as writer:
        for number in range(rounds):
            before, pair = len(writer.episodes), _Pair(teacher, agent, schedule(BETA_DECAY)(number))
            with phase(tracker, "record"):
                left = steps_per_round
                while left > 0:
                    left -= _label_game(writer, env, info.layout, pair, next(seeds), left)
            demos = writer.demos()
            with phase(tracker, "fit"):
                if agent is None:
                    encoder = fit_regions(demos)
                elif refit:
                    encoder = fit_regions(demos[before:], start=encoder)
            recipe = replace(RECIPE, effort=effort * (3 if number == rounds - 1 else 1))
            start = agent.widened(encoder) if agent and refit else agent
            options: dict[str, Any] = {"seed": seed + number, "device": device, "tracker": tracker}
            agent = clone(demos, encoder, recipe, start=start, **options)
            if tracker:
                rate = 1000 * sum(demos[before:].scores) / steps_per_round
                tracker.log("dagger", number, reward_per_1000=rate, latent_size=encoder.latent_size)
    assert agent is not None
    agent.origin = replace(agent.origin, max_steps=None)  # only the rounds' budget cut its games
    return agent


def _label_game(
    writer: DemoWriter, env: gym.Env[Any, Any], layout: Layout, pair: _Pair, seed: int, most: int
) -> int:
    first = start_game(env, seed, pair)
    game = steps(env, pair, first, max_steps=most, disturb=pair.taken)
    store_game(writer, layout, first, game, seed=seed)
    return len(writer.episodes[-1])
