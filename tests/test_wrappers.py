import json
import pickle
import subprocess
import sys
from functools import partial
from importlib import import_module

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3 import PPO
from stable_baselines3.common import env_checker
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

import tt_obs
from tests import plain

LENGTH = 7
MODES = list(getattr(gym.vector, "AutoresetMode", [None]))


def pong(length=LENGTH):
    return gym.make("ALE/Pong-v5", max_episode_steps=length)


def rollout(env, seed=0, count=40):
    return [env.reset(seed=seed)[0], *(env.step(2 + t // 3 % 2)[0] for t in range(count))]


def test_observations_equal_offline_latents_in_every_episode(encoder):
    env, raw = tt_obs.LatentObservation(pong(999), encoder), pong(999)
    for seed in (0, 1):
        found = rollout(env, seed, 300)
        plain.assert_observations_match(
            found, plain.stacked(encoder, np.stack(rollout(raw, seed, 300)))
        )
    assert (found[0].dtype, found[0].shape) == (np.float32, (4 * encoder.latent_size,))
    assert all(observation in env.observation_space for observation in found)


@pytest.mark.parametrize("stack_size", [1, 3])
def test_observations_are_fresh_arrays(encoder, stack_size):
    env = tt_obs.LatentObservation(pong(), encoder, stack_size)
    expected = rollout(env, count=3)
    env.reset(seed=0)[0][:] = np.nan
    for observation in expected[1:]:
        found = env.step(2)[0]
        np.testing.assert_array_equal(found, observation)
        found[:] = np.nan


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_both_environment_checkers_pass(encoder_path):
    env = gym.make("tt_obs:TTObs/Pong-v5", encoder=str(encoder_path))
    check_env(env, skip_render_check=True)
    env_checker.check_env(env)
    check_env(
        tt_obs.LatentObservation(gym.make("ALE/Pong-v5"), encoder_path), skip_render_check=True
    )
    assert env.observation_space.dtype == np.float32


@pytest.mark.parametrize("given", ["path", "object"])
@pytest.mark.parametrize("way", ["plugin", "wrapper"])
def test_specs_and_pickles_rebuild_the_environment(encoder, encoder_path, given, way):
    options = {"encoder": str(encoder_path) if given == "path" else encoder, "stack_size": 2}
    if way == "plugin":
        env = gym.make("tt_obs:TTObs/Pong-v5", **options)
    else:
        env = tt_obs.LatentObservation(gym.make("ALE/Pong-v5"), **options)
    expected = rollout(env)
    for other in (gym.make(env.spec), pickle.loads(pickle.dumps(env))):
        np.testing.assert_array_equal(rollout(other), expected)
    if given == "path":
        assert str(encoder_path) in json.dumps(json.loads(env.spec.to_json()))


def test_every_ale_game_has_an_id_that_takes_ales_settings(encoder):
    def names(namespace):
        specs = gym.registry.values()
        return {s.name for s in specs if s.namespace == namespace and "-ram" not in s.name}

    assert names("TTObs") == names("ALE")
    assert len(names("TTObs")) > 100
    env = gym.make(
        "TTObs/Pong-v5", encoder=encoder, full_action_space=True, render_mode="rgb_array"
    )
    env.reset()
    assert (env.action_space.n, env.render().shape) == (18, (210, 160, 3))
    with pytest.raises(TypeError, match="Expected an encoder"):
        gym.make("TTObs/Pong-v5")


def test_an_rl_zoo_setting_names_the_wrapper(encoder_path):
    setting = {"tt_obs.LatentObservation": {"encoder": str(encoder_path), "stack_size": 2}}
    ((name, options),) = setting.items()
    module, _, attribute = name.rpartition(".")  # as rl_zoo3.utils.get_wrapper_class resolves it
    env = getattr(import_module(module), attribute)(pong(), **options)
    assert env.reset()[0].shape == (2 * env.encoder.latent_size,)


def test_resized_or_stacked_environments_are_refused(encoder):
    stack = getattr(gym.wrappers, "FrameStackObservation", None) or gym.wrappers.FrameStack
    grey = gym.make("ALE/Pong-v5", obs_type="grayscale")
    wrapped = tt_obs.LatentObservation(pong(), encoder)
    for env in (stack(pong(), 4), gym.wrappers.ResizeObservation(pong(), (84, 84)), grey, wrapped):
        with pytest.raises(ValueError, match="before any resizing"):
            tt_obs.LatentObservation(env, encoder)
    with pytest.raises(ValueError, match="stack_size"):
        tt_obs.LatentObservation(pong(), encoder, stack_size=0)


@pytest.mark.parametrize("mode", MODES)
def test_the_vector_front_equals_wrapped_single_environments(encoder, mode):
    options = {"autoreset_mode": mode} if mode else {}
    makers = [partial(pong, 5), partial(pong, 8)]
    singles = [lambda make=make: tt_obs.LatentObservation(make(), encoder) for make in makers]
    found = tt_obs.VectorLatentObservation(gym.vector.SyncVectorEnv(makers, **options), encoder)
    expected = gym.vector.SyncVectorEnv(singles, **options)
    assert found.observation_space == expected.observation_space
    np.testing.assert_array_equal(found.reset(seed=0)[0], expected.reset(seed=0)[0])
    for _ in range(20):
        (ours, _, _, ended, info), theirs = (e.step(np.array([2, 3])) for e in (found, expected))
        np.testing.assert_array_equal(ours, theirs[0])
        for key in {"final_obs", "final_observation"} & set(theirs[4]):
            np.testing.assert_array_equal(
                np.stack(info[key][ended]), np.stack(theirs[4][key][ended])
            )
        if mode and mode.value == "Disabled" and ended.any():
            both = (e.reset(options={"reset_mask": ended})[0] for e in (found, expected))
            np.testing.assert_array_equal(*both)


def test_the_sb3_front_equals_spawned_workers(encoder, encoder_path):
    def worker():
        return gym.make("tt_obs:TTObs/Pong-v5", encoder=encoder, max_episode_steps=LENGTH)

    found = tt_obs.VecLatentObservation(DummyVecEnv([pong, pong]), encoder_path)
    expected = SubprocVecEnv([worker, worker], start_method="spawn")
    try:
        for env in (found, expected):
            env.seed(0)
        np.testing.assert_array_equal(found.reset(), expected.reset())
        for step in range(1, 2 * LENGTH + 2):
            ours, theirs = (env.step(np.array([2, 3])) for env in (found, expected))
            np.testing.assert_array_equal(ours[0], theirs[0])
            if step % LENGTH == 0:
                finals = (result[3][1]["terminal_observation"] for result in (ours, theirs))
                np.testing.assert_array_equal(*finals)
    finally:
        expected.close()


def test_a_stock_policy_sees_unsaturated_inputs(encoder):
    model = PPO("MlpPolicy", tt_obs.LatentObservation(pong(99), encoder), n_steps=64, seed=0)
    model.learn(64)
    first = model.policy.mlp_extractor.policy_net[0]
    hidden = model.rollout_buffer.observations @ first.weight.detach().numpy().T
    assert np.median(np.abs(hidden)) < 2


def test_a_worker_loads_no_heavy_library(encoder_path):
    program = f"""
import sys, gymnasium as gym, tt_obs
assert "numba" not in sys.modules
env = gym.make("TTObs/Pong-v5", encoder={str(encoder_path)!r})
env.reset(); env.step(0)
print(sorted({{"torch", "imitation", "wandb", "stable_baselines3"}} & set(sys.modules)))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stdout.strip() == "[]", result.stderr
