"""Deciding what a source's actions mean."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from ale_py import Action as AtariAction
from gymnasium import spaces

from tt_obs.actions import ActionSpace, checked_space, describe, valid_actions
from tt_obs.envs.settings import EnvSettings

ACTION_SETS = ("minimal", "full")
FULL_SET = tuple(AtariAction.__members__)  # ALE's 18, in the order of their numbers


@dataclass(frozen=True)
class ActionReading:
    """How a source's actions become ours.

    Attributes:
        space: The space that they end up in.
        env: The environment, switched to the full action set where they need it.
        names: The name of each number, where the source has names.
    """

    space: ActionSpace
    env: EnvSettings | None
    names: list[str] | None = None

    def convert(self, actions: np.ndarray, name: str) -> np.ndarray:
        """Return the actions of the episode `name` as members of `space`."""
        numbers = actions
        if _are_names(actions):
            known = {_words(label): number for number, label in enumerate(self.names or [])}
            labels, places = np.unique(actions.astype(str), return_inverse=True)
            numbers = np.array([known.get(_words(label), -1) for label in labels])[places]
        if numbers[0].size == np.prod(self.space.shape or ()):
            numbers = numbers.reshape(-1, *self.space.shape or ())
        for step in np.flatnonzero(~valid_actions(self.space, numbers)):
            wanted = f"one of {', '.join(self.names)}" if self.names else describe(self.space)
            raise ValueError(
                f"Expected {wanted} at step {step} of {name}, got "
                f"{np.squeeze(actions[step]).tolist()!r}. Check it, --env and --action-set."
            )
        return numbers


def read_actions(
    episodes: list[np.ndarray],
    env: EnvSettings | None,
    declared: ActionSpace | None,
    action_set: str | None,
) -> ActionReading:
    """Settle the meaning of the actions of all `episodes`, or say what is needed for that."""
    if len({(_are_names(actions), actions[0].size) for actions in episodes}) > 1:
        raise ValueError(
            "Expected the same kind of action in every episode, got names in some or vectors of "
            "another length. Import each kind apart."
        )
    used = np.concatenate([actions.reshape(len(actions), -1) for actions in episodes])
    names = sorted({str(name) for name in used.astype(str).flat}) if _are_names(used) else None
    if env is None:
        if names is None:
            return ActionReading(checked_space(declared or _likely_space(used)), None)
        names = sorted({_words(name): name.upper() for name in names}.values())
        return ActionReading(checked_space(spaces.Discrete(len(names))), None, names)
    space, meanings, is_atari = _ask(env)
    if is_atari:
        minimal = _ask(_with_set(env, "minimal"))[1]
        if action_set is None and declared is not None:
            action_set = "full" if declared == spaces.Discrete(len(FULL_SET)) else "minimal"
        env = _with_set(env, action_set or _likely_set(used, names, minimal, env))
        space, meanings, _ = _ask(env)
    if names is not None and not meanings:
        raise ValueError(
            f"Expected action numbers, since {env.env_id} does not name its actions, got "
            f"{names[0]!r}. Write numbers, or leave --env out."
        )
    if declared not in (None, space):
        raise ValueError(f"Expected {env.env_id}'s actions, {space}, got {declared}. Check --env.")
    return ActionReading(checked_space(space), env, meanings if names else None)


def _ask(settings: EnvSettings) -> tuple[ActionSpace, list[str], bool]:
    with settings.make() as env:
        core: Any = env.unwrapped
        meanings = list(getattr(core, "get_action_meanings", list)())
    return env.action_space, meanings, hasattr(core, "ale")


def _with_set(env: EnvSettings, action_set: str) -> EnvSettings:
    return replace(env, kwargs={**env.kwargs, "full_action_space": action_set == "full"})


def _likely_set(used: np.ndarray, names: list[str] | None, minimal: list[str], env: Any) -> str:
    if names is not None:
        return "minimal" if {*map(_words, names)} <= {*map(_words, minimal)} else "full"
    numbers = np.unique(used)
    if not np.isin(numbers, range(len(minimal))).all():
        return "full"
    as_minimal, as_full = ([actions[int(n)] for n in numbers] for actions in (minimal, FULL_SET))
    if as_minimal != as_full and set(as_full) <= set(minimal):
        raise ValueError(
            f"Expected action numbers with one meaning in {env.env_id}, got "
            f"{[int(n) for n in numbers]}: {', '.join(as_minimal)} in its minimal set, and "
            f"{', '.join(as_full)} in the full one. Pass --action-set minimal or --action-set full."
        )
    return "minimal"


def _likely_space(used: np.ndarray) -> ActionSpace:
    """Return the smallest space that holds `used`, (N, axes). Whole numbers from 0 are choices."""
    used = np.nan_to_num(used.astype(np.float64), posinf=0, neginf=0)  # refused later, by step
    if np.any(used < 0) or np.any(used % 1):
        return spaces.Box(used.min(0).astype(np.float32), used.max(0).astype(np.float32))
    sizes = np.clip(used.max(0) + 1, 2, 2**31).astype(int)
    if len(sizes) == 1:
        return spaces.Discrete(sizes[0])
    return spaces.MultiBinary(len(sizes)) if max(sizes) == 2 else spaces.MultiDiscrete(sizes)


def _are_names(actions: np.ndarray) -> bool:
    return actions.dtype.kind in "US"


def _words(name: str) -> frozenset[str]:
    """Return what a name says, whatever its case, separators and order of buttons."""
    plain = re.sub(r"^PLAYER_A_|[\s_+|&,;/-]", "", name.upper())
    if re.fullmatch("(UP|DOWN|LEFT|RIGHT|FIRE)+", plain):
        return frozenset(re.findall("UP|DOWN|LEFT|RIGHT|FIRE", plain))
    return frozenset([plain or name])
