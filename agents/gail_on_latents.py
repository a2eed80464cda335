"""Imitate by GAIL on latents, through imitation. Needs the `imitation` extra."""

from pathlib import Path

import gymnasium as gym
import typer
from imitation.algorithms.adversarial.gail import GAIL
from imitation.rewards.reward_nets import BasicRewardNet
from imitation.util.logger import configure
from imitation.util.networks import RunningNorm
from seals.util import AutoResetWrapper
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor

import tt_obs


def main(
    out: Path = Path("runs/gail"),
    episodes: int = 20,
    max_steps: int = 500,
    steps: int = 200_000,
    games: int = 8,
) -> None:
    """Record, fit, imitate and score. Every episode lasts `max_steps`: length would leak reward."""
    demos = tt_obs.record("Pong", episodes=episodes, max_steps=max_steps, out=out / "demos")
    encoder = tt_obs.fit_tt(demos, latent_size=128)

    def make() -> gym.Env[object, object]:
        endless = AutoResetWrapper(gym.make("ALE/Pong-v5"))
        return tt_obs.LatentObservation(gym.wrappers.TimeLimit(endless, max_steps), encoder)  # type: ignore[return-value]

    envs = VecMonitor(DummyVecEnv([make] * 4))
    learner = PPO("MlpPolicy", envs, n_steps=128, batch_size=128, n_epochs=4, seed=0)
    spaces = envs.observation_space, envs.action_space
    GAIL(
        demonstrations=tt_obs.to_trajectories(demos, encoder),
        demo_batch_size=256,
        venv=envs,
        gen_algo=learner,
        reward_net=BasicRewardNet(*spaces, normalize_input_layer=RunningNorm),
        log_dir=out,
        custom_logger=configure(out, ["csv"]),
    ).train(steps)
    learner.save(out / "gail.zip")

    mean, _ = evaluate_policy(learner, envs, n_eval_episodes=games, deterministic=False)
    print(f"Score {mean} (demonstrator: {sum(demos.scores) / len(demos):.1f})")


if __name__ == "__main__":
    typer.run(main)
