"""The four kinds of action space: checking, storing and choosing actions."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

ActionSpace = spaces.Space[Any]
Action = int | np.ndarray
MOST_OUTPUTS = 65_536


def checked_space(space: ActionSpace) -> ActionSpace:
    """Return `space` if SB3 policies, and so agents, can act in it."""
    numbered = isinstance(space, spaces.Discrete | spaces.MultiDiscrete) and not np.any(space.start)
    continuous = isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating)
    flat = len(space.shape or ()) <= 1
    if not (continuous or ((numbered or isinstance(space, spaces.MultiBinary)) and flat)):
        raise ValueError(
            "Expected a Box of floats, or flat discrete, multi-discrete or multi-binary actions "
            f"numbered from 0, got {space}. Wrap the environment so."
        )
    _check_outputs(output_count(space))
    return space


def output_count(space: ActionSpace) -> int:
    """Return the width of a policy's last layer: a logit for each choice, or a value an axis."""
    return sum(choices(space)) or math.prod(space.shape or ())


def choices(space: ActionSpace) -> list[int]:
    """Return the size of each choice among several; none for buttons and continuous actions."""
    if isinstance(space, spaces.Discrete):
        return [int(space.n)]
    return space.nvec.tolist() if isinstance(space, spaces.MultiDiscrete) else []


def valid_actions(space: ActionSpace, actions: np.ndarray) -> np.ndarray:
    """Say of each of `actions`, (N, *space.shape), whether `space` holds it."""
    if actions.shape[1:] != space.shape or actions.dtype.kind not in "biuf":
        return np.zeros(len(actions), bool)
    if isinstance(space, spaces.Box):  # environments clip, so the bounds are no limit on a player
        valid = np.isfinite(actions)
    else:
        ends = np.reshape(choices(space), space.shape or ()) if choices(space) else 2
        valid = (actions >= 0) & (actions < ends) & (actions == np.floor(actions))
    return np.asarray(valid.all(tuple(range(1, actions.ndim))))


def checked_action(space: ActionSpace, action: Any) -> Action:
    """Return a player's action in the form that the environment takes."""
    array, shape = np.asarray(action), space.shape or ()
    if isinstance(space, spaces.Discrete):  # runs at every step, so it is kept short
        if array.size == 1 and array.dtype.kind in "iu" and 0 <= array.item() < space.n:
            return int(array.item())
    elif array.size == math.prod(shape) and valid_actions(space, array.reshape(1, *shape))[0]:
        return array.reshape(shape).astype(space.dtype)
    raise ValueError(
        f"Expected the player to return {describe(space)}, got {action!r}. "
        "Check that it was made for this game and action set."
    )


def describe(space: ActionSpace) -> str:
    """Name what one action is, for messages."""
    if isinstance(space, spaces.Discrete):
        return f"one action from 0 to {space.n - 1}"
    return f"an action of {space}"


def decide(space: ActionSpace, outputs: np.ndarray) -> Action:
    """Return the likeliest action, given a policy's outputs for one observation."""
    if isinstance(space, spaces.Discrete):
        return int(outputs.argmax())
    if isinstance(space, spaces.Box):
        return np.asarray(outputs.reshape(space.shape).clip(space.low, space.high), space.dtype)
    if isinstance(space, spaces.MultiBinary):
        return (outputs > 0).astype(space.dtype)
    parts = np.split(outputs, np.cumsum(choices(space))[:-1])
    return np.array([part.argmax() for part in parts], space.dtype)


def random_action(space: ActionSpace, generator: np.random.Generator) -> Action:
    """Draw an action uniformly; along an unbounded axis, from -1 to 1."""
    if isinstance(space, spaces.Discrete):
        return int(generator.integers(space.n))
    if isinstance(space, spaces.Box):
        low = np.where(space.bounded_below, space.low, np.minimum(space.high, 1) - 2)
        high = np.where(space.bounded_above, space.high, np.maximum(low, -1) + 2)
        return np.asarray(generator.uniform(low, high), space.dtype)
    return np.asarray(generator.integers(choices(space) or 2, size=space.shape), space.dtype)


def space_to_json(space: ActionSpace) -> dict[str, Any]:
    """Return `space` as JSON values, in Minari's layout."""
    entry: dict[str, Any] = {"type": type(space).__name__}
    if isinstance(space, spaces.Box):
        bounds = {"low": space.low.tolist(), "high": space.high.tolist()}
        return entry | bounds | {"dtype": str(space.dtype)}
    if isinstance(space, spaces.MultiDiscrete):
        return entry | {"nvec": choices(space)}
    return entry | {"n": output_count(space)}


def space_from_json(entry: Mapping[str, Any]) -> ActionSpace:
    """Rebuild a space that `space_to_json` or Minari wrote."""
    space: ActionSpace
    if np.any(entry.get("start", 0)):
        raise ValueError(f"Expected actions numbered from 0, got them from {entry['start']}.")
    if entry["type"] == "Box":
        low, high = (np.array(entry[end], entry["dtype"]) for end in ("low", "high"))
        space = spaces.Box(low, high, dtype=low.dtype.type)
    elif entry["type"] == "MultiDiscrete":
        space = spaces.MultiDiscrete([_check_outputs(size) for size in entry["nvec"]])
    elif entry["type"] in ("Discrete", "MultiBinary"):
        space = getattr(spaces, entry["type"])(_check_outputs(np.asarray(entry["n"]).item()))
    else:
        raise ValueError(f"Expected actions that are numbers, got a {entry['type']} space.")
    return checked_space(space)


def _check_outputs(count: int) -> int:
    if not (isinstance(count, int) and 1 <= count <= MOST_OUTPUTS):
        raise ValueError(
            f"Expected 1 to {MOST_OUTPUTS:,} actions or axes, got {count}. Number them from 0."
        )
    return count
