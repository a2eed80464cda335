"""Damaged files, and files that claim too much."""

import io
import json
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import tt_obs
from experiments.benchmarks.footage import write_log
from tests import plain, toy
from tt_obs import files
from tt_obs.checkpoints import Checkpoint


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    demos = toy.record(folder / "demos", "continuous", "dict", episodes=1, noise=0.2)
    tt_obs.clone(demos, tt_obs.fit_tt(demos), epochs=1).save(folder / "agent")
    Checkpoint(folder / "kept").keep({"weight": torch.arange(9.0)}, [], done=1, epochs=1)
    np.savez_compressed(folder / "play.npz", obs=plain.sprites(5), actions=np.arange(5))
    return folder


def read_demos(folder):
    demos = tt_obs.load_demos(folder / "demos")
    return demos.info, demos[0].frames.tolist(), demos[0].actions.tolist()


def read_agent(folder):
    agent = tt_obs.load_agent(folder / "agent")
    seen = tt_obs.load_demos(folder / "demos").observations(0)
    return agent.origin, [agent.act(observation).tolist() for observation in seen]


def read_checkpoint(folder):
    weight = torch.zeros(9)
    return Checkpoint(folder / "kept").restore({"weight": weight}, []), weight.tolist()


def read_archive(folder):
    shutil.rmtree(folder / "out", ignore_errors=True)
    (episode,) = tt_obs.import_demos(folder / "play.npz", folder / "out")
    return episode.frames.tolist(), episode.actions.tolist()


@pytest.mark.parametrize(
    ("pattern", "read"),
    [
        ("demos/demos.json", read_demos),
        ("demos/episode*", read_demos),
        ("agent/encoder*", read_agent),
        ("agent/policy*", read_agent),
        ("kept/*", read_checkpoint),
        ("play.npz", read_archive),
    ],
)
@given(
    place=st.floats(0, 1, exclude_max=True),
    new=st.binary(max_size=4),
    length=st.sampled_from([0, 1, 4, 10**9]),
)
def test_damage_gives_a_clear_error_or_changes_nothing(stored, pattern, read, place, new, length):
    (path,) = stored.glob(pattern)
    whole, expected = path.read_bytes(), read(stored)
    start = int(place**2 * len(whole))
    try:
        with files.replacing(path) as draft:
            draft.write_bytes(whole[:start] + new + whole[start + length :])
        found = read(stored)
    except (ValueError, OSError) as error:
        found = str(error)
    finally:
        with files.replacing(path) as draft:
            draft.write_bytes(whole)
    assert found == expected or (found.startswith("Expected") and str(stored) in found)


def claim_in_archive(path, shape):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "|u1", "fortran_order": False, "shape": shape}
    )
    np.savez(path, **{"obs" if len(shape) == 1 else "actions": np.zeros((1, 8, 8), np.uint8)})
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("actions.npy" if len(shape) == 1 else "obs.npy", header.getvalue())


def test_files_that_claim_too_much_are_refused_under_a_memory_cap(stored, tmp_path):
    import h5py

    claim_in_archive(tmp_path / "frames.npz", (1, 10**5, 10**5, 3))
    claim_in_archive(tmp_path / "actions.npz", (10**11,))
    np.savez(tmp_path / "choices.npz", obs=plain.sprites(1), actions=[10**12])
    for name, frames, actions in (("frames", (1, 10**5, 10**5), (1,)), ("steps", (1,), (10**11,))):
        with h5py.File(tmp_path / f"{name}.h5", "w") as file:
            file.update({"num_episodes": 1, "rewards_0": [0], "terminated_0": 0})
            file.create_dataset("observations_0", frames, "u1", chunks=True)
            file.create_dataset("actions_0", actions, "u1", chunks=True)
    write_log(tmp_path / "picture/a.csv", [0])
    (tmp_path / "picture/a").mkdir()
    Image.new("1", (9000, 9000)).save(tmp_path / "picture/a/0.png")
    own = shutil.copytree(stored, tmp_path / "own")
    for kind, pattern in (("episode", "demos/episode*"), ("encoder", "agent/encoder*")):
        (path,) = own.glob(pattern)
        held = files.read(path, kind)
        files.write(path, kind, held.settings | {"frame_shape": [10**5, 10**5, 3]}, held.tensors)
    program = """
import json, pathlib, resource, psutil, tt_obs, tt_obs.encoders.tt, h5py
calls = [(tt_obs.import_demos, p, "out") for p in pathlib.Path().iterdir() if p.name != "own"]
calls += [(tt_obs.load_demos, "own/demos"), (tt_obs.load_agent, "own/agent")]
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**26,) * 2)
for function, *arguments in calls:
    try:
        function(*arguments)
    except ValueError as error:
        print(json.dumps(str(error)))
"""
    run = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    messages = list(map(json.loads, run.stdout.splitlines()))
    assert len(messages) == 8, run.stderr
    limits = ("24,883,200", "1,073,741,824", "65,536", "damaged")
    assert all(any(limit in message for limit in limits) for message in messages), messages
