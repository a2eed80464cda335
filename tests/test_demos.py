import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import PPO

import tt_obs
from tests import plain
from tt_obs.demos.latents import Latents
from tt_obs.envs.rollout import start_game

TRACE = Path(__file__).parents[1] / "experiments/traces/Breakout.json"


def test_the_store_is_lossless_and_small(demos):
    env, episode = gym.make("ALE/Pong-v5"), demos[1]
    first = start_game(env, episode.seed)
    steps = [env.step(action) for action in episode.actions]
    np.testing.assert_array_equal(episode.frames, [first, *(step[0] for step in steps)])
    np.testing.assert_array_equal(episode.rewards, [step[1] for step in steps])
    assert episode.path.stat().st_size / len(episode) < 1000
    assert demos.info.env.kwargs["repeat_action_probability"] == 0.25


def test_slices_batches_and_single_frames(demos, frames):
    assert (len(demos), len(demos[1:]), demos.frame_count) == (3, 2, 1203)
    batches = list(demos.batches(500))
    assert list(map(len, batches)) == [500, 500, 203]
    np.testing.assert_array_equal(np.concatenate(batches), frames)
    times = np.array([400, 0, 83, 82, 83])
    np.testing.assert_array_equal(demos[0].frames_at(times), frames[times])


def test_training_windows_equal_the_wrappers_stacks(demos, encoder):
    latents = Latents(demos, encoder, 3)
    episodes = [plain.stacked(encoder, episode.frames, 3) for episode in demos]
    found = np.concatenate([latents.observations(steps) for steps in latents.spans()])
    plain.assert_observations_match(found, np.concatenate([e[:-1] for e in episodes]))
    plain.assert_observations_match(latents.episode_observations(1), episodes[1])
    assert latents.values.shape == (demos.frame_count, encoder.latent_size)


def test_callables_and_sb3_models_record(tmp_path):
    constant = tt_obs.record("pong", lambda frame: 3, episodes=1, max_steps=9, out=tmp_path / "a")
    assert list(constant[0].actions) == [3] * 9
    model = PPO("CnnPolicy", gym.make("ALE/Pong-v5"), n_steps=64, seed=0)
    (episode,) = tt_obs.record("Pong", model, episodes=1, max_steps=9, out=tmp_path / "b")
    chosen, _ = model.predict(episode.frames[:-1], deterministic=True)
    np.testing.assert_array_equal(episode.actions, chosen)


def test_noise_changes_what_is_taken_but_not_what_is_learned(tmp_path):
    (episode,) = tt_obs.record(
        "Pong", lambda _: 3, episodes=1, noise=0.3, max_steps=200, out=tmp_path
    )
    assert set(episode.actions) == {3}
    assert 0.15 < np.mean(episode.taken != 3) < 0.35
    env = gym.make("ALE/Pong-v5")
    start_game(env, episode.seed)
    np.testing.assert_array_equal([env.step(a)[0] for a in episode.taken], episode.frames[1:])


def test_one_life_ends_before_the_game(tmp_path):
    life, game = (
        tt_obs.record("Breakout", "random", episodes=1, one_life=one, out=tmp_path / str(one))[0]
        for one in (True, False)
    )
    assert life.terminated
    assert game.terminated
    assert len(life) < len(game) / 2


@pytest.mark.parametrize(
    ("game", "options", "message"),
    [
        ("Pnog", {}, "Did you mean Pong"),
        ("Tennis", {}, "scripted player"),
        ("Pong", {"expert": 5}, "as the expert"),
        ("Pong", {"expert": lambda frame: 6}, "from 0 to 5, got 6"),
        ("Pong", {"episodes": 0}, "episodes"),
        ("Pong", {"env_kwargs": {"full_action_space": True}}, "minimal action set"),
        ("CartPole-v1", {"expert": "random"}, "uint8"),
    ],
)
def test_a_bad_recording_is_refused_and_leaves_nothing(tmp_path, game, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tt_obs.record(game, out=tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


def test_recording_overwrites_nothing(demo_folder):
    before = {path: path.read_bytes() for path in demo_folder.iterdir()}
    with pytest.raises(FileExistsError):
        tt_obs.record("Pong", out=demo_folder)
    assert {path: path.read_bytes() for path in demo_folder.iterdir()} == before


def test_a_damaged_folder_names_the_file(demo_folder, tmp_path):
    folder = shutil.copytree(demo_folder, tmp_path / "copy")
    episode = folder / "episode-000001.safetensors"
    episode.write_bytes(episode.read_bytes()[:-10])
    with pytest.raises(tt_obs.FormatError, match=episode.name):
        tt_obs.load_demos(folder)
    with pytest.raises(FileNotFoundError, match="tt-obs record"):
        tt_obs.load_demos(tmp_path)


def test_a_trace_replays_to_its_scores(tmp_path):
    trace = json.loads(TRACE.read_text())
    demos = tt_obs.import_trace(TRACE, tmp_path / "out", episodes=2)
    assert demos.scores == [episode["score"] for episode in trace["episodes"][:2]]
    assert list(demos[1].actions) == trace["episodes"][1]["actions"]
    assert demos.info.source == trace["source"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"episodes": [{"seed": 0, "actions": [1, 2], "last_frame_sha256": "0"}]}, "replay"),
        ({"episodes": [{"seed": 0, "actions": [1, 17]}]}, "from 0 to 3 .* got 17"),
        ({"episodes": [{"actions": [1]}]}, "lacks 'seed'"),
        ({"episodes": []}, "Expected episodes"),
        ({"env_id": ""}, "--env"),
        ({"env_id": "this:Nothing-v0"}, "registered environment"),
        ({"env_kwargs": {"colour": 1}}, "settings that"),
        ({"env_kwargs": {"frameskip": "n/a"}}, "settings that"),
    ],
)
def test_a_bad_trace_is_refused(tmp_path, capsys, change, message):
    (tmp_path / "trace.json").write_text(json.dumps(json.loads(TRACE.read_text()) | change))
    with pytest.raises(ValueError, match=message):
        tt_obs.import_trace(tmp_path / "trace.json", tmp_path / "out")
    assert not (tmp_path / "out").exists()
    assert "Zen of Python" not in capsys.readouterr().out
