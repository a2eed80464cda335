from dataclasses import replace

import av
import numpy as np
import pytest

import tt_obs
from tests import plain
from tt_obs.envs.rollout import start_game
from tt_obs.evaluation.gameplay import FRESH_SEED, expert_score
from tt_obs.evaluation.statistics import normalized_score, standard_error


def test_statistics():
    assert standard_error([1, 2, 3, 4]) == pytest.approx(0.6455, abs=1e-4)
    assert standard_error([1]) is None
    assert normalized_score(0, random=-20, demonstrator=20) == 0.5
    assert normalized_score(0, random=5, demonstrator=4) is None


def test_reconstruction_error_matches_its_formulas(encoder, demos):
    frames = demos[2].frames
    mse = np.mean((encoder.decode(encoder.encode(frames)) - frames) ** 2, (1, 2, 3), np.float64)
    found = tt_obs.reconstruction_error(encoder, demos[2:])
    assert found.mse == pytest.approx(mse.mean(), rel=1e-3)
    assert found.psnr == pytest.approx(np.mean(10 * np.log10(255**2 / mse)), rel=1e-3)
    assert found.relative == pytest.approx(plain.error(encoder, frames), rel=1e-3)


def test_play_scores_what_the_policy_scores_through_the_wrapper(agent, tmp_path):
    scores = tt_obs.play(agent, 2, seed=50, video=tmp_path / "play.mp4")
    assert scores.max_steps == 400
    raw = agent.origin.env.make()
    env = tt_obs.LatentObservation(raw, agent.encoder)
    observation, total = env._stacker.reset(start_game(raw, 51)), 0
    for _ in range(400):
        observation, reward, *_ = env.step(agent.policy.predict(observation, deterministic=True)[0])
        total += reward
    assert scores.games[1] == total
    assert scores.normalized == normalized_score(scores.mean, scores.random, scores.demonstrator)
    with av.open(tmp_path / "play.mp4") as video:
        assert [frame.height for frame in video.decode(video=0)] == [420] * 400


def test_a_stored_score_counts_only_under_its_own_settings(agent):
    origin = agent.origin
    for kwargs in ({}, {"frameskip": 4}, {"render_mode": "rgb_array"}):
        assert origin.score_under(origin.settings(None, kwargs), 400) == origin.demonstrator_score
    assert origin.score_under(origin.settings(None, None), 300) is None
    harder = tt_obs.play(agent, 1, env_kwargs={"difficulty": 3})
    settings = origin.settings(None, {"difficulty": 3})
    expected = expert_score("scripted", settings, range(FRESH_SEED, FRESH_SEED + 1), 400)
    assert harder.demonstrator == expected != origin.demonstrator_score


def test_the_demonstrator_plays_where_demonstrations_understate_it(encoder, tmp_path):
    noisy = tt_obs.record("Pong", episodes=1, noise=0.5, max_steps=400, out=tmp_path / "noisy")
    clean = tt_obs.record("Pong", episodes=1, seed=7, max_steps=400, out=tmp_path / "clean")
    agent = tt_obs.clone(noisy, encoder, epochs=1)
    assert tt_obs.play(agent, 1, seed=7).demonstrator == clean[0].score != noisy[0].score
    agent.origin = replace(agent.origin, source="someone")
    assert tt_obs.play(agent, 1).normalized is None
