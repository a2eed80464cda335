import pickle
import shutil

import gymnasium as gym
import numpy as np
import pytest
import torch

import tt_obs
from experiments.benchmarks.plain_training import train_plainly
from tests import plain
from tt_obs.cloning import sweep
from tt_obs.cloning.sweep import initial_weights, train_sweep
from tt_obs.demos.latents import Latents
from tt_obs.optimization import PAPER_SETTINGS, Setting
from tt_obs.training import Run


def policy_actions(agent, frames):
    observations = plain.stacked(agent.encoder, frames, agent.stack_size)
    return agent.policy.predict(observations, deterministic=True)[0]


def agent_actions(agent, frames):
    agent.reset()
    return np.array([agent.act(frame, deterministic=True) for frame in frames])


@pytest.fixture(scope="module")
def default_agent(demos):
    return tt_obs.clone(demos[:2], epochs=20)


def test_both_networks_learn_the_demonstrations(agent, default_agent, demos):
    assert tt_obs.action_accuracy(agent, demos[:2]) > 0.95
    assert tt_obs.action_accuracy(default_agent, demos[:2]) > 0.9
    assert (default_agent.design.network, default_agent.encoder.tiles) == ("screen", (14, 10))


def test_the_policy_is_the_papers(agent):
    layers = agent.policy.features_extractor
    assert [linear.out_features for linear in layers.linears] == [50] * 5
    assert [type(norm) for norm in layers.norms] == [torch.nn.BatchNorm1d] * 5
    env = tt_obs.LatentObservation(gym.make("ALE/Pong-v5"), agent.encoder)
    assert agent.policy.observation_space == env.observation_space
    assert agent.policy.action_space == env.action_space


@pytest.mark.parametrize(
    ("recipe", "stack_size", "tiles"),
    [
        ("predictor", 4, None),
        ("predictor", 1, None),
        ("predictor", 3, (2, 2)),
        ("default", 4, None),
        ("default", 2, (14, 10)),
    ],
)
def test_the_folded_agent_acts_as_its_policy(demos, recipe, stack_size, tiles):
    encoder = tt_obs.fit_tt(demos[:1], tiles=tiles)
    agent = tt_obs.clone(demos[:1], encoder, recipe, stack_size=stack_size, epochs=6)
    for frames in (demos[2].frames[50:], demos[1].frames[70:75]):
        expected = policy_actions(agent, frames)
        assert np.mean(agent_actions(agent, frames) == expected) > 0.99


@pytest.mark.parametrize(("bfloat16", "tolerance"), [(False, 2e-3), (True, 2e-2)])
def test_the_sweep_equals_separate_plain_runs(
    demos, encoder, torch_device, monkeypatch, bfloat16, tolerance
):
    monkeypatch.setattr(sweep, "bfloat16_pays", lambda device: bfloat16)
    training, validation = Latents(demos[:2], encoder), Latents(demos[2:], encoder)
    start = initial_weights(4 * encoder.latent_size, (50,) * 5, 6, seed=0)
    settings = [Setting(1e-3, 1.0), Setting(1e-4, 1e-4)]
    options = {"epochs": 2, "batch_size": 256, "seed": 0}
    run = Run(device=torch.device(torch_device), **options)
    outcomes = train_sweep(start, settings, training, validation, run)
    for setting, outcome in zip(settings, outcomes, strict=True):
        expected = train_plainly(start, setting, training, validation, **options)
        assert outcome.validation_loss == pytest.approx(expected, rel=tolerance)


def test_the_papers_recipe_keeps_the_best_of_nine(demos, encoder):
    agent = tt_obs.clone(demos, encoder, "paper", epochs=4)
    training, validation = Latents(demos[:2], encoder), Latents(demos[2:], encoder)
    start = initial_weights(4 * encoder.latent_size, (50,) * 5, 6, seed=0)
    outcomes = train_sweep(start, PAPER_SETTINGS, training, validation, Run(4, 128))
    assert len({outcome.validation_loss for outcome in outcomes}) == 9
    assert agent.training["validation_loss"] == min(o.validation_loss for o in outcomes)
    with pytest.raises(ValueError, match="at least 2 episodes"):
        tt_obs.clone(demos[:1], encoder, "paper")


@pytest.mark.parametrize("recipe", ["default", "predictor"])
def test_a_seed_decides_the_agent(demos, encoder, recipe):
    first, again, other = (
        tt_obs.clone(demos[:1], encoder, recipe, epochs=1, seed=seed).weights["action.weight"]
        for seed in (0, 0, 1)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("which", ["agent", "default_agent"])
def test_agents_survive_files_and_pickles(request, which, demos, tmp_path):
    agent = request.getfixturevalue(which)
    agent.save(tmp_path / "agent")
    expected = agent_actions(agent, demos[2].frames)
    for other in (tt_obs.load_agent(tmp_path / "agent"), pickle.loads(pickle.dumps(agent))):
        np.testing.assert_array_equal(agent_actions(other, demos[2].frames), expected)
        assert other.origin == agent.origin
    with pytest.raises(FileExistsError):
        agent.save(tmp_path / "agent")


def test_an_agent_refuses_another_encoder(agent, demos, tmp_path):
    agent.save(tmp_path / "agent")
    tt_obs.fit_tt(demos[2:]).save(tmp_path / "other")
    shutil.move(tmp_path / "other", tmp_path / "agent/encoder.safetensors")
    with pytest.raises(ValueError, match="Expected encoder"):
        tt_obs.load_agent(tmp_path / "agent")


@pytest.mark.parametrize("which", ["agent", "default_agent"])
def test_changes_to_the_policy_reach_the_agent_and_its_file(request, which, demos, tmp_path):
    agent, frames = pickle.loads(pickle.dumps(request.getfixturevalue(which))), demos[0].frames[:20]
    assert set(agent_actions(agent, frames)) != {5}
    agent.policy.action_net.bias.data[5] = 1e6
    agent.save(tmp_path / "tuned")
    for each in (agent, tt_obs.load_agent(tmp_path / "tuned")):
        assert set(agent_actions(each, frames)) == {5}


def test_predicting_leaves_batch_norm_training(agent):
    policy = tt_obs.LatentPolicy(agent.policy.observation_space, agent.policy.action_space)
    policy.predict(np.zeros(policy.observation_space.shape, np.float32))
    assert all(norm.training for norm in policy.features_extractor.norms)


def test_an_unknown_recipe_is_refused(demos, encoder):
    with pytest.raises(ValueError, match="default, paper, imitation"):
        tt_obs.clone(demos, encoder, "best")


@pytest.mark.needs("imitation")
def test_imitations_bc_learns_the_demonstrations(demos, encoder):
    agent = tt_obs.clone(demos[:2], encoder, "imitation", validation=demos[2:])
    assert tt_obs.action_accuracy(agent, demos[:2]) > 0.95
    assert np.all(agent.policy.weights()["4.variance"] != 1)
    assert agent.training["validation_loss"] > 0


@pytest.mark.needs("imitation")
def test_a_stock_bc_script_learns_from_converted_trajectories(encoder, tmp_path):
    from imitation.algorithms.bc import BC
    from imitation.data import rollout

    demos = tt_obs.record("Pong", episodes=1, max_steps=99, out=tmp_path / "demos")
    (trajectory,) = tt_obs.to_trajectories(demos, encoder)
    plain.assert_observations_match(trajectory.obs, plain.stacked(encoder, demos[0].frames))
    env = tt_obs.LatentObservation(gym.make("ALE/Pong-v5"), encoder)
    trainer = BC(
        observation_space=env.observation_space,
        action_space=env.action_space,
        demonstrations=rollout.flatten_trajectories([trajectory]),
        rng=np.random.default_rng(0),
    )
    trainer.train(n_epochs=40, progress_bar=False)
    chosen, _ = trainer.policy.predict(trajectory.obs[:-1].copy(), deterministic=True)
    assert np.mean(chosen == trajectory.acts) > 0.9
