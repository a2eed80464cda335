"""The settings that a game is played under."""

import difflib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym

# Stored with each Atari recording, so that a change in ALE's defaults cannot change a replay.
ATARI_SETTINGS = ("frameskip", "repeat_action_probability", "full_action_space")


@dataclass(frozen=True)
class EnvSettings:
    """A registered environment and its keyword arguments."""

    env_id: str
    kwargs: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, kwargs: Mapping[str, Any] | None = None) -> "EnvSettings":
        """Resolve a name that the user typed: "Pong", "ALE/Pong-v5" or "module:Other-v0"."""
        if not isinstance(name, str):
            raise TypeError(
                f'Expected an environment id such as "ALE/Pong-v5", got {type(name).__name__}. '
                "Register your environment with gymnasium.register, and pass its id."
            )
        module, _, env_id = name.rpartition(":")
        if module:
            __import__(module)
        env_id = env_id if env_id in gym.registry else _atari_id(env_id)
        defaults = gym.spec(env_id).kwargs
        stated = {k: defaults[k] for k in ATARI_SETTINGS if k in defaults} | dict(kwargs or {})
        return cls(env_id, json.loads(json.dumps(stated)))

    @classmethod
    def named_by_file(
        cls, name: str, kwargs: Mapping[str, Any] | None = None
    ) -> "EnvSettings | None":
        """Resolve a name from a file, if it is known here. Only a user may name a module."""
        try:
            return cls.of(name.rpartition(":")[2], kwargs)
        except ValueError:
            return None

    @property
    def game(self) -> str | None:
        """The Atari game's name, or None for any other environment."""
        namespace, name, _ = gym.envs.registration.parse_env_id(self.env_id)
        return name if namespace == "ALE" else None

    def contradictions(self, env: gym.Env[Any, Any]) -> list[str]:
        """Return how `env` differs from these settings, as far as its spec tells."""
        if (spec := env.unwrapped.spec) is None:
            return []
        wanted, found = dict(self.kwargs), dict(spec.kwargs)
        if self.game and hasattr(env.unwrapped, "ale"):  # one game has several ids
            wanted["game"] = gym.spec(self.env_id).kwargs["game"]
            found.setdefault("frameskip", 4)
        elif spec.id != self.env_id:
            return [f"{spec.id} instead of {self.env_id}"]
        found = json.loads(json.dumps(found, default=str))
        return [
            f"{name}={found[name]} instead of {value}"
            for name, value in wanted.items()
            if name != "render_mode" and found.get(name, value) != value
        ]

    def make(self, **overrides: Any) -> gym.Env[Any, Any]:
        """Build the environment.

        Settings may come from a file, so only ids that are already registered are built: an id
        of the form "module:Name" would make Gymnasium import that module.
        """
        if self.env_id not in gym.registry:
            raise ValueError(
                f"Expected a registered environment, got {self.env_id!r}. "
                "Import the package that registers it first."
            )
        kwargs: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in self.kwargs.items()
        }
        try:
            return gym.make(self.env_id, **kwargs | overrides)
        except (TypeError, gym.error.Error) as error:
            raise ValueError(f"Expected settings that {self.env_id} takes: {error}") from error


def _atari_id(name: str) -> str:
    ids = {s.name.lower(): i for i, s in gym.registry.items() if s.namespace == "ALE"}
    key = name.lower().removeprefix("ale/").removesuffix("-v5")
    key = "".join(filter(str.isalnum, key))
    if key in ids:
        return ids[key]
    close = [gym.spec(ids[match]).name for match in difflib.get_close_matches(key, ids, n=1)]
    hint = f"Did you mean {close[0]}?" if close else "Try Pong, or a full id such as ALE/Pong-v5."
    raise ValueError(f"Expected an Atari game or a registered environment, got {name!r}. {hint}")
