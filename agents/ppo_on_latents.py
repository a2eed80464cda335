"""Train Stable-Baselines3's stock PPO on latents, with an encoder fitted to random play."""

from pathlib import Path

import typer
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

import tt_obs


def main(
    game: str = "Seaquest",
    out: Path = Path("runs/ppo"),
    episodes: int = 10,
    steps: int = 200_000,
    max_steps: int | None = None,
) -> None:
    """Fit an encoder, learn by reinforcement, and score the result."""
    demos = tt_obs.record(game, "random", episodes=episodes, max_steps=max_steps, out=out / "demos")
    encoder = tt_obs.fit_tt(demos, latent_size=128)
    encoder.save(out / "encoder.safetensors")

    settings = {"max_episode_steps": max_steps}
    frames = make_vec_env(demos.info.env.env_id, n_envs=4, seed=0, env_kwargs=settings)
    env = tt_obs.VecLatentObservation(frames, encoder)
    model = PPO("MlpPolicy", env, n_steps=128, seed=0, verbose=1).learn(steps, log_interval=20)
    model.save(out / "ppo.zip")

    mean, _ = evaluate_policy(model, env, n_eval_episodes=8, deterministic=False)
    print(f"Score {mean} (random play: {sum(demos.scores) / len(demos):.1f})")


if __name__ == "__main__":
    typer.run(main)
