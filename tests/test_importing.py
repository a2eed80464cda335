import io
import json
import pickle
import tarfile
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image

import tt_obs
from experiments.benchmarks.footage import write_images, write_log, write_video
from tests import plain, toy
from tests.foreign.write import episodes as foreign_episodes

FOREIGN = Path(__file__).parent / "foreign"


@pytest.fixture(scope="module")
def games(demos):
    """Two short Pong episodes: T + 1 frames, actions and rewards."""
    return [
        (demos[i].frames[60 : 61 + n], np.arange(n) % 6, np.arange(n) % 3 - 1.0)
        for i, n in enumerate((12, 9))
    ]


def assert_same(demos, games, *, last_frame=True):
    assert len(demos) == len(games)
    for episode, (frames, actions, rewards) in zip(demos, games, strict=True):
        np.testing.assert_array_equal(episode.frames[:-1], frames[:-1])
        np.testing.assert_array_equal(episode.frames[-1], frames[-1 if last_frame else -2])
        np.testing.assert_array_equal(episode.actions, actions)
        np.testing.assert_array_equal(episode.rewards, rewards)


def imported(source, **options):
    out = source.parent / f"out{len(list(source.parent.iterdir()))}"
    tt_obs.import_demos(source, out, **options)
    return tt_obs.load_demos(out)


def archive(folder, **arrays):
    np.savez_compressed(folder / "play.npz", **arrays)
    return folder / "play.npz"


@pytest.mark.parametrize("last_frame", [True, False])
@pytest.mark.parametrize("form", [np.uint8, np.int64, "channels first", "bgr"])
def test_a_plain_archive_is_brought_to_the_games_form(games, tmp_path, last_frame, form):
    frames, actions, rewards = zip(*games, strict=True)
    frames = np.concatenate([f if last_frame else f[:-1] for f in frames])
    forms = {"channels first": frames.transpose(0, 3, 1, 2), "bgr": frames[..., ::-1]}
    path = archive(
        tmp_path,
        obs=forms[form] if form in forms else frames.astype(form),
        actions=np.concatenate(actions)[:, None].astype(np.float32),
        rewards=np.concatenate(rewards),
        episode_starts=np.isin(np.arange(21), (0, 12)),
    )
    demos = imported(path, env_id="Pong")
    assert_same(demos, games, last_frame=last_frame)
    assert demos.info.action_space == gym.spaces.Discrete(6)


def test_files_of_d3rlpy_and_of_imitations_older_releases(tmp_path):
    older = tt_obs.import_demos(FOREIGN / "imitation.npz", tmp_path / "a")
    assert_same(older, foreign_episodes())
    buffer = tt_obs.import_demos(FOREIGN / "d3rlpy.h5", tmp_path / "b")
    first = [(f.transpose(0, 3, 1, 2), a, r) for f, a, r in foreign_episodes()]
    assert_same(buffer, first, last_frame=False)
    for demos in (older, buffer):
        assert [episode.terminated for episode in demos] == [True, False]


@pytest.mark.needs("imitation")
def test_imitations_arrow_folders(tmp_path):
    from imitation.data import serialize, types

    games = foreign_episodes()
    trajectories = [types.TrajectoryWithRew(f, a, None, True, r) for f, a, r in games]
    serialize.save(tmp_path / "arrow", trajectories)
    assert_same(imported(tmp_path / "arrow"), games)


def write_minari(folder, space, action_space, buffers, spec=None, **options):
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    folder.mkdir()
    storage = MinariStorage.new(folder / "data", space, action_space, spec, **options)
    storage.update_episodes(
        EpisodeBuffer(
            seed=7,
            observations=frames,
            actions=actions,
            rewards=list(rewards),
            terminations=[False] * (len(actions) - 1) + [True],
            truncations=[False] * len(actions),
        )
        for frames, actions, rewards in buffers
    )
    return folder


@pytest.mark.parametrize("jpeg", [False, True])
@pytest.mark.parametrize("kind", ["hdf5", "arrow", "parquet"])
def test_minari_data_sets_read_as_minari_reads_them(games, tmp_path, kind, jpeg):
    from minari.dataset.minari_storage import MinariStorage

    env = gym.make("ALE/Pong-v5", repeat_action_probability=0.1)
    spaces, options = (env.observation_space, env.action_space), {"jpeg_encoding": jpeg}
    folder = write_minari(tmp_path / "m", *spaces, games, env.spec, data_format=kind, **options)
    demos, theirs = imported(folder), MinariStorage.read(folder / "data").get_episodes([0, 1])
    assert_same(demos, [(e["observations"], e["actions"], e["rewards"]) for e in theirs])
    assert (demos.info.lossy, demos[0].seed) == (jpeg, 7)
    assert demos.info.env.kwargs["repeat_action_probability"] == 0.1


@pytest.mark.parametrize("kind", ["hdf5", "arrow"])
def test_minari_dictionaries_and_continuous_actions(tmp_path, kind):
    demos = toy.record(tmp_path / "d", "continuous", "dict", episodes=1)
    (episode,), env = demos, demos.info.env.make()
    seen = {"screen": episode.frames, "goal": episode.states.astype(np.float32)}
    buffers = [(seen, episode.actions, episode.rewards)]
    spaces = env.observation_space, env.action_space
    found = imported(write_minari(tmp_path / "m", *spaces, buffers, env.spec, data_format=kind))
    assert_same(found, [(episode.frames, episode.actions, episode.rewards)])
    np.testing.assert_array_equal(found[0].states, episode.states)


@pytest.mark.parametrize(
    ("actions", "looks"),
    [("discrete", "colour"), ("continuous", "dict"), ("multi-binary", "first")],
)
def test_an_export_to_minari_loses_nothing(tmp_path, actions, looks):
    import minari

    demos = toy.record(tmp_path / "d", actions, looks, episodes=2, noise=0.3)
    tt_obs.export_minari(demos, tmp_path / "toy-v0")
    dataset = minari.MinariDataset(tmp_path / "toy-v0/data")
    seen = dataset[1].observations
    np.testing.assert_array_equal(seen["screen"] if looks == "dict" else seen, demos[1].frames)
    assert dataset.recover_environment().action_space == demos.info.action_space
    back = imported(tmp_path / "toy-v0")
    assert back.info == demos.info
    for ours, theirs in zip(demos, back, strict=True):
        for name in ("frames", "states", "actions", "taken", "rewards", "terminated", "seed"):
            np.testing.assert_array_equal(getattr(theirs, name), getattr(ours, name))


@pytest.mark.parametrize("order", [1, -1])
def test_the_papers_data_set_in_either_colour_order(games, tmp_path, order):
    name = "PongNoFrameskip-v4"
    for number, (frames, actions, rewards) in zip((2, 10), games, strict=True):
        write_images(
            tmp_path / name / f"{name}-recorded_images-{number}", frames[:-1, ..., ::order]
        )
        columns = {
            "model selected actions": actions[:, None],
            "taken actions": 0 * actions[:, None],
        }
        paths = np.array(["C:\\frame.png"] * len(actions), object)
        np.savez(tmp_path / name / f"{name}_{number}.npz", obs=paths, rewards=rewards, **columns)
    demos = imported(tmp_path / name)
    assert_same(demos, games, last_frame=False)
    assert (demos.info.env.game, demos.info.one_life, demos[0].taken.max()) == ("Pong", True, 0)
    with pytest.raises(ValueError, match="--channels"):
        imported(tmp_path / name, env_id="none")


def test_atari_head_is_thinned_to_the_games_steps(games, tmp_path):
    frames, folder = games[0][0][:12], tmp_path / "pong"
    folder.mkdir()
    lines = ["frame_id,episode_id,score,duration(ms),unclipped_reward,action,gaze_positions"]
    lines += [f"RZ_1_{t + 1},null,0,50,1,{'null' if t == 9 else t + 3},1.5,2.5" for t in range(12)]
    (folder / "7_RZ_1.txt").write_text("\n".join(lines))
    with tarfile.open(folder / "7_RZ_1.tar.bz2", "w:bz2") as tar:
        for t in np.random.default_rng(0).permutation(12):
            Image.fromarray(frames[t]).save(image := io.BytesIO(), "PNG")
            member = tarfile.TarInfo(f"7_RZ_1/RZ_1_{t + 1}.png")
            member.size = image.tell()
            tar.addfile(member, io.BytesIO(image.getvalue()))
    demos = imported(folder, label_delay=1)
    assert_same(demos, [(frames[[0, 4, 8, 11]], [4, 8, 11], [4, 4, 4])])
    assert demos.info.env.make().action_space.n == 18


def test_a_folder_of_lossless_video_and_images(games, tmp_path):
    folder = tmp_path / "mine"
    write_images(folder / "Ep10", games[1][0])
    write_video(folder / "ep2.mkv", games[0][0], "ffv1", "bgr0")
    names = np.array(["noop", "Fire", "RIGHT", "left", "fire+right", "LEFT_FIRE"])
    write_log(folder / "ep2.csv", names[games[0][1]], games[0][2])
    rows = zip(names[games[1][1]].tolist(), games[1][2].tolist(), strict=True)
    lines = [json.dumps({"action": action, "reward": reward}) for action, reward in rows]
    (folder / "ep10.jsonl").write_text("\n".join(lines))
    (folder / "notes.txt").write_text("mine")
    demos = imported(folder, env_id="Pong")
    assert_same(demos, games)
    assert not demos.info.lossy
    unnamed = imported(folder)
    assert unnamed.info.action_names[unnamed[0].actions[3]] == "LEFT"


def test_lossy_video_is_marked_and_its_pace_is_asked_for(games, tmp_path):
    frames, actions, _ = games[0]
    write_log(tmp_path / "v/ep1.csv", actions)
    write_video(tmp_path / "v/ep1.mp4", frames, rate=60)
    with pytest.raises(ValueError, match="--frame-skip 1"):
        imported(tmp_path / "v", env_id="Pong")
    demos = imported(tmp_path / "v", env_id="Pong", frame_skip=4)
    assert (demos.info.lossy, demos.info.rewarded) == (True, False)
    assert plain.relative(demos[0].frames, frames) < 0.1
    assert imported(tmp_path / "v", env_id="Pong", frame_skip=3).info.env.kwargs["frameskip"] == 3


@pytest.mark.parametrize(
    ("actions", "options", "count"),
    [
        ([0, 2, 5], {}, 6),
        ([0, 11, 12], {}, 18),
        (["UP", "NOOP", "FIRE"], {}, 18),
        ([0, 3, 4], {"action_set": "full"}, 18),
        ([0, 3, 4], {"action_set": "minimal"}, 6),
    ],
)
def test_the_action_set_is_settled(games, tmp_path, actions, options, count):
    path = archive(tmp_path, obs=games[0][0][:3], actions=actions)
    demos = imported(path, env_id="Pong", **options)
    assert demos.info.action_space.n == demos.info.env.make().action_space.n == count


@pytest.mark.parametrize(
    ("actions", "space"),
    [
        ([0, 4, 1], gym.spaces.Discrete(5)),
        ([[0, 1], [1, 1], [0, 0]], gym.spaces.MultiBinary(2)),
        ([[0, 1], [2, 1], [0, 3]], gym.spaces.MultiDiscrete([3, 4])),
        ([-0.5, 0, 1], gym.spaces.Box(-0.5, 1, (1,))),
    ],
)
def test_without_an_environment_the_actions_give_their_space(tmp_path, actions, space):
    demos = imported(archive(tmp_path, obs=plain.sprites(3), actions=actions))
    assert demos.info.action_space == space
    np.testing.assert_array_equal(demos[0].actions.ravel(), np.ravel(actions))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"actions": [0, 3, 4]}, "--action-set minimal or --action-set full"),
        ({"actions": [0, 1, 18]}, "from 0 to 17 at step 2"),
        ({"actions": [0, 1, np.nan]}, "at step 2"),
        ({"actions": ["NOOP", "JUMP", "FIRE"]}, "got 'JUMP'"),
        ({"actions": [0]}, "Mark where episodes end"),
        ({"actions": np.array([0, 1, print], object)}, "cannot be read safely"),
        ({"rewards": [1.0]}, "3 finite rewards"),
        ({"obs": np.zeros((3, 84, 84), np.uint8)}, "--env none"),
        ({"obs": np.full((3, 210, 160, 3), 0.5)}, "before any scaling"),
        ({"obs": np.zeros((3, 128), np.uint8)}, "Expected images"),
    ],
)
def test_what_would_go_wrong_is_refused_and_leaves_nothing(games, tmp_path, change, message):
    path = archive(tmp_path, **{"obs": games[0][0][:3], "actions": [0, 1, 2]} | change)
    with pytest.raises(ValueError, match=message):
        imported(path, env_id="Pong")
    assert list(tmp_path.iterdir()) == [path]


def test_actions_held_for_whole_steps_ask_for_the_frame_skip(games, tmp_path):
    frames = games[0][0][np.arange(160) % 2]
    path = archive(tmp_path, obs=frames, actions=np.repeat(np.arange(40) % 6, 4))
    with pytest.raises(ValueError, match="multiples of 4"):
        imported(path, env_id="Pong")
    assert list(imported(path, env_id="Pong", frame_skip=1)[0].actions) == list(np.arange(40) % 6)


def test_a_folder_with_a_hole_is_refused(games, tmp_path):
    frames, actions, _ = games[0]
    write_images(tmp_path / "v/ep1", frames)
    with pytest.raises(ValueError, match="beside action logs"):
        imported(tmp_path / "v")
    write_log(tmp_path / "v/ep1.csv", actions[:-3])
    with pytest.raises(ValueError, match="9 or 10 frames"):
        imported(tmp_path / "v")
    (tmp_path / "v/ep1/5.png").unlink()
    with pytest.raises(ValueError, match=r"6\.png after 4\.png"):
        imported(tmp_path / "v")


def test_files_cannot_run_code_or_reach_other_files(games, tmp_path, capsys):
    import h5py

    env = gym.make("ALE/Pong-v5")
    folder = write_minari(tmp_path / "m", env.observation_space, env.action_space, games, env.spec)
    metadata = json.loads((folder / "data/metadata.json").read_text())
    spec = {"id": "this:Game-v0", "entry_point": "this:s", "kwargs": {}}
    (folder / "data/metadata.json").write_text(
        json.dumps(metadata | {"env_spec": json.dumps(spec)})
    )
    assert imported(folder).info.env is None
    assert "Zen" not in capsys.readouterr().out
    with h5py.File(tmp_path / "linked.h5", "w") as file:
        file["num_episodes"] = h5py.ExternalLink(str(FOREIGN / "d3rlpy.h5"), "num_episodes")
    (tmp_path / "pickled.npz").write_bytes(pickle.dumps(print))
    write_log(tmp_path / "v/a.csv", games[0][1])
    write_video(tmp_path / "real.mp4", games[0][0])
    (tmp_path / "v/a.mp4").write_text("ffconcat version 1.0\nfile ../real.mp4\n")
    for name, message in (("linked.h5", "a link"), ("pickled.npz", "foreign"), ("v", "whole MP4")):
        with pytest.raises(ValueError, match=message):
            imported(tmp_path / name)


def test_a_truncated_archive_is_named(games, tmp_path):
    path = archive(tmp_path, obs=games[0][0], actions=games[0][1])
    with zipfile.ZipFile(path) as whole, zipfile.ZipFile(tmp_path / "cut.npz", "w") as cut:
        for name in whole.namelist():
            cut.writestr(name, whole.read(name)[:100_000])
    with pytest.raises(ValueError, match="that it claims"):
        imported(tmp_path / "cut.npz")
