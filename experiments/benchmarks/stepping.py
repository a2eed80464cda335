"""The cost of one step: of the wrapper, of an agent, and of what users would otherwise run."""

import time
from collections import deque
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from threadpoolctl import threadpool_limits

import tt_obs
from experiments.benchmarks import workloads
from experiments.benchmarks.measure import Playback, Result, seconds_each, timed

STEPS = 2000


def wrapper_step(name: str, path: Path) -> Result:
    """Time loading a saved encoder with the first 2,000 steps, then a step alone."""
    frames, wrap = workloads.frames(name, STEPS, unseen=True), tt_obs.LatentObservation
    with threadpool_limits(1):
        start = time.perf_counter()
        env = wrap(Playback(frames), path)
        env.reset()
        first = seconds_each(env.step, range(STEPS), repeats=1)
        start_up = time.perf_counter() - start
        count = STEPS if first < 1e-3 else 100
        return {"start_up": start_up, "step": seconds_each(env.step, range(count))}


def overheads(name: str, path: Path) -> Result:
    """Time the real emulator alone, with our wrapper, and with Gymnasium's preprocessing."""
    episode, env_id = workloads.demos(name)[12], f"ALE/{name}-v5"
    stack: Any = getattr(gym.wrappers, "FrameStackObservation", None) or gym.wrappers.FrameStack
    usual = gym.wrappers.AtariPreprocessing(gym.make(env_id, frameskip=1), noop_max=0)
    envs = {
        "emulator": gym.make(env_id),
        "wrapped": tt_obs.LatentObservation(gym.make(env_id), path),
        "preprocessed": stack(usual, 4),
    }
    passes: dict[str, list[float]] = {label: [] for label in envs}
    with threadpool_limits(1):
        for _ in range(5):
            for label, env in envs.items():
                env.reset(seed=episode.seed)
                passes[label].append(seconds_each(env.step, episode.actions[:500].tolist(), 1))
    return {label: float(np.median(seconds)) for label, seconds in passes.items()}


def agent_step(name: str, path: Path) -> Result:
    """Time a saved predictor's `act`, and NatureCNN's."""
    encoder, actions = tt_obs.load_encoder(path), gym.spaces.Discrete(18)
    observations = gym.spaces.Box(-1, 1, (4 * encoder.latent_size,))
    untrained = tt_obs.LatentPolicy(observations, actions)
    with workloads.scratch() as folder:
        tt_obs.Agent.from_policy(untrained, encoder, workloads.demos("Pong")).save(folder / "agent")
        return _beside_nature(tt_obs.load_agent(folder / "agent"), name)


def default_agent_step(name: str) -> Result:
    """Time the `act` of a saved agent of the default recipe, and NatureCNN's."""
    with workloads.scratch() as folder:
        np.savez(folder / "in.npz", obs=workloads.frames(name, 1000), actions=np.arange(1000) % 18)
        demos = tt_obs.import_demos(folder / "in.npz", folder / "demos")
        tt_obs.clone(demos, epochs=1).save(folder / "agent")
        agent = tt_obs.load_agent(folder / "agent")
        return _beside_nature(agent, name) | {"size": agent.encoder.latent_size}


def _beside_nature(agent: tt_obs.Agent, name: str) -> Result:
    """Time an agent, and SB3's NatureCNN policy with its preprocessing."""
    import cv2
    import torch
    from stable_baselines3.common.policies import ActorCriticCnnPolicy

    frames, actions = workloads.frames(name, 500, unseen=True), gym.spaces.Discrete(18)
    fold, _ = timed(lambda: agent.act(frames[0]))
    policy = ActorCriticCnnPolicy(
        gym.spaces.Box(0, 255, (4, 84, 84), np.uint8), actions, lambda _: 0
    )
    stack = deque([np.zeros((84, 84), np.uint8)] * 4, maxlen=4)

    def nature(frame: np.ndarray) -> None:
        grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
        stack.append(cv2.resize(grey, (84, 84), interpolation=cv2.INTER_AREA))  # type: ignore[arg-type]
        policy.predict(np.stack(stack), deterministic=True)

    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        acts = {"act": seconds_each(agent.act, frames), "nature": seconds_each(nature, frames)}
    return acts | {"fold": fold}
