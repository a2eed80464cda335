"""Train Stable-Baselines3's DQN on latents, with a replay memory of a stated size."""

from pathlib import Path

import gymnasium as gym
import typer
from stable_baselines3 import DQN
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import tt_obs


def main(
    game: str = "Seaquest",
    out: Path = Path("runs/dqn"),
    episodes: int = 10,
    steps: int = 200_000,
    replay_megabytes: int = 500,
    games: int = 8,
    max_steps: int | None = None,
) -> None:
    """Fit an encoder to random play, learn by reinforcement, and score the result."""
    demos = tt_obs.record(game, "random", episodes=episodes, max_steps=max_steps, out=out / "demos")
    encoder = tt_obs.fit_tt(demos, latent_size=128)
    encoder.save(out / "encoder.safetensors")
    frames = gym.make(f"ALE/{game}-v5", max_episode_steps=max_steps)
    env = Monitor(tt_obs.LatentObservation(frames, encoder))

    # SB3 keeps each observation twice: 4 KB a transition here, against 56 KB for 84 x 84 frames.
    transitions = replay_megabytes * 10**6 // (2 * env.reset(seed=0)[0].nbytes)
    model = DQN("MlpPolicy", env, buffer_size=transitions, learning_starts=steps // 20, seed=0)
    model.learn(steps).save(out / "dqn.zip")

    mean, _ = evaluate_policy(model, env, n_eval_episodes=games, deterministic=False)
    print(f"Score {mean} (random play: {sum(demos.scores) / len(demos):.1f})")


if __name__ == "__main__":
    typer.run(main)
