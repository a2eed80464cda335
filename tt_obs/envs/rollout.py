"""Playing one game: the loop that recording and scoring share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import gymnasium as gym
import numpy as np

MOST_NOOPS = 30


@runtime_checkable
class Player(Protocol):
    """Anything that plays from raw frames."""

    def reset(self) -> None:
        """Start a game."""

    def act(self, frame: np.ndarray) -> int:
        """Choose an action."""


@dataclass(frozen=True, slots=True)
class Step:
    """The player's action, the one that the game was given, and what followed."""

    action: int
    taken: int
    reward: float
    frame: np.ndarray
    terminated: bool


def start_game(env: gym.Env[Any, Any], seed: int) -> np.ndarray:
    """Reset, and return the first frame.

    Atari then idles for 0 to 30 steps: without sticky actions its seed alone changes nothing.
    """
    frame, _ = env.reset(seed=seed)
    if hasattr(env.unwrapped, "ale"):
        for _ in range(np.random.default_rng(seed).integers(MOST_NOOPS + 1)):
            frame, _, terminated, truncated, _ = env.step(0)
            if terminated or truncated:
                frame, _ = env.reset()
    return np.asarray(frame)


def steps(
    env: gym.Env[Any, Any],
    player: Player,
    frame: np.ndarray,
    *,
    max_steps: int | None = None,
    one_life: bool = False,
    disturb: Callable[[int], int] = int,
) -> Iterator[Step]:
    """Let `player` play on from `frame` until the game, the first life or `max_steps` ends.

    The game is given `disturb(action)`.
    """
    player.reset()
    choices, count = action_count(env), 0
    lives = env.unwrapped.ale.lives() if hasattr(env.unwrapped, "ale") else 0
    while count != max_steps:
        action = _checked_action(player.act(frame), choices)
        frame, reward, terminated, truncated, info = env.step(taken := disturb(action))
        if one_life:
            terminated, lives = terminated or info.get("lives", 0) < lives, info.get("lives", 0)
        yield Step(action, taken, float(reward), frame, bool(terminated))
        if terminated or truncated:
            return
        count += 1


def action_count(env: gym.Env[Any, Any]) -> int:
    """Return the number of actions of an environment with discrete ones."""
    space = env.action_space
    if not isinstance(space, gym.spaces.Discrete) or space.start:
        raise ValueError(
            f"Expected discrete actions numbered from 0, got {space}. Wrap the environment so."
        )
    return int(space.n)


def _checked_action(action: Any, choices: int) -> int:
    array = np.asarray(action)
    if array.size != 1 or array.dtype.kind not in "iu" or not 0 <= array.item() < choices:
        raise ValueError(
            f"Expected the player to return one action from 0 to {choices - 1}, got {action!r}. "
            "Check that it was made for this game and action set."
        )
    return int(array.item())
