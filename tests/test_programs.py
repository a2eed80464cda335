"""The programs in agents/, at a small size."""

import re
from importlib import import_module

import gymnasium as gym
import numpy as np
import pytest

import tt_obs

IMITATION = pytest.mark.needs("imitation")


def run(program, out, capsys, **options):
    import_module(f"agents.{program}").main(out=out, games=1, **options)
    return [float(score) for score in re.findall(r"Score (\S+)", capsys.readouterr().out)]


@pytest.mark.parametrize(
    ("program", "options", "result"),
    [
        pytest.param("clone_with_imitation", {"epochs": 2}, "agent", marks=IMITATION),
        pytest.param("gail_on_latents", {"steps": 1024}, "gail.zip", marks=IMITATION),
        ("ppo_on_latents", {"steps": 256}, "ppo.zip"),
        ("dqn_on_latents", {"steps": 400, "replay_megabytes": 1}, "dqn.zip"),
    ],
)
def test_a_program_trains_saves_and_scores(program, options, result, tmp_path, capsys):
    (score,) = run(program, tmp_path, capsys, episodes=2, max_steps=400, **options)
    assert np.isfinite(score)
    assert (tmp_path / result).exists()


def test_ppo_changes_the_clone_but_not_its_statistics(tmp_path, capsys):
    options = {"episodes": 1, "max_steps": 130, "steps": 512}
    assert len(run("fine_tune_with_ppo", tmp_path, capsys, **options)) == 2
    before, after = tt_obs.clone(tmp_path / "demos").weights, tt_obs.load_agent(tmp_path).weights
    assert 0 < np.abs(after["action.weight"] - before["action.weight"]).max() < 1e-2
    name = "network.convolutions.1.running_mean"
    np.testing.assert_array_equal(after[name], before[name])


@IMITATION
def test_dagger_runs_on_the_emulator(tmp_path, capsys):
    options = {"game": "Breakout", "rounds": 2, "steps_per_round": 130, "max_steps": 50}
    assert len(run("dagger_from_a_script", tmp_path, capsys, **options)) == 1
    first, *_, last = tt_obs.load_demos(tmp_path / "demos")
    np.testing.assert_array_equal(first.taken, first.actions)
    assert not np.array_equal(last.taken, last.actions)
    before, after = re.findall(
        r'"dagger".*"latent_size": (\d+)', (tmp_path / "log.jsonl").read_text()
    )
    assert int(before) < int(after) == tt_obs.load_agent(tmp_path).encoder.latent_size


@pytest.mark.needs("Box2D")
@pytest.mark.skipif("CarRacing-v3" not in gym.registry, reason="needs Gymnasium 1")
def test_a_clone_drives_with_continuous_actions(tmp_path, capsys):
    (score,) = run("clone_car_racing", tmp_path, capsys, episodes=1, max_steps=100)
    assert score > 10
    assert tt_obs.load_agent(tmp_path).origin.action_space.shape == (3,)
