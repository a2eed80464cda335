"""Kills, full disks and second writers."""

import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import tt_obs
from tests import plain, toy
from tt_obs import checkpoints, files
from tt_obs.optimization import Setting

RECORD = "record Breakout --expert random --episodes 4 --noise 0.1 --out out"
# Checkpoints after every epoch, and a cap on file size, which fails writes as a full disk does.
PRELUDE = """
import resource, sys
from tt_obs import cli
cap = int(sys.argv.pop(1))
if cap:
    resource.setrlimit(resource.RLIMIT_FSIZE, (cap, cap))
if sys.argv[1] == "train":
    from tt_obs import checkpoints
    checkpoints.SECONDS_BETWEEN = 0
cli.main()
"""


def start(line, folder, cap=0):
    command = [sys.executable, "-c", PRELUDE, str(cap), *line.split()]
    return subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True)


def kill_at(process, folder, pattern):
    while not any(folder.glob(pattern)):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)
    process.kill()
    process.communicate()
    assert process.returncode == -signal.SIGKILL


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken") / "out"
    return tt_obs.record("Breakout", "random", episodes=4, noise=0.1, out=out)


@pytest.mark.parametrize("moment", [".lock", "episode-000001*"])
def test_a_killed_recording_goes_on(unbroken, tmp_path, command, moment):
    kill_at(start(RECORD, tmp_path), tmp_path, f"out/{moment}")
    (tmp_path / "out/.0123456789ab.episode-000002.safetensors").mkdir()
    written = {path: path.stat().st_mtime_ns for path in tmp_path.glob("out/episode*")}
    assert "4 episodes" in command(RECORD)
    assert tt_obs.load_demos(tmp_path / "out").checksums == unbroken.checksums
    assert names(tmp_path / "out") == names(unbroken[0].path.parent)
    assert all(path.stat().st_mtime_ns == then for path, then in written.items())


def test_a_killed_import_goes_on(demos, tmp_path, command):
    frames = demos[0].frames[:400]
    np.savez(
        tmp_path / "in.npz", obs=frames, actions=np.arange(400), dones=np.arange(400) % 10 == 9
    )
    kill_at(start("import in.npz --out out", tmp_path), tmp_path, "out/episode-000002*")
    assert 3 <= len(tt_obs.load_demos(tmp_path / "out")) < 40
    assert "40 episodes" in command("import in.npz --out out")
    found = np.concatenate([e.frames[:-1] for e in tt_obs.load_demos(tmp_path / "out")])
    np.testing.assert_array_equal(found, frames)


def test_a_full_disk_keeps_finished_episodes(tmp_path, command):
    frames = np.concatenate([plain.sprites(10), plain.waves(30)])
    np.savez(tmp_path / "in.npz", obs=frames, actions=np.arange(40), dones=np.arange(40) == 9)
    _, error = start("import in.npz --out out", tmp_path, cap=20_000).communicate()
    assert error.startswith("Error:")
    assert names(tmp_path / "out") == ["demos.json", "episode-000000.safetensors"]
    assert "2 episodes" in command("import in.npz --out out")


@pytest.mark.parametrize(
    ("line", "result"),
    [
        ("fit demos --encoder vae --latent-size 4 --epochs 2 --out {}", ""),
        ("train demos --encoder tt --epochs 12 --out {}", "/policy.safetensors"),
    ],
    ids=["fit", "train"],
)
def test_killed_training_ends_as_an_unbroken_run_does(tmp_path, command, line, result):
    tt_obs.fit_tt(toy.record(tmp_path / "demos", episodes=4)).save(tmp_path / "tt")
    kill_at(start(line.format("out"), tmp_path), tmp_path, "out.checkpoints/[0-9a-f]*")
    assert not (tmp_path / "out").exists()
    command(line.format("out"))
    command(line.format("whole"))
    assert (tmp_path / "out.jsonl").read_text().count('"step": 1,') == (
        (tmp_path / "whole.jsonl").read_text().count('"step": 1,')
    )
    kind = "policy" if result else "encoder"
    ours, theirs = (files.read(f"{tmp_path}/{name}{result}", kind) for name in ("out", "whole"))
    for name, tensor in theirs.tensors.items():
        np.testing.assert_allclose(ours.tensors[name], tensor, atol=1e-5)
    assert "Done before" in command(line.format("out"))
    assert "already there" in command(line.format("out") + " --seed 1")
    assert not list(tmp_path.glob("*.checkpoints"))


def test_a_killed_tensor_train_fit_starts_again(demo_folder, tmp_path, command):
    line = f"fit {demo_folder} --out out"
    kill_at(start(line, tmp_path), tmp_path, "out.jsonl")
    assert "Fitted" in command(line)
    assert names(tmp_path) == ["out", "out.jsonl"]


@pytest.mark.parametrize("trainer", ["paper", "default", "autoencoder"])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, monkeypatch, trainer):
    class Crash(tt_obs.Tracker):
        def log(self, phase, step, **values):
            steps.append(step)
            if steps == [1, 2, 3]:
                raise KeyboardInterrupt

    def train(**options):
        if trainer == "autoencoder":
            fitted = tt_obs.fit_autoencoder(demos, 4, settings=[Setting(1e-3, 0)], **options)
            return fitted.encode(demos[0].frames)
        agent = tt_obs.clone(demos, encoder, trainer, **options)
        return np.concatenate([array.ravel() for array in agent.weights.values()])

    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN", 0)
    demos, steps = toy.record(tmp_path / "demos", episodes=4), []
    encoder = tt_obs.fit_tt(demos)
    options = {"epochs": 4, "checkpoints": tmp_path / "kept", "tracker": Crash(tmp_path / "log")}
    with pytest.raises(KeyboardInterrupt):
        train(**options)
    np.testing.assert_array_equal(train(**options), train(epochs=4))
    assert steps == [1, 2, 3, 3, 4]


def test_a_second_writer_is_refused(unbroken, tmp_path, command):
    first = start(RECORD, tmp_path)
    while not (tmp_path / "out/demos.json").exists():
        assert first.poll() is None
        time.sleep(0.002)
    first.send_signal(signal.SIGSTOP)
    assert "running there" in command(RECORD)
    first.send_signal(signal.SIGCONT)
    first.communicate()
    assert tt_obs.load_demos(tmp_path / "out").checksums == unbroken.checksums


@pytest.mark.parametrize(
    "change",
    [{"seed": 1}, {"max_steps": 5}, {"episodes": 1}, {"noise": 0.1}, {"expert": lambda _: 1}],
)
def test_another_job_never_joins_a_folder(tmp_path, change):
    options = {"expert": lambda _: 0, "episodes": 2, "out": tmp_path}
    before = tt_obs.record(toy.ID, **options).checksums
    with pytest.raises(FileExistsError, match="already there"):
        tt_obs.record(toy.ID, **options | {"episodes": 3} | change)
    assert tt_obs.record(toy.ID, **options | {"episodes": 3}).checksums[:2] == before
