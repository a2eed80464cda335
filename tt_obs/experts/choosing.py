"""Turning whatever a user passes as an expert into a player."""

import os
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from tt_obs.envs.rollout import Player, action_count
from tt_obs.envs.settings import EnvSettings

SCRIPTED = {
    "BeamRider": "beam_rider",
    "Breakout": "breakout",
    "MsPacman": "ms_pacman",
    "Pong": "pong",
    "Qbert": "qbert",
    "Seaquest": "seaquest",
    "SpaceInvaders": "space_invaders",
}


class FunctionPlayer:
    """A function from a frame to an action."""

    def __init__(self, function: Callable[[np.ndarray], Any]) -> None:
        self.act = function

    def reset(self) -> None:
        """Do nothing."""


class PolicyPlayer:
    """An SB3 model or policy that takes raw frames, recurrent or not."""

    def __init__(self, policy: Any, frame_shape: tuple[int, ...] | None) -> None:
        shape = policy.observation_space.shape
        if frame_shape not in (shape, (*shape[1:], shape[0])):  # SB3 moves channels first
            raise ValueError(
                f"Expected a policy that observes raw frames {frame_shape}, got one for {shape}. "
                "Pass a function that prepares a frame and calls the policy, or a tt-obs agent."
            )
        self._policy, self._state = policy, None

    def reset(self) -> None:
        """Clear any recurrent state."""
        self._state = None

    def act(self, frame: np.ndarray) -> Any:
        """Return the policy's likeliest action."""
        action, self._state = self._policy.predict(frame, self._state, deterministic=True)
        return action


def random_player(choices: int, seed: int) -> Player:
    """Return a player that picks actions uniformly."""
    generator = np.random.default_rng(seed)
    return FunctionPlayer(lambda _: generator.integers(choices))


def scripted_player(settings: EnvSettings) -> Player:
    """Return the built-in player of a game."""
    if settings.game not in SCRIPTED:
        raise ValueError(
            f"Expected a game with a scripted player ({', '.join(SCRIPTED)}), got "
            f"{settings.env_id}. Pass an expert of your own, or import demonstrations."
        )
    if settings.kwargs.get("full_action_space") or settings.kwargs.get("obs_type", "rgb") != "rgb":
        raise ValueError(
            "Expected colour frames and the minimal action set for a scripted player, got "
            f"{dict(settings.kwargs)}. Leave obs_type and full_action_space out."
        )
    module = import_module(f"tt_obs.experts.{SCRIPTED[settings.game]}")
    player: Player = getattr(module, f"{settings.game}Player")()
    return player


def player_and_env(
    expert: Any, settings: EnvSettings, seed: int
) -> tuple[Player, gym.Env[Any, Any]]:
    """Return the player that `expert` names, and an environment for it to play in."""
    if expert == "zoo" or (isinstance(expert, str | os.PathLike) and Path(expert).is_file()):
        from tt_obs.experts.checkpoint import CheckpointPlayer, zoo_checkpoint

        path = zoo_checkpoint(settings.game or settings.env_id) if expert == "zoo" else Path(expert)
        player = CheckpointPlayer(path, settings)
        return player, player.env
    env = settings.make()
    if expert == "scripted":
        return scripted_player(settings), env
    if expert == "random":
        return random_player(action_count(env), seed), env
    if isinstance(expert, Player):
        return expert, env
    if hasattr(expert, "predict"):
        return PolicyPlayer(expert, env.observation_space.shape), env
    if callable(expert):
        return FunctionPlayer(expert), env
    raise ValueError(
        'Expected "scripted", "zoo", "random", the path of an SB3 checkpoint, a function of a '
        f"frame, an agent or an SB3 policy as the expert, got {expert!r}."
    )
