"""Demonstrators for DeepMind Control, on the simulator's state."""

import json
from importlib.resources import files
from typing import Any

import numpy as np

GAITS = files("tt_obs.suites") / "control_players.json"


def gait_action(gait: np.ndarray, physics: Any) -> np.ndarray:
    """Return torques that pull each joint towards an angle which swings at `gait[0]` hertz."""
    phase, joints = 2 * np.pi * gait[0] * physics.data.time, physics.model.actuator_trnid[:, 0]
    sine, cosine, middle, stiffness = gait[1:].reshape(4, -1)
    angles = sine * np.sin(phase) + cosine * np.cos(phase) + middle
    pull = (2 + stiffness) * (angles / 2 - physics.data.qpos[joints])
    return np.asarray(pull.clip(-1, 1))


class GaitPlayer:
    """A gait that `python -m experiments.train_players` found."""

    def __init__(self, task: str, physics: Any) -> None:
        self._gait, self._physics = np.array(json.loads(GAITS.read_bytes())[task]), physics

    def reset(self) -> None:
        """Do nothing."""

    def act(self, frame: Any) -> np.ndarray:
        """Return the torques."""
        return gait_action(self._gait, self._physics)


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
