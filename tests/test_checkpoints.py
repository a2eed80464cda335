import zipfile

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.atari_wrappers import AtariWrapper
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack

import tt_obs
from tt_obs.envs.rollout import start_game, steps
from tt_obs.envs.settings import EnvSettings
from tt_obs.experts.checkpoint import CheckpointPlayer, read_network

pytestmark = pytest.mark.needs("cv2")
STILL = {"repeat_action_probability": 0.0}


def zoo_env():
    def make():
        return AtariWrapper(gym.make("ALE/Breakout-v5", frameskip=1, **STILL), noop_max=0)

    return VecFrameStack(DummyVecEnv([make]), 4)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    path = tmp_path_factory.mktemp("dqn") / "dqn.zip"
    DQN("CnnPolicy", zoo_env(), buffer_size=1, seed=0).save(path)
    return path


@pytest.mark.parametrize("activation", [torch.nn.Tanh, torch.nn.ELU])
@pytest.mark.parametrize("algorithm", [DQN, PPO])
def test_the_network_computes_what_sb3_does(algorithm, activation, tmp_path):
    options = {"buffer_size": 1} if algorithm is DQN else {"n_steps": 64}
    network = {"net_arch": [16], "activation_fn": activation}
    model = algorithm("CnnPolicy", zoo_env(), policy_kwargs=network, **options)
    model.save(tmp_path / "model.zip")
    views = torch.randint(256, (3, 4, 84, 84))
    found = read_network(tmp_path / "model.zip")[0](views / 255)
    if algorithm is DQN:
        torch.testing.assert_close(found, model.q_net(views))
    else:
        logits = model.policy.get_distribution(views).distribution.logits
        torch.testing.assert_close(found.log_softmax(1), logits)


def test_the_expert_sees_what_sb3s_wrappers_show_across_lives(checkpoint):
    player, views = CheckpointPlayer(checkpoint, EnvSettings.of("Breakout", STILL)), []
    player._network = lambda view: views.append(view[0] * 255) or torch.eye(4)[len(views) // 7 % 4]
    for _ in steps(player.env, player, player.env.reset(seed=0)[0], max_steps=90):
        pass
    env, lost = zoo_env(), 0
    observation = env.reset()
    for count, view in enumerate(views, 1):
        np.testing.assert_allclose(view, observation[0].transpose(2, 0, 1), atol=1e-3)
        observation, _, done, _ = env.step([count // 7 % 4])
        lost += done[0]
    assert lost


@pytest.mark.needs("huggingface_hub")
def test_the_zoos_expert_records_frames_that_replay_on_the_plain_game(
    checkpoint, tmp_path, monkeypatch
):
    asked = []
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *a: asked.append(a) or checkpoint)
    (episode,) = tt_obs.record("Breakout", "zoo", episodes=1, max_steps=80, noise=0.5, out=tmp_path)
    assert asked == [("sb3/dqn-BreakoutNoFrameskip-v4", "dqn-BreakoutNoFrameskip-v4.zip")]
    env = gym.make("ALE/Breakout-v5")
    replay = [start_game(env, 0), *(env.step(action)[0] for action in episode.taken)]
    np.testing.assert_array_equal(episode.frames, replay)


@pytest.mark.needs("huggingface_hub")
def test_an_unreachable_hub_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    with pytest.raises(ConnectionError, match="sb3/dqn-PongNoFrameskip-v4"):
        tt_obs.record("Pong", "zoo", out=tmp_path / "out")


def test_wrong_checkpoints_are_refused(checkpoint, tmp_path):
    with pytest.raises(ValueError, match="the 6 actions of ALE/Pong-v5, got 4"):
        tt_obs.record("Pong", checkpoint, out=tmp_path / "out")
    with (
        zipfile.ZipFile(tmp_path / "pickled.zip", "w") as archive,
        archive.open("policy.pth", "w") as part,
    ):
        torch.save({"code": print}, part)
    with pytest.raises(tt_obs.FormatError, match="SB3 DQN, PPO or A2C"):
        tt_obs.record("Pong", tmp_path / "pickled.zip", out=tmp_path / "out")
