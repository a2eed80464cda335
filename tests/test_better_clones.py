"""Views, restlessness, widening, drift and DAgger."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3.common.vec_env import DummyVecEnv

import tt_obs
from tests import plain, toy
from tt_obs.cloning.networks import NatureNetwork, ScreenNetwork
from tt_obs.cloning.recipes import RECIPES
from tt_obs.cloning.views import LUMA, Viewer, pooling
from tt_obs.optimization import cosine_decay


def test_the_baselines_view_is_opencvs_grey_frame(frames):
    import cv2

    found = frames[99].ravel() @ pooling((210, 160, 3), (84, 84), smooth=False)
    grey = cv2.cvtColor(frames[99], cv2.COLOR_RGB2GRAY)
    expected = cv2.resize(grey, (84, 84), interpolation=cv2.INTER_AREA)
    np.testing.assert_allclose(found, expected.ravel(), atol=1.01)


@pytest.mark.parametrize("video", [plain.sprites, plain.waves])
@pytest.mark.parametrize("tiles", [None, (3, 2)])
def test_a_view_is_the_pooled_reconstruction(video, tiles):
    frames = video(60)
    encoder = tt_obs.fit_tt(frames[:30], tiles=tiles)
    latents, viewer = encoder.encode(frames), Viewer(encoder, (6, 5), smooth=False)
    expected = (encoder.decode(latents) @ LUMA).reshape(60, 6, 4, 5, 4).mean((2, 4)).reshape(60, -1)
    np.testing.assert_allclose([viewer.stream.encode(f) for f in frames], expected, atol=0.05)
    np.testing.assert_allclose(viewer.of_latents(encoder.standardize(latents)), expected, atol=0.05)


def test_regions_keep_more_of_unseen_play_and_stop_at_a_limit(demos, encoder):
    unseen, regions = demos[2].frames, tt_obs.fit_regions(demos[:2])
    assert tt_obs.reconstruction_error(regions, demos[:2]).relative < 0.002
    assert plain.error(regions, unseen) < plain.error(encoder, unseen)
    short = tt_obs.fit_regions(demos[:2], max_latent_size=200)
    assert (short.latent_size, short.epsilon, regions.epsilon) == (200, None, 0.002)


def test_the_cnn_recipe_learns_and_other_encoders_get_the_predictor(tmp_path):
    demos = toy.record(tmp_path, episodes=4)
    agent = tt_obs.clone(demos, recipe="cnn", epochs=25)
    commonest = np.bincount(np.concatenate([e.actions for e in demos])).max() / 64
    assert tt_obs.action_accuracy(agent, demos) > commonest
    assert agent.policy.predict(agent.wrap().reset()[0])[0] in range(9)
    module = tt_obs.from_module(torch.nn.AvgPool2d(4), demos)
    assert tt_obs.clone(demos, module, epochs=1).training["recipe"] == "predictor"
    with pytest.raises(ValueError, match="Leave the encoder out"):
        tt_obs.clone(demos, module, "cnn")


def test_the_baseline_shifts_whole_stacks_by_up_to_four_pixels():
    network, views = NatureNetwork(4, 0).train(), torch.zeros(200, 4, 84, 84)
    views[:, :, 40, 50] = 16
    places = network.prepare(views).nonzero()[:, 2:].view(200, 4, 2) - torch.tensor([40, 50])
    assert (places == places[:, :1]).all()
    assert set(places[..., 0].ravel().tolist()) == set(places[..., 1].ravel().tolist())
    assert set(places.ravel().tolist()) == set(range(-4, 5))


@pytest.mark.parametrize("recipe", ["default", "cnn"])
def test_a_recipe_can_turn_augmentation_off(recipe, tmp_path):
    same = []

    def look(policy, training, setting, run):
        network = policy.features_extractor.network
        views = torch.rand(32, 4, *network.size) * 255
        same.append(torch.equal(network.train().prepare(views), network.eval().prepare(views)))

    demos = toy.record(tmp_path, episodes=1)
    for augments in (True, False):
        tt_obs.clone(demos, recipe=replace(RECIPES[recipe], trainer=look, augments=augments))
    assert same == [False, True]


def test_the_baseline_clips_its_inputs_only_if_it_was_trained_so(tmp_path):
    demos, bright = toy.record(tmp_path / "demos", episodes=1), torch.full((1, 4, 84, 84), 1000.0)
    agent = tt_obs.clone(demos, recipe="cnn", epochs=1)
    agent.save(tmp_path / "clipped")
    del agent.weights["network.ceiling"]  # as in the files of 0.2.0
    agent.save(tmp_path / "unclipped")
    for name, clipped in (("clipped", True), ("unclipped", False)):
        loaded = tt_obs.load_agent(tmp_path / name)
        for each in (loaded, tt_obs.clone(demos, recipe="cnn", epochs=1, start=loaded)):
            network = each.policy.features_extractor.network
            assert (network.prepare(bright).max() == 1) == clipped


def test_the_default_network_sees_foreground_and_motion_at_one_contrast():
    views = torch.from_numpy(np.random.default_rng(0).normal(0, 20, (3, 4, 42, 40))).float()
    expected = torch.cat([views[:, -1:], views.diff(dim=1)], 1).div(8).tanh()
    torch.testing.assert_close(ScreenNetwork(4, 0).eval().prepare(views), expected)


def test_a_warmup_rises_to_the_cosine():
    shares = [cosine_decay(done, 100, 0.04) / cosine_decay(done, 100) for done in range(6)]
    assert shares == pytest.approx([0.25, 0.5, 0.75, 1, 1, 1])


def test_a_clone_that_would_wait_for_ever_serves(tmp_path):
    demos = tt_obs.record("Breakout", lambda _: 0, episodes=1, max_steps=60, out=tmp_path)
    agent, frame = tt_obs.clone(demos, epochs=30), demos[0].frames[-1]
    actions = [agent.act(frame) for _ in range(200)]
    assert set(actions[:32]) == {0}
    assert 1 in actions
    assert agent.act(frame, deterministic=True) == 0


@pytest.mark.parametrize("recipe", ["predictor", "default"])
def test_a_widened_agent_forgets_nothing_and_trains_on(demos, recipe):
    agent = tt_obs.clone(demos[:1], tt_obs.fit_tt(demos[:1], tiles=(2, 2)), recipe, epochs=8)
    wider = agent.widened(tt_obs.fit_tt(demos[1:], start=agent.encoder))
    assert wider.encoder.latent_size > agent.encoder.latent_size
    assert np.mean([agent.act(f) == wider.act(f) for f in demos[0].frames]) > 0.95
    further = tt_obs.clone(demos[:1], recipe=recipe, start=wider, epochs=1)
    anew = tt_obs.clone(demos[:1], wider.encoder, recipe, epochs=1)
    assert tt_obs.action_accuracy(further, demos[:1]) > tt_obs.action_accuracy(anew, demos[:1])
    with pytest.raises(ValueError, match=r"start=agent\.encoder"):
        agent.widened(tt_obs.fit_tt(demos[1:], tiles=(2, 2)))


def test_every_wrapper_reports_the_reconstruction_error(encoder):
    def make():
        return gym.make("ALE/Pong-v5", repeat_action_probability=0)

    raw, single = make(), tt_obs.LatentObservation(make(), encoder, report_error=True)
    vector = gym.vector.SyncVectorEnv([make])
    vector = tt_obs.VectorLatentObservation(vector, encoder, report_error=True)
    sb3 = tt_obs.VecLatentObservation(DummyVecEnv([make]), encoder, report_error=True)
    for env in (raw, single, vector, sb3):
        env.reset()
    for _ in range(40):
        expected, up = plain.error(encoder, raw.step(2)[0][None]), np.array([2])
        infos = single.step(2)[4], vector.step(up)[4], sb3.step(up)[3][0]
        found = np.hstack([info["reconstruction_error"] for info in infos])
        np.testing.assert_allclose(found, expected, rtol=0.05, atol=5e-4)


def test_play_shows_when_a_clone_leaves_what_its_encoder_knows(tmp_path):
    def drift(episodes):
        demos = toy.record(tmp_path / str(episodes), episodes=episodes, max_steps=2)
        return tt_obs.play(tt_obs.clone(demos, epochs=1), 20).drift

    assert drift(1).share > 0.8 > 0.1 > drift(200).share


def test_an_expert_may_read_the_ram(tmp_path):
    def follow_ball(ram):
        return 2 if int(ram[54]) < int(ram[60]) else 3

    (episode,) = tt_obs.record(
        "Pong", tt_obs.on_ram(follow_ball), episodes=1, max_steps=99, out=tmp_path
    )
    assert set(episode.actions) == {2, 3}


@pytest.mark.needs("imitation")
def test_dagger_learns(tmp_path):
    agent = tt_obs.dagger(
        toy.ID, toy.expert(), out=tmp_path, rounds=3, steps_per_round=320, effort=300
    )
    assert tt_obs.play(agent, 20, expert=toy.expert()).normalized > 0.6
