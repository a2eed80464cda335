"""Playing one game: the loop that recording and scoring share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import gymnasium as gym
import numpy as np

from tt_obs.actions import Action, checked_action, checked_space
from tt_obs.observations import Observation

MOST_NOOPS = 30


@runtime_checkable
class Player(Protocol):
    """Anything that plays from raw frames."""

    def reset(self) -> None:
        """Start a game."""

    def act(self, frame: Any) -> Action:
        """Choose an action."""


@dataclass(frozen=True, slots=True)
class Step:
    """The player's action, the one that the game was given, and what followed."""

    action: Action
    taken: Action
    reward: float
    frame: Observation
    terminated: bool


def start_game(env: gym.Env[Any, Any], seed: int, *players: Any) -> Observation:
    """Reset, seed those of `players` that have a `seed` method, and return the first frame.

    Atari then idles for 0 to 30 steps: without sticky actions its seed alone changes nothing.
    """
    for player in players:
        if callable(getattr(player, "seed", None)):
            player.seed(seed)
    frame, _ = env.reset(seed=seed)
    if hasattr(env.unwrapped, "ale"):
        for _ in range(np.random.default_rng(seed).integers(MOST_NOOPS + 1)):
            frame, _, terminated, truncated, _ = env.step(0)
            if terminated or truncated:
                frame, _ = env.reset()
    return frame  # type: ignore[no-any-return]


def steps(
    env: gym.Env[Any, Any],
    player: Player,
    frame: Observation,
    *,
    max_steps: int | None = None,
    one_life: bool = False,
    disturb: Callable[[Action], Action] = lambda action: action,
) -> Iterator[Step]:
    """Let `player` play on from `frame` until the game, the first life or `max_steps` ends.

    The game is given `disturb(action)`.
    """
    player.reset()
    space, count = checked_space(env.action_space), 0
    lives = env.unwrapped.ale.lives() if hasattr(env.unwrapped, "ale") else 0
    while count != max_steps:
        action = checked_action(space, player.act(frame))
        frame, reward, terminated, truncated, info = env.step(taken := disturb(action))
        if one_life:
            terminated, lives = terminated or info.get("lives", 0) < lives, info.get("lives", 0)
        yield Step(action, taken, float(reward), frame, bool(terminated))
        if terminated or truncated:
            return
        count += 1
