"""Clone a player, then go on training the clone by reinforcement, with SB3's PPO."""

from pathlib import Path

import typer
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize

import tt_obs


def main(
    game: str = "Seaquest",
    out: Path = Path("runs/fine-tune"),
    episodes: int = 5,
    steps: int = 100_000,
    games: int = 10,
    max_steps: int | None = None,
) -> None:
    """Record, clone, fine-tune, and score before and after."""
    demos = tt_obs.record(
        game, episodes=episodes, noise=0.1, max_steps=max_steps, out=out / "demos"
    )
    agent = tt_obs.clone(demos)
    print("Before:", tt_obs.play(agent, games))

    envs = VecNormalize(VecMonitor(DummyVecEnv([agent.wrap] * 4)), norm_obs=False)
    # Small steps, because the value head starts untrained and shares the clone's features.
    model = PPO(agent.tunable, envs, 2e-5, 128, 128, n_epochs=2, clip_range=0.1, seed=0)  # type: ignore[arg-type]
    model.learn(steps)

    agent.save(out / "agent")
    print("After:", tt_obs.play(agent, games))


if __name__ == "__main__":
    typer.run(main)
