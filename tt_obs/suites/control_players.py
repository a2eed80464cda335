"""Demonstrators for DeepMind Control, on the simulator's state."""

import json
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import numpy as np

WEIGHTS = files("tt_obs.suites") / "control_players.json"


def linear_action(weights: np.ndarray, state: np.ndarray) -> np.ndarray:
    """Return the action of a linear policy whose last column is its bias."""
    return np.asarray(np.clip(weights[:, :-1] @ state + weights[:, -1], -1, 1))


class LinearPlayer:
    """A linear policy that `python -m experiments.train_players` found."""

    def __init__(self, task: str, state: Callable[[], np.ndarray]) -> None:
        self._weights, self._state = np.array(json.loads(WEIGHTS.read_bytes())[task]), state

    def reset(self) -> None:
        """Do nothing."""

    def act(self, frame: Any) -> np.ndarray:
        """Return the policy's action."""
        return linear_action(self._weights, self._state())


class ReacherPlayer:
    """Steers both joints to the angles at which the fingertip is on the target."""

    LINK, GAIN, DAMPING = 0.12, 0.9, 0.05  # metres; torque a radian, and a radian a second

    def __init__(self, physics: Any) -> None:
        self._physics = physics

    def reset(self) -> None:
        """Do nothing."""

    def act(self, frame: Any) -> np.ndarray:
        """Return the torques."""
        (shoulder, wrist), speeds = self._physics.position(), self._physics.velocity()
        x, y, _ = self._physics.named.data.geom_xpos["target"]
        bend = np.copysign(2 * np.arccos(min(np.hypot(x, y) / (2 * self.LINK), 1)), wrist)
        turn = (np.arctan2(y, x) - bend / 2 - shoulder + np.pi) % (2 * np.pi) - np.pi
        torques = self.GAIN * np.array([turn, bend - wrist]) - self.DAMPING * speeds
        return np.asarray(torques.clip(-1, 1))
