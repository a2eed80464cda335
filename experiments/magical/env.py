"""An adapter from the unmaintained `magical-il`, on the old Gym, to Gymnasium."""

import collections
import collections.abc
import contextlib
import io
import sys
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from PIL import Image

from experiments.magical.player import MagicalPlayer
from tt_obs.checks import checked_choice, checked_count

INSTALL = "pip install --no-deps -r experiments/magical/requirements.txt"


class MagicalEnv(gym.Env[np.ndarray, Any]):
    """A task's egocentric view, `size` x `size`. The only reward is the final score, from 0 to 1.

    Attributes:
        test_variants: The variants other than "Demo", such as "TestColour".
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": []}  # type: ignore[misc]

    def __init__(self, task: str, variant: str = "Demo", size: int = 96) -> None:
        old_gym, magical = _packages()
        tests = magical.benchmarks.DEMO_ENVS_TO_TEST_ENVS_MAP[f"{task}-Demo-v0"]
        self.test_variants = tuple(name.split("-")[1] for name in tests)
        checked_choice("a variant", variant, ("Demo", *self.test_variants))
        self._size = checked_count("size", size, least=8, most=384)
        self._game = old_gym.make(f"{task}-{variant}-v0", allo_view=False).unwrapped
        self.observation_space = gym.spaces.Box(0, 255, (size, size, 3), np.uint8)
        self.action_space = gym.spaces.Discrete(self._game.action_space.n)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, Any]:
        """Start an episode."""
        super().reset(seed=seed)
        self._game.seed(int(self.np_random.integers(2**31)))
        return self._frame(self._game.reset()), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Take an action. Every episode of a task has the same length."""
        views, _, over, info = self._game.step(action)
        return self._frame(views), float(info["eval_score"]), bool(over), False, {}

    def close(self) -> None:
        """Close the hidden window."""
        self._game.close()

    def scripted_player(self) -> MagicalPlayer:
        """Return the demonstrator, which reads the simulator's state."""
        return MagicalPlayer(self._game)

    def _frame(self, views: dict[str, np.ndarray]) -> np.ndarray:
        picture = Image.fromarray(views["ego"])
        return np.array(picture.resize((self._size,) * 2, Image.Resampling.BOX, reducing_gap=1))


def _packages() -> tuple[Any, Any]:
    vars(collections).setdefault("Sequence", collections.abc.Sequence)  # its pymunk looks here
    try:
        import pyglet

        pyglet.options["headless"] = sys.platform == "linux"
        with contextlib.redirect_stdout(io.StringIO()):  # pymunk announces itself
            import gym as old_gym
            import magical
            import pymunk  # noqa: F401
    except ImportError as error:
        raise ImportError(
            f"Expected MAGICAL and OpenGL, got: {error}. In a clone of tt-obs, run: {INSTALL}. "
            "On Debian or Ubuntu, also run: apt install libegl1 libglu1-mesa libgl1-mesa-dri"
        ) from error
    magical.register_envs()
    return old_gym, magical
