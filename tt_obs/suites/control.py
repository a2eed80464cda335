"""DeepMind Control from pixels. Needs the `dmc` extra."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from tt_obs.checks import checked_choice, checked_count, require
from tt_obs.envs.registration import CONTROL_TASKS
from tt_obs.envs.rollout import Player
from tt_obs.suites.control_players import GaitPlayer, ReacherPlayer


class ControlTask:
    """A task's physics alone, with EIRLI's action repeat."""

    def __init__(self, task: str) -> None:
        self._repeat = CONTROL_TASKS[checked_choice("a task", task, CONTROL_TASKS)]
        if sys.platform == "linux":
            os.environ.setdefault("MUJOCO_GL", "egl")  # it needs no screen
        with _opengl():
            self.env = require("dm_control.suite", "dmc").load(*task.split("-"))

    def reset(self, seed: int) -> None:
        """Start an episode."""
        self.env.task.random.seed(seed)
        self.env.reset()

    def step(self, action: np.ndarray) -> tuple[float, bool]:
        """Return the reward, and whether time is up."""
        reward = 0.0
        for _ in range(self._repeat):  # every repeat divides an episode's length
            step = self.env.step(np.clip(action, -1, 1))
            reward += step.reward
        return reward, bool(step.last())


class ControlEnv(gym.Env[np.ndarray, np.ndarray]):
    """A task as colour frames of `size` x `size`.

    Shadows, reflections and multisampling are off, and round shapes have fewer faces, which makes
    rendering on a CPU many times quicker.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": []}  # type: ignore[misc]

    def __init__(self, task: str, size: int = 100) -> None:
        checked_count("size", size, least=8, most=480)
        self._name, self.task = task, ControlTask(task)
        model = self.task.env.physics.model
        quality, model.mat_reflectance[:] = model.vis.quality, 0
        quality.offsamples, quality.shadowsize = 0, 0
        quality.numslices, quality.numstacks, quality.numquads = 12, 6, 1
        self.observation_space = gym.spaces.Box(0, 255, (size, size, 3), np.uint8)
        self.action_space = gym.spaces.Box(-1, 1, self.task.env.action_spec().shape)
        with _opengl():
            camera = require("dm_control.mujoco", "dmc").Camera
            self._camera = camera(self.task.env.physics, size, size, 0)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, Any]:
        """Start an episode."""
        super().reset(seed=seed)
        self.task.reset(int(self.np_random.integers(2**32)))
        return self._frame(), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Repeat an action."""
        reward, over = self.task.step(action)
        return self._frame(), reward, False, over, {}

    def close(self) -> None:
        """Free the renderer."""
        self.task.env.physics.free()

    def scripted_player(self) -> Player:
        """Return the demonstrator, which reads the simulator's state."""
        if self._name == "reacher-easy":
            return ReacherPlayer(self.task.env.physics)
        return GaitPlayer(self._name, self.task.env.physics)

    def _frame(self) -> np.ndarray:
        return np.array(self._camera.render())


@contextmanager
def _opengl() -> Iterator[None]:
    try:
        yield
    except (ImportError, AttributeError, RuntimeError, OSError) as error:
        if isinstance(error.__cause__, ModuleNotFoundError):  # it names the extra
            raise
        raise ImportError(
            f"Expected OpenGL for DeepMind Control, with MUJOCO_GL={os.environ.get('MUJOCO_GL')}, "
            f"got: {error}. On Debian or Ubuntu, run: apt install libegl1 libgl1-mesa-dri"
        ) from error
