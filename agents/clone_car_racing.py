"""Clone a driver with continuous actions on CarRacing. Needs `pip install gymnasium[box2d]`."""

from pathlib import Path

import numpy as np
import typer

import tt_obs


def driver(frame: np.ndarray) -> np.ndarray:
    """Steer towards the road ahead. A little gas against a little brake holds the speed."""
    ahead = frame[52:64, 24:72].astype(int)
    _, columns = np.nonzero((np.ptp(ahead, axis=2) < 12) & (np.abs(ahead[..., 0] - 105) < 15))
    steering = np.clip((columns.mean() - 23.5) / 14, -1, 1) if len(columns) else 0.0
    return np.array([steering, 0.3, 0.06])


def main(
    out: Path = Path("runs/car"), episodes: int = 4, games: int = 5, max_steps: int | None = None
) -> None:
    """Record, clone and play, on other tracks."""
    demos = tt_obs.record(
        "CarRacing-v3", driver, episodes=episodes, max_steps=max_steps, out=out / "demos"
    )
    agent = tt_obs.clone(demos)
    agent.save(out / "agent")
    print(tt_obs.play(agent, games, expert=driver, video=out / "play.mp4"))


if __name__ == "__main__":
    typer.run(main)
