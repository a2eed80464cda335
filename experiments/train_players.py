"""Find the linear demonstrators of DeepMind Control by augmented random search (Mania et al.)."""

import json
from pathlib import Path

import numpy as np
import typer

from tt_obs.suites.control import ControlTask
from tt_obs.suites.control_players import WEIGHTS, linear_action

DIRECTIONS, KEPT, SPREAD, STEP, HORIZON = 8, 4, 0.06, 0.04, 100


def search(name: str, rounds: int) -> np.ndarray:
    """Return weights for raw state. The search itself sees it standardised."""
    task, generator = ControlTask(name), np.random.default_rng(0)
    task.reset(0)
    weights = np.zeros((*task.env.action_spec().shape, len(task.state) + 1))
    center, scale = np.zeros(len(task.state)), np.ones(len(task.state))
    states: list[np.ndarray] = []

    def for_raw_state(weights: np.ndarray) -> np.ndarray:
        matrix = weights[:, :-1] / scale
        return np.column_stack([matrix, weights[:, -1] - matrix @ center])

    def score(weights: np.ndarray, seed: int) -> float:
        task.reset(seed)
        raw, total = for_raw_state(weights), 0.0
        for _ in range(HORIZON):
            total += task.step(linear_action(raw, task.state))[0]
            states.append(task.state)
        return total

    for number in range(rounds):
        moves = generator.normal(size=(DIRECTIONS, *weights.shape))
        pairs = zip(moves, generator.integers(2**31, size=DIRECTIONS), strict=True)
        scores = np.array([[score(weights + s * SPREAD * m, n) for s in (1, -1)] for m, n in pairs])
        best = np.argsort(-scores.max(1))[:KEPT]
        gains = (scores[best, 0] - scores[best, 1]) / (scores[best].std() or 1)
        weights += STEP / KEPT * np.tensordot(gains, moves[best], 1)
        states[:] = states[-20_000:]
        center, scale = np.mean(states, 0), np.maximum(np.std(states, 0), 0.05)
        print(f"{name}, round {number + 1}: {scores.mean():.0f} in {HORIZON} steps", flush=True)
    return for_raw_state(weights)


def main(tasks: list[str], rounds: int = 120) -> None:
    """Search for each of `tasks` (cheetah-run, finger-spin), and replace its stored weights."""
    path = Path(str(WEIGHTS))
    found = {name: search(name, rounds).round(4).tolist() for name in tasks}
    path.write_text(json.dumps(json.loads(path.read_bytes()) | found) + "\n")


if __name__ == "__main__":
    typer.run(main)
