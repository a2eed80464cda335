"""Turning whatever a user passes as an expert into a player."""

import os
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from tt_obs.actions import Action, ActionSpace, checked_space, random_action
from tt_obs.envs.rollout import Player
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


class RamPlayer:
    """A function from an Atari game's 128 bytes of memory to an action; `on_ram` makes one."""

    def __init__(self, function: Callable[[np.ndarray], Any]) -> None:
        self._function, self.__name__ = function, getattr(function, "__name__", "on_ram")

    def check_env(self, env: gym.Env[Any, Any]) -> None:
        """Take the emulator to read."""
        self._ale: Any = getattr(env.unwrapped, "ale", None)
        if self._ale is None:
            raise ValueError(f"Expected an Atari game for an expert on RAM, got {env.unwrapped}.")

    def reset(self) -> None:
        """Do nothing."""

    def act(self, frame: np.ndarray) -> Any:
        """Return the function's action."""
        return self._function(self._ale.getRAM())


def on_ram(function: Callable[[np.ndarray], Any]) -> RamPlayer:
    """Make an expert of a function of an Atari game's RAM. Frames are still what is stored."""
    return RamPlayer(function)


class PolicyPlayer:
    """An SB3 model or policy that takes raw frames, recurrent or not."""

    def __init__(self, policy: Any, frame_shape: tuple[int, ...] | None) -> None:
        shape = policy.observation_space.shape
        # SB3 moves channels first. Dictionaries have no shape.
        if frame_shape != shape and not (shape and frame_shape == (*shape[1:], shape[0])):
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


class RandomPlayer:
    """Picks actions uniformly."""

    def __init__(self, space: ActionSpace) -> None:
        self._space = checked_space(space)
        self.seed(0)

    def seed(self, seed: int) -> None:
        """Decide the actions from here on."""
        self._generator = np.random.default_rng(seed)

    def reset(self) -> None:
        """Do nothing."""

    def act(self, frame: Any) -> Action:
        """Return a random action."""
        return random_action(self._space, self._generator)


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


def player_and_env(expert: Any, settings: EnvSettings) -> tuple[Player, gym.Env[Any, Any]]:
    """Return the player that `expert` names, and an environment for it to play in."""
    if expert == "zoo" or (isinstance(expert, str | os.PathLike) and Path(expert).is_file()):
        from tt_obs.experts.checkpoint import CheckpointPlayer, zoo_checkpoint

        path = zoo_checkpoint(settings.game or settings.env_id) if expert == "zoo" else Path(expert)
        player = CheckpointPlayer(path, settings)
        return player, player.env
    env = settings.make()
    if expert == "scripted":
        own = getattr(env.unwrapped, "scripted_player", None)  # an environment may bring one
        return own() if own else scripted_player(settings), env
    if expert == "random":
        return RandomPlayer(env.action_space), env
    if isinstance(expert, Player):
        if hasattr(expert, "check_env"):  # an agent knows what it was trained under
            expert.check_env(env)
        return expert, env
    if hasattr(expert, "predict"):
        return PolicyPlayer(expert, env.observation_space.shape), env
    if callable(expert):
        return FunctionPlayer(expert), env
    raise ValueError(
        'Expected "scripted", "zoo", "random", the path of an SB3 checkpoint, a function of a '
        f"frame, an agent or an SB3 policy as the expert, got {expert!r}."
    )
