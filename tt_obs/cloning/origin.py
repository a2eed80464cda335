"""What an agent learned from, and so where it may play."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from tt_obs.actions import ActionSpace, space_to_json
from tt_obs.demos.store import Demos, parsed_settings
from tt_obs.envs.settings import EnvSettings
from tt_obs.observations import Layout


@dataclass(frozen=True)
class Origin:
    """What an agent learned from.

    Attributes:
        env: The settings that its demonstrations were played under, if they are known.
        source: Who or what played them.
        demonstrator_score: Their mean score; None where they have no rewards, or where noise or
            single lives would understate it.
        max_steps: The length at which they were cut, if any was.
        action_space: Their actions.
        layout: The entries of their observations, if those were dictionaries.
        action_names: The name of each action number, where no environment gives them.
    """

    env: EnvSettings | None
    source: str
    demonstrator_score: float | None
    max_steps: int | None
    action_space: ActionSpace
    layout: Layout
    action_names: list[str] | None = None

    @classmethod
    def of(cls, demos: Demos) -> "Origin":
        """Describe `demos`."""
        info = demos.info
        cut = not info.one_life and not all(episode.terminated for episode in demos)
        known = info.rewarded and not (info.one_life or info.noise)
        score, length = float(np.mean(demos.scores)), max(map(len, demos))
        played = info.env, info.source, score if known else None, length if cut else None
        return cls(*played, info.action_space, info.layout, info.action_names)

    def to_json(self) -> dict[str, Any]:
        """Return this as JSON values."""
        return asdict(self) | {"action_space": space_to_json(self.action_space)}

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> "Origin":
        """Undo `to_json`."""
        return cls(**entry | parsed_settings(entry))

    def settings(self, env_id: str | None, kwargs: Mapping[str, Any] | None) -> EnvSettings:
        """Return the environment to play in: the named one, or else the agent's own."""
        named = self.env if env_id is None else EnvSettings.of(env_id)
        if named is None:
            raise ValueError(
                "Expected an environment to play in, but the agent's demonstrations named none. "
                "Name one with --env."
            )
        own = self.env.kwargs if self.env and self.env.env_id == named.env_id else {}
        return EnvSettings(named.env_id, {**named.kwargs, **own, **(kwargs or {})})

    def score_under(self, settings: EnvSettings, max_steps: int | None) -> float | None:
        """Return the demonstrator's score, unless it was made in other games than these."""
        own = (self.env or settings).kwargs  # where demonstrations name none, the user's stand
        changed = {name for name, value in settings.kwargs.items() if own.get(name) != value}
        same = changed <= {"render_mode"} and max_steps == self.max_steps
        return self.demonstrator_score if same else None

    def contradictions(self, env: gym.Env[Any, Any]) -> list[str]:
        """Return how `env` differs from what the agent was trained under."""
        found = self.env.contradictions(env) if self.env else []
        theirs, ours = env.action_space, self.action_space
        # Without an environment, the bounds of continuous actions are only those that were seen.
        loose = self.env is None and isinstance(ours, gym.spaces.Box)
        if theirs != ours and not (
            loose and type(theirs) is type(ours) and theirs.shape == ours.shape
        ):
            found.append(f"actions {theirs} instead of {ours}")
        if (layout := Layout.of(env.observation_space)) != self.layout:
            found.append(f"observations {layout} instead of {self.layout}")
        return found
