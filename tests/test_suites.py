"""EIRLI's ten tasks. Each suite's tests run where it is installed."""

import sys

import gymnasium as gym
import numpy as np
import pytest

import experiments.magical  # noqa: F401
import tt_obs
from tt_obs.envs.settings import EnvSettings
from tt_obs.evaluation.gameplay import expert_score

DMC, PROCGEN, MAGICAL = map(pytest.mark.needs, ("dm_control", "envpool", "magical"))


@pytest.mark.parametrize(
    ("env_id", "games", "least"),
    [
        pytest.param("DMC/cheetah-run-v0", 2, 250, marks=DMC),
        pytest.param("DMC/finger-spin-v0", 1, 150, marks=DMC),
        pytest.param("DMC/reacher-easy-v0", 2, 900, marks=DMC),
        pytest.param("Procgen/coinrun-v0", 10, 6, marks=PROCGEN),
        pytest.param("Procgen/fruitbot-v0", 3, 10, marks=PROCGEN),
        pytest.param("Procgen/jumper-v0", 10, 5, marks=PROCGEN),
        pytest.param("Procgen/miner-v0", 5, 7, marks=PROCGEN),
        pytest.param("MAGICAL/MoveToRegion-v0", 1, 1, marks=MAGICAL),
        pytest.param("MAGICAL/MoveToCorner-v0", 1, 0.9, marks=MAGICAL),
        pytest.param("MAGICAL/MatchRegions-v0", 1, 0.5, marks=MAGICAL),
    ],
)
def test_a_scripted_player_scores(env_id, games, least):
    assert expert_score("scripted", EnvSettings.of(env_id), range(games), None) >= least


@pytest.mark.parametrize(
    ("env_id", "size"),
    [
        pytest.param("DMC/reacher-easy-v0", 100, marks=DMC),
        pytest.param("Procgen/miner-v0", 64, marks=PROCGEN),
        pytest.param("MAGICAL/MoveToRegion-v0", 96, marks=MAGICAL),
    ],
)
def test_a_recording_replays_from_its_seed(env_id, size, tmp_path):
    (episode,) = tt_obs.record(env_id, episodes=1, seed=3, noise=0.3, max_steps=8, out=tmp_path)
    with gym.make(env_id) as env:
        frames = [env.reset(seed=3)[0], *(env.step(action)[0] for action in episode.taken)]
    np.testing.assert_array_equal(frames, episode.frames)
    assert episode.frame_shape == (size, size, 3)
    assert not np.array_equal(frames[0], frames[-1])


@PROCGEN
def test_procgen_tests_on_other_levels():
    for variant, first in (("train", 0), ("test", 1000)):
        with gym.make("Procgen/coinrun-v0", variant=variant) as env:
            levels = {env.reset(seed=seed)[1]["level"] for seed in range(20)}
        assert len(levels) > 10
        assert levels <= set(range(first, first + 100))


@pytest.mark.parametrize(
    ("env_id", "module", "command"),
    [
        ("DMC/finger-spin-v0", "dm_control.suite", r'pip install ".\[dmc\]"'),
        ("Procgen/miner-v0", "envpool", r'pip install ".\[procgen\]"'),
        ("MAGICAL/MatchRegions-v0", "pyglet", "pip install --no-deps -r"),
    ],
)
def test_a_missing_suite_names_its_install_command(env_id, module, command, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=command):
        tt_obs.record(env_id, out=tmp_path / "demos")
