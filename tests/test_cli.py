import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tt_obs
from tests.offline import offline_records

ROOT = Path(__file__).parents[1]
QUICK = "--episodes 2 --max-steps 300 --latent-size 32 --epochs 2 --games 2"


def test_the_steps_one_by_one(command, tmp_path):
    assert "2 episodes, 402 frames" in command(
        "record Pong --episodes 2 --max-steps 200 --out demos"
    )
    assert "20 latent entries" in command(
        "fit demos --latent-size 20 --tiles 2 2 --out e.safetensors"
    )
    assert "30 latent" in command(
        "fit demos --latent-size 30 --start e.safetensors --out f.safetensors"
    )
    assert "Trained" in command(
        "train demos --encoder f.safetensors --recipe paper --epochs 1 --out a"
    )
    assert len(json.loads(command("play a --games 2 --json"))["games"]) == 2
    assert "play-2.mp4" in command("play a --games 1")
    rows = [json.loads(line) for line in (tmp_path / "a.jsonl").read_text().splitlines()]
    assert rows[0]["recipe"] == "paper"
    assert sum(key.startswith("loss") for row in rows for key in row) == 9


def test_a_vae_drops_in(command):
    command("record Pong --episodes 2 --max-steps 7 --out demos")
    assert "8 latent" in command("fit demos --encoder vae --latent-size 8 --epochs 1 --out vae")
    assert "Trained" in command("train demos --encoder vae --epochs 1 --out agent")
    assert "Score" in command("play agent --games 1")
    assert "got tiles" in command("fit demos --encoder vae --tiles 2 2 --out other")


def test_inspect_shows_that_a_loose_epsilon_erases_the_ball(command, demo_folder, tmp_path):
    lost = {}
    for epsilon in (0.003, 0.05):
        command(f"fit {demo_folder} --episodes 2 --epsilon {epsilon} --out e{epsilon}.st")
        text = command(f"inspect e{epsilon}.st {demo_folder}")
        lost[epsilon] = int(re.search(r"fitted episodes \(2\).* (\d+)% of motion lost", text)[1])
        assert "unseen episodes (1)" in text
    assert lost[0.003] < 25 < 85 < lost[0.05]
    assert "Worst frames" in (tmp_path / "e0.05-inspection-1.html").read_text()


def test_import(command):
    trace = ROOT / "experiments/traces/Qbert.json"
    assert "1 episodes" in command(f"import {trace} --episodes 1 --out demos")


@pytest.mark.needs("wandb")
def test_a_run_leaves_its_results_and_a_whole_wandb_run(command, tmp_path):
    assert "normalised" in command(f"run Pong --out out {QUICK} --wandb")
    out = tmp_path / "out"
    metrics = json.loads((out / "metrics.json").read_text())
    assert list(metrics["seconds"]) == ["record", "fit", "encode", "train", "play", "evaluate"]
    assert tt_obs.play(out / "agent", 2).games == metrics["score"]["games"]
    assert f"{metrics['accuracy']:.3f}" in (out / "report.html").read_text()
    records = offline_records(out)
    (run,) = [record.run for record in records if record.HasField("run")]
    assert {item.key: item.value_json for item in run.config.update}["latent_size"] == "32"
    items = [item for r in records for item in (*r.history.item, *r.summary.update)]
    keys = [item.key or item.nested_key[0] for item in items]
    assert {"fit/latent_size", "reconstructions", "play", "encoder", "score"} <= set(keys)
    assert {i.value_json for i, key in zip(items, keys, strict=True) if key == "train/step"} == {
        "1",
        "2",
    }
    (artifact,) = [record.artifact for record in records if record.HasField("artifact")]
    assert {entry.path for entry in artifact.manifest.contents} == {
        "encoder.safetensors",
        "policy.safetensors",
    }


def test_a_players_name_stays_text_in_the_report(tmp_path):
    def expert(frame):
        return 2

    expert.__name__ = "<script>alert(1)</script>"
    options = {"episodes": 2, "max_steps": 60, "latent_size": 4, "epochs": 1, "games": 1}
    tt_obs.run("Pong", tmp_path, expert=expert, **options)
    page = (tmp_path / "report.html").read_text()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run Pnog --out out", "Did you mean Pong"),
        ("run Pong --out out --epsilon 2", "between 0 and 1"),
        ("run Pong --out out --recipe best", "recipe among"),
        ("run Pong --out out --episodes 1", "at least 2"),
        ("run Pong --out out --device cuda:99", "device"),
        ("run Pong --out .", "already there"),
        ("record Pong --out notes", "already there"),
        ("fit missing --out out", "demos.json"),
        ("import notes --out out", "action trace"),
        ("export missing --out a-v0", "demos.json"),
        ("play missing", "policy file"),
    ],
)
def test_mistakes_get_one_line_and_change_nothing(command, tmp_path, line, message):
    (tmp_path / "notes").write_text("mine")
    assert message in command(line)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_missing_extra_names_the_install_command(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "imitation", None)
    assert 'pip install ".[imitation]"' in command("run Pong --out out --recipe imitation")


def test_help_loads_no_heavy_library():
    line = [sys.executable, "-X", "importtime", "-m", "tt_obs", "--help"]
    result = subprocess.run(line, capture_output=True, text=True, check=True)
    loaded = {row.split("|")[-1].strip() for row in result.stderr.splitlines()}
    assert "record" in result.stdout
    assert not loaded & {"torch", "numba", "scipy", "matplotlib"}
