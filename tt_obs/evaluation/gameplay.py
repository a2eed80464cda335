"""Scoring by play."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from threadpoolctl import threadpool_limits

from tt_obs.checks import checked_count
from tt_obs.cloning.agent import Agent, load_agent
from tt_obs.envs.rollout import Player, Step, start_game, steps
from tt_obs.envs.settings import EnvSettings
from tt_obs.evaluation.drift import Drift, DriftMeter
from tt_obs.evaluation.statistics import normalized_score, standard_error
from tt_obs.experts.choosing import player_and_env
from tt_obs.files import PathLike
from tt_obs.progress import progress

FRESH_SEED = 1_000_000  # far from the seeds that `record` counts up from


@dataclass(frozen=True)
class Scores:
    """Unclipped scores of whole games.

    Attributes:
        games: Each game's score.
        mean: Their mean.
        standard_error: Its standard error; None for one game.
        random: The mean score of uniform random play on the same seeds.
        demonstrator: The demonstrator's mean score, where it is known.
        normalized: (mean - random) / (demonstrator - random), where the latter is positive.
        max_steps: The length at which games were cut, if any.
        drift: How far play left the frames that the encoder knows, where that can be told.
    """

    games: list[float]
    mean: float
    standard_error: float | None
    random: float
    demonstrator: float | None
    normalized: float | None
    max_steps: int | None
    drift: Drift | None = None

    def __str__(self) -> str:
        error = "" if self.standard_error is None else f" +/- {self.standard_error:.1f}"
        cut = f" cut at {self.max_steps:,} steps" if self.max_steps else ""
        text = f"Score {self.mean:.1f}{error} over {len(self.games)} games{cut}"
        text += f" (random {self.random:.1f}"
        text += ")" if self.demonstrator is None else f", demonstrator {self.demonstrator:.1f})"
        return text if self.normalized is None else f"{text}; normalised {self.normalized:.2f}"


def play(
    agent: Agent | PathLike,
    games: int = 10,
    *,
    seed: int = FRESH_SEED,
    max_steps: int | None = None,
    video: PathLike | None = None,
    expert: Any = None,
    env_id: str | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
) -> Scores:
    """Score an agent under the settings that its demonstrations were played under.

    Args:
        agent: An agent, or its folder.
        games: How many to play.
        seed: Game i is played with seed `seed + i`.
        max_steps: Cut games at this length. By default they are cut only where the demonstrations
            were, so that the scores compare.
        video: Write the first game to this new MP4 file.
        expert: The demonstrator, as `record` takes it. Where the demonstrations do not show its
            score (noise, single lives, other settings), it plays the same seeds. A scripted one is
            found by itself.
        env_id: The environment, for an agent whose demonstrations named none, or to import its
            module ("module:Name-v0"). One that contradicts the agent's settings is refused.
        env_kwargs: Further arguments of the environment, under the same rule.
    """
    agent = agent if isinstance(agent, Agent) else load_agent(agent)
    seed, origin = checked_count("seed", seed, least=0), agent.origin
    seeds = range(seed, seed + checked_count("games", games))
    limit = origin.max_steps if max_steps is None else checked_count("max_steps", max_steps)
    settings = origin.settings(env_id, env_kwargs)
    scores, drift = agent_scores(agent, settings, seeds, limit, video)
    demonstrator = origin.score_under(settings, limit)
    if demonstrator is None and (expert is not None or origin.source == "scripted"):
        demonstrator = expert_score(
            "scripted" if expert is None else expert, settings, seeds, limit
        )
    mean, random = float(np.mean(scores)), expert_score("random", settings, seeds, limit)
    normalized = normalized_score(mean, random, demonstrator)
    error = standard_error(scores)
    return Scores(scores, mean, error, random, demonstrator, normalized, limit, drift)


def agent_scores(
    agent: Agent,
    settings: EnvSettings,
    seeds: range,
    max_steps: int | None,
    video: PathLike | None = None,
) -> tuple[list[float], Drift | None]:
    """Return the score of each game, and the drift over all. `video` gets the first game."""
    known, scores = agent.training.get("known_error"), []
    meter = None if known is None else DriftMeter(agent.encoder, known)
    # One frame is too little work to share, and threads that wait for it slow everything else.
    with (
        threadpool_limits(1),
        settings.make() as env,
        progress("Playing", len(seeds), "games") as bar,
    ):
        agent.check_env(env)
        for seed in seeds:
            with ExitStack() as stack:
                film: Callable[[np.ndarray], None] | None = None
                if video and seed == seeds[0]:
                    from tt_obs.evaluation.video import video_writer

                    film = stack.enter_context(video_writer(video))
                scores.append(0.0)
                for time, step in enumerate(_game(env, agent, seed, max_steps)):
                    scores[-1] += step.reward
                    frame, _ = agent.origin.layout.split(step.frame)
                    if film:
                        film(frame)
                    if meter:
                        meter.see(time, frame)
            bar.update()
    return scores, meter.result() if meter else None


def expert_score(expert: Any, settings: EnvSettings, seeds: range, max_steps: int | None) -> float:
    """Return the mean score of an expert, as `record` takes it."""
    player, env = player_and_env(expert, settings)
    total = 0.0
    with env, progress("Playing for comparison", len(seeds), "games") as bar:
        for seed in seeds:
            total += sum(step.reward for step in _game(env, player, seed, max_steps))
            bar.update()
    return total / len(seeds)


def _game(
    env: gym.Env[Any, Any], player: Player, seed: int, max_steps: int | None
) -> Iterator[Step]:
    return steps(env, player, start_game(env, seed, player), max_steps=max_steps)
