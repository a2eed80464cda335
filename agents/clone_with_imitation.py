"""Clone the scripted Pong player with imitation's own BC. Needs the `imitation` extra."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import typer
from imitation.algorithms.bc import BC
from imitation.data.rollout import flatten_trajectories

import tt_obs


def main(
    out: Path = Path("runs/imitation"),
    episodes: int = 6,
    epochs: int = 15,
    games: int = 5,
    max_steps: int | None = None,
) -> None:
    """Record, fit, clone and play."""
    demos = tt_obs.record(
        "ALE/Pong-v5", episodes=episodes, noise=0.1, max_steps=max_steps, out=out / "demos"
    )
    encoder = tt_obs.fit_tt(demos, latent_size=256)
    env = tt_obs.LatentObservation(gym.make("ALE/Pong-v5"), encoder)

    policy = tt_obs.LatentPolicy(env.observation_space, env.action_space)
    trainer = BC(
        observation_space=env.observation_space,
        action_space=env.action_space,
        demonstrations=flatten_trajectories(tt_obs.to_trajectories(demos, encoder)),
        policy=policy,
        batch_size=256,
        rng=np.random.default_rng(0),
    )
    trainer.train(n_epochs=epochs)

    agent = tt_obs.Agent.from_policy(policy, encoder, demos)
    agent.save(out / "agent")
    print(tt_obs.play(agent, games))


if __name__ == "__main__":
    typer.run(main)
