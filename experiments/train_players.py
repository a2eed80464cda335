"""Find the gaits of DeepMind Control's demonstrators, by the cross-entropy method."""

import json
from pathlib import Path

import numpy as np
import typer

from tt_obs.suites.control import ControlTask
from tt_obs.suites.control_players import GAITS, gait_action

TRIALS, KEPT, HORIZON = 60, 10, 150


def search(name: str, rounds: int) -> np.ndarray:
    """Return the mean of the last round's best gaits."""
    task, generator = ControlTask(name), np.random.default_rng(0)

    def score(gait: np.ndarray, seed: int) -> float:
        task.reset(seed)
        physics, total = task.env.physics, 0.0
        for _ in range(HORIZON):
            total += task.step(gait_action(gait, physics))[0]
            if name == "finger-spin":  # its own reward starts only at full speed
                total -= max(physics.hinge_velocity(), -16) / 10
        return total

    size = 1 + 4 * task.env.action_spec().shape[0]
    mean, spread = np.r_[3.5, np.zeros(size - 1)], np.r_[1.5, np.ones(size - 1)]
    for number in range(rounds):
        gaits = generator.normal(mean, spread, (TRIALS, size))
        scores = np.array([score(gait, number) for gait in gaits])
        best = gaits[np.argsort(-scores)[:KEPT]]
        mean, spread = best.mean(0), 0.4 * spread + 0.6 * np.sqrt(np.mean((best - mean) ** 2, 0))
        print(
            f"{name}, round {number + 1}: {scores.mean():.0f}, best {scores.max():.0f}", flush=True
        )
    return np.asarray(mean)


def main(tasks: list[str], rounds: int = 50) -> None:
    """Search for each of `tasks` (cheetah-run, finger-spin), and replace its stored gait."""
    path = Path(str(GAITS))
    found = {name: search(name, rounds).round(4).tolist() for name in tasks}
    path.write_text(json.dumps(json.loads(path.read_bytes()) | found) + "\n")


if __name__ == "__main__":
    typer.run(main)
