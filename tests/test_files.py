import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

import tt_obs
from tests import plain
from tt_obs import files
from tt_obs.checkpoints import Checkpoint

STORED = Path(__file__).parent / "stored"


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    path = tmp_path_factory.mktemp("small") / "encoder.safetensors"
    tt_obs.fit_tt(plain.sprites(12, (8, 8, 3))).save(path)
    return path


def test_files_are_ordinary_safetensors(small, tmp_path):
    np.testing.assert_array_equal(load_file(small)["center"], tt_obs.load_encoder(small).center)
    (tmp_path / "plain").touch()
    assert small.stat().st_mode == (tmp_path / "plain").stat().st_mode


@given(place=st.floats(0, 1, exclude_max=True), bit=st.integers(0, 7), cut=st.booleans())
def test_damage_never_gives_another_encoder(small, place, bit, cut):
    data = bytearray(small.read_bytes())
    index = int(place**3 * len(data))
    data[index] ^= 1 << bit
    damaged = small.with_name("damaged")
    damaged.write_bytes(data[:index] if cut else data)
    with pytest.raises(tt_obs.FormatError, match="damaged"):
        tt_obs.load_encoder(damaged)


def test_foreign_files_are_named_as_such(tmp_path, demos):
    save_file({"weight": np.zeros(3)}, tmp_path / "other")
    (tmp_path / "pickled").write_bytes(pickle.dumps(print))
    for path, message in (
        (tmp_path / "other", "another program's"),
        (tmp_path / "pickled", "foreign"),
        (demos[0].path, "got a tt-obs episode file"),
    ):
        with pytest.raises(tt_obs.FormatError, match=message):
            tt_obs.load_encoder(path)
    with pytest.raises(FileNotFoundError, match="a folder"):
        tt_obs.load_encoder(tmp_path)


def test_a_later_version_asks_for_an_upgrade(small, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(files.VERSIONS, "encoder", 99)
        tt_obs.load_encoder(small).save(tmp_path / "later")
    with pytest.raises(tt_obs.FormatError, match="Upgrade"):
        tt_obs.load_encoder(tmp_path / "later")


def test_saving_overwrites_only_when_told_to(small, tmp_path):
    path, encoder = tmp_path / "mine", tt_obs.load_encoder(small)
    path.write_text("notes")
    with pytest.raises(FileExistsError, match="already there"):
        encoder.save(path)
    assert path.read_text() == "notes"
    encoder.save(path, overwrite=True)
    assert tt_obs.load_encoder(path) == encoder


def test_a_pickle_refuses_a_file_that_now_holds_another_encoder(small, tmp_path):
    path = shutil.copy(small, tmp_path)
    pickled = pickle.dumps(tt_obs.load_encoder(path))
    tt_obs.fit_tt(plain.sprites(9)).save(path, overwrite=True)
    with pytest.raises(ValueError, match="Expected encoder"):
        pickle.loads(pickled)


def test_a_failed_write_leaves_nothing(tmp_path):
    def fail():
        with files.replacing(tmp_path / "out") as draft:
            draft.write_text("half")
            raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        fail()
    assert not list(tmp_path.iterdir())


def test_files_of_format_version_1_open():
    demos, agent = tt_obs.load_demos(STORED / "v1/demos"), tt_obs.load_agent(STORED / "v1/agent")
    expected = np.load(STORED / "v1/expected.npz")
    frames = demos[0].frames
    np.testing.assert_array_equal(frames, expected["frames"])
    assert plain.relative(agent.encoder.encode(frames), expected["latents"]) < 1e-6
    assert [agent.act(frame) for frame in frames] == list(expected["actions"])


def test_files_of_format_version_2_open():
    demos, agent = tt_obs.load_demos(STORED / "v2/demos"), tt_obs.load_agent(STORED / "v2/agent")
    expected = np.load(STORED / "v2/expected.npz")
    for name in ("frames", "states", "taken"):
        np.testing.assert_array_equal(getattr(demos[0], name), expected[name])
    np.testing.assert_allclose(
        agent.encoder.encode(demos[0].frames), expected["latents"], atol=1e-5
    )
    actions = [agent.act(seen) for seen in demos.observations(0)]
    np.testing.assert_allclose(actions, expected["actions"], atol=1e-2)


def test_a_checkpoint_of_format_version_1_opens():
    weight = torch.zeros(2)
    optimizer = torch.optim.AdamW([weight])
    assert (
        Checkpoint(STORED / "v2/checkpoints", job="sample").restore({"w": weight}, [optimizer]) == 1
    )
    torch.testing.assert_close(weight, torch.tensor([0.99899, 2.00098]))
    torch.testing.assert_close(optimizer.state[weight]["exp_avg"], torch.tensor([0.05, -0.1]))
