"""Train Stable-Baselines3's stock PPO on latents, with an encoder fitted to random play."""

from pathlib import Path

import typer
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import configure

import tt_obs


def main(
    game: str = "Seaquest",
    out: Path = Path("runs/ppo"),
    episodes: int = 10,
    steps: int = 200_000,
    games: int = 8,
    max_steps: int | None = None,
) -> None:
    """Fit an encoder, learn by reinforcement, and score the result."""
    demos = tt_obs.record(game, "random", episodes=episodes, max_steps=max_steps, out=out / "demos")
    encoder = tt_obs.fit_tt(demos, latent_size=128)
    encoder.save(out / "encoder.safetensors")

    settings = {"max_episode_steps": max_steps}
    frames = make_vec_env(f"ALE/{game}-v5", n_envs=1, seed=0, env_kwargs=settings)
    env = tt_obs.VecLatentObservation(frames, encoder)
    model = PPO("MlpPolicy", env, seed=0)
    model.set_logger(configure(str(out), ["stdout", "csv"]))  # the curve is in progress.csv
    model.learn(steps)
    model.save(out / "ppo.zip")

    mean, _ = evaluate_policy(model, env, n_eval_episodes=games, deterministic=False)
    print(f"Score {mean} (random play: {sum(demos.scores) / len(demos):.1f})")


if __name__ == "__main__":
    typer.run(main)
