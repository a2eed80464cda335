"""Environments other than Atari, from recording to a saved agent."""

import tracemalloc
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.vec_env import DummyVecEnv

import tt_obs
from experiments.benchmarks.measure import Playback
from tests import plain, toy


@pytest.mark.parametrize(
    ("actions", "looks", "recipe"),
    [
        ("discrete", "grey", "default"),
        ("multi-discrete", "dict", "default"),
        ("multi-binary", "first", "default"),
        ("continuous", "colour", "default"),
        ("continuous", "dict", "predictor"),
        ("multi-discrete", "dict", "predictor"),
        ("multi-binary", "dict", "predictor"),
        pytest.param("continuous", "dict", "imitation", marks=pytest.mark.needs("imitation")),
    ],
)
def test_a_saved_clone_plays_and_acts_as_its_policy(tmp_path, actions, looks, recipe):
    demos = toy.record(tmp_path / "demos", actions, looks, episodes=60, noise=0.2)
    tt_obs.clone(demos, tt_obs.fit_tt(demos), recipe, epochs=20).save(tmp_path / "agent")
    agent = tt_obs.load_agent(tmp_path / "agent")
    assert tt_obs.play(agent, 20, expert=toy.expert(actions, looks)).normalized > 0.6
    raw, env = demos.info.env.make(), agent.wrap(demos.info.env.make())
    frame, observation = raw.reset(seed=1)[0], env.reset(seed=1)[0]
    agent.reset()
    for _ in range(10):
        action = agent.act(frame, deterministic=True)
        assert action in env.action_space
        expected, _ = agent.policy.predict(observation, deterministic=True)
        np.testing.assert_allclose(action, expected, atol=2e-2)
        frame, observation = raw.step(action)[0], env.step(action)[0]


def test_dictionaries_through_every_wrapper(tmp_path):
    demos = toy.record(tmp_path, looks="dict", episodes=3)
    encoder, episode = tt_obs.fit_tt(demos), demos[0]
    expected = np.hstack([plain.stacked(encoder, episode.frames), episode.states])
    make = partial(gym.make, toy.ID, looks="dict")
    single = tt_obs.LatentObservation(make(), encoder)
    vector = tt_obs.VectorLatentObservation(gym.vector.SyncVectorEnv([make]), encoder)
    sb3 = tt_obs.VecLatentObservation(DummyVecEnv([make]), encoder)
    sb3.seed(0)
    found = [[single.reset(seed=0)[0], vector.reset(seed=0)[0][0], sb3.reset()[0]]]
    for action in episode.actions[:-1, None]:
        found.append([single.step(action[0])[0], vector.step(action)[0][0], sb3.step(action)[0][0]])
    for each in np.swapaxes(found, 0, 1):
        np.testing.assert_allclose(each, expected[:-1], atol=2e-3)
    last = sb3.step(episode.actions[-1:])[3][0]["terminal_observation"]
    np.testing.assert_allclose(last, expected[-1], atol=2e-3)


def test_several_images_share_one_frame():
    from tt_obs.observations import Layout

    left, depth = plain.sprites(1)[0].transpose(2, 0, 1), plain.sprites(1, (24, 20))[0]
    observation = {"left": left, "depth": depth, "car/gear": 2}
    nested = {"left": left, "depth": depth, "car": {"gear": 2}}
    layout = Layout.of(nested)
    frame, state = layout.split(nested)
    assert (frame.shape, state.tolist()) == ((24, 20, 4), [2])
    np.testing.assert_equal(layout.join(frame, state), observation)
    with pytest.raises(ValueError, match="images of one size"):
        Layout.of({"left": left, "small": depth[:9]})


def test_networks_take_channels_first(tmp_path):
    frames = plain.sprites(8)
    options = {"epochs": 1, "settings": [tt_obs.Setting(1e-3, 0)]}
    last = tt_obs.fit_autoencoder(frames, 4, **options)
    tt_obs.fit_autoencoder(frames.transpose(0, 3, 1, 2), 4, **options).save(tmp_path / "first")
    first = tt_obs.load_encoder(tmp_path / "first")
    found = first.decode(first.encode(frames.transpose(0, 3, 1, 2))).transpose(0, 2, 3, 1)
    np.testing.assert_allclose(found, last.decode(last.encode(frames)), atol=0.5)


@pytest.mark.parametrize(
    ("env_id", "kwargs", "message"),
    [
        ("ALE/Qbert-v5", {}, "game=qbert instead of pong"),
        ("ALE/Pong-v5", {"frameskip": 2}, "frameskip=2 instead of 4"),
        ("ALE/Pong-v5", {"repeat_action_probability": 0.0}, "repeat_action_probability"),
        ("ALE/Pong-v5", {"full_action_space": True}, r"Discrete\(18\)"),
        ("ALE/Pong-v5", {"obs_type": "grayscale"}, r"\(210, 160\)"),
        (toy.ID, {}, "Toy-v0 instead of ALE/Pong-v5"),
    ],
)
def test_an_agent_refuses_a_contradicting_environment(agent, tmp_path, env_id, kwargs, message):
    with pytest.raises(ValueError, match=message):
        agent.wrap(gym.make(env_id, **kwargs))
    with pytest.raises(ValueError, match=message):
        tt_obs.play(agent, env_id=env_id, env_kwargs=kwargs)
    with pytest.raises(ValueError, match=message):
        tt_obs.record(env_id, agent, env_kwargs=kwargs, out=tmp_path)


def test_an_agent_without_an_environment_is_given_one(tmp_path):
    (episode,) = toy.record(tmp_path / "own", episodes=1)
    np.savez(tmp_path / "in.npz", obs=episode.frames, actions=episode.actions)
    demos = tt_obs.import_demos(
        tmp_path / "in.npz", tmp_path / "d", action_space=toy.ACTIONS["discrete"]
    )
    agent = tt_obs.clone(demos, tt_obs.fit_tt(demos), epochs=1)
    with pytest.raises(ValueError, match="--env"):
        tt_obs.play(agent)
    assert tt_obs.play(agent, 1, env_id=toy.ID).demonstrator is None


def test_a_million_steps_neither_drift_nor_grow():
    frames = plain.sprites(1009, (16, 16, 3))
    encoder = tt_obs.fit_tt(frames, latent_size=16)
    assert encoder.table is not None
    env = tt_obs.LatentObservation(Playback(frames), encoder)
    env.reset()
    for _ in range(990 * len(frames)):
        env.step(0)
    tracemalloc.start()
    for _ in range(10 * len(frames)):
        env.step(0)
    grown, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    found = [env.step(0)[0] for _ in frames[1:]]
    plain.assert_observations_match(found[3:], plain.stacked(encoder, frames)[4:])
    assert grown < 10_000
