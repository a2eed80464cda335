import csv
import socket
import subprocess
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import psutil
import pytest
import scipy.stats

import tt_obs
from tests.offline import offline_records
from tt_obs.reports.comparisons import compare
from tt_obs.reports.tables import write_csv
from tt_obs.study import executors, running, stages
from tt_obs.study.config import read_config
from tt_obs.study.plan import plan, split_episodes

EXPERIMENTS = Path(__file__).parents[1] / "experiments"
TINY = """
games = ["Breakout"]
episodes = [1]
games_played = 1
{}
[demos]
max_steps = 12
[split]
test = 1
[autoencoder]
epochs = 1
learning_rates = [1e-3]
weight_decays = [0.01]
[predictor]
recipe = "predictor"
epochs = 1
"""


def config(folder, lines=""):
    (folder / "tiny.toml").write_text(TINY.format(lines))
    return folder / "tiny.toml"


def wait_for(folder, pattern):
    deadline = time.monotonic() + 120
    while not list(folder.glob(pattern)):
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def in_process(monkeypatch):
    """Run stages here, sparing each the start of a process; return the names of those run."""
    names = []

    def submit(function, stage, *arguments):
        names.append(stage.name)
        future = Future()
        try:
            future.set_result(function(stage, *arguments))
        except RuntimeError as error:
            future.set_exception(error)
        return future

    monkeypatch.setattr(running, "local_processes", lambda workers: nullcontext(submit))
    return names


def test_a_failed_cell_fails_alone_and_only_it_runs_again(tmp_path, in_process, monkeypatch):
    def flaky(kind, *arguments, **options):
        if kind == "vae":
            raise RuntimeError("<b>no memory</b>")
        return fit(kind, *arguments, **options)

    path, out = config(tmp_path, 'encoders = ["tt", "ae", "vae", "pixels"]'), tmp_path / "out"
    fit = stages.fit_encoder
    with monkeypatch.context() as patch:
        patch.setattr(stages, "fit_encoder", flaky)
        assert ["error" in row for row in tt_obs.run_study(path, out)] == [
            False,
            False,
            True,
            False,
        ]
    assert "&lt;b&gt;no memory" in (out / "report.html").read_text()
    in_process.clear()
    rows = tt_obs.run_study(path, out)
    assert ["-vae-" in name for name in in_process] == [True] * 3
    assert [row["latent_size"] for row in rows] == [rows[0]["latent_size"]] * 3 + [100_800]
    summary = list(csv.DictReader((out / "summary.csv").read_text().splitlines()))
    assert [float(row["accuracy"]) for row in summary] == [row["accuracy"] for row in rows]
    projected = (
        450 * rows[1]["fit_seconds"] + rows[1]["encode_seconds"] + 50 * rows[1]["train_seconds"]
    )
    assert float(summary[1]["projected_seconds"]) == pytest.approx(projected)


EIRLI = """
games = ["tests.toy:Toy-v0"]
encoders = ["tt", "ceb"]
episodes = [2]
seeds = [0, 1]
games_played = 2
demos.expert = "random"
split.test = 1
predictor = { recipe = "predictor", epochs = 1 }
[eirli]
methods = ["pretrain", "joint"]
algorithms = ["vae"]
trunk = "small"
random_episodes = 1
representation.batches = 1
pretrain.batches = 2
joint.batches = 2
"""


def test_eirli_s_tables_share_their_baselines(tmp_path, in_process):
    (tmp_path / "eirli.toml").write_text(EIRLI)
    rows = tt_obs.run_study(tmp_path / "eirli.toml", out := tmp_path / "out")
    assert [row.get("error") for row in rows] == [None] * 16
    assert sum(name.startswith("agents/") for name in in_process) == 12
    agents = {(r["recipe"], r["encoder"]): tt_obs.load_agent(out / r["agent"]) for r in rows}
    assert agents["pretrain", "vae"].training["pretrained"] == "vae"
    assert agents["joint", "vae"].training["joint"] == "vae"
    assert not agents["joint", "plain"].training["augmented"]
    assert len(agents["predictor", "ceb"].encoder.seen) == 3
    entries = list(csv.DictReader((out / "comparisons.csv").read_text().splitlines()))
    assert [e["column"] for e in entries] == ["vae", "augmented", "plain", "TT", "ceb"] * 2
    assert "Cloning with joint training" in (out / "report.html").read_text()


def test_columns_are_tested_against_the_augmented_baseline():
    scores = {"simclr": [5, 6, 7.5], "vae": [1, 2, 9], "augmented": [2, 3, 3.5], "plain": [1, 1, 1]}
    place = {"game": "G", "recipe": "joint", "episodes": 5}
    cells = [
        place | {"encoder": column, "score": score, "test_score": -score}
        for column, values in scores.items()
        for score in values
    ]
    entries = {(e["task"], e["column"]): e for e in compare(cells)}
    welch = scipy.stats.ttest_ind(scores["simclr"], scores["augmented"], equal_var=False)
    assert entries["G", "simclr"]["p"] == pytest.approx(welch.pvalue / 2)
    assert [key for key, e in entries.items() if e["significant"]] == [
        ("G", "simclr"),
        ("G, test", "plain"),
    ]
    assert [entries["G", column]["higher"] for column in scores] == [True, True, False, False]


@pytest.mark.needs("wandb")
def test_each_cell_is_a_wandb_run_in_one_group(tmp_path, in_process):
    out = tmp_path / "grid"
    for row in tt_obs.run_study(config(tmp_path, "epsilons = [0.01, 0.1]"), out, wandb=True):
        records = offline_records(out / row["folder"])
        assert {r.run.run_group for r in records if r.HasField("run")} == {"grid"}
        keys = {
            i.key or i.nested_key[0] for r in records for i in (*r.history.item, *r.summary.update)
        }
        assert {"fit/latent_size", "train/step", "accuracy"} <= keys
    assert "Against epsilon" in (out / "report.html").read_text()


def test_a_killed_study_goes_on_where_it_was(tmp_path):
    path, out = config(tmp_path), tmp_path / "out"
    study = psutil.Popen([sys.executable, "-m", "tt_obs", "study", path, "--out", out])
    wait_for(out, "agents/.*")
    with pytest.raises(FileExistsError, match="running there"):
        tt_obs.run_study(path, out)
    children = study.children()
    study.kill()
    study.wait()
    (encoder,) = out.glob("encoders/*/encoder.safetensors")
    written = encoder.stat().st_mtime_ns
    (row,) = tt_obs.run_study(path, out)
    assert 0 <= row["accuracy"] <= 1
    assert encoder.stat().st_mtime_ns == written
    assert not list(out.glob("*/.*"))
    assert all(not c.is_running() or c.status() == psutil.STATUS_ZOMBIE for c in children)


@pytest.mark.needs("distributed")
def test_a_cluster_survives_losing_a_worker(tmp_path):
    from distributed import Client, LocalCluster

    path, out = config(tmp_path, "seeds = [0, 1]"), tmp_path / "out"
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, processes=False, protocol="tcp", **options) as cluster:
        line = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        line += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-nanny"]
        workers = [subprocess.Popen([*line, "--nthreads", "1", "--name", name]) for name in "ab"]
        try:
            with Client(cluster) as client, ThreadPoolExecutor() as pool:
                client.wait_for_workers(2, timeout=60)
                study = pool.submit(
                    tt_obs.run_study, path, out, scheduler=cluster.scheduler_address
                )
                wait_for(out, "encoders/B*")
                while not (
                    busy := [w.name for w in cluster.scheduler.workers.values() if w.processing]
                ):
                    assert not study.done()
                workers["ab".index(busy[0])].kill()
                assert ["accuracy" in row for row in study.result(timeout=180)] == [True, True]
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


@pytest.mark.needs("distributed")
def test_an_unreachable_scheduler_is_named_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setattr(executors, "CONNECT_SECONDS", 1)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(ConnectionError, match="Dask scheduler"):
            tt_obs.run_study(config(tmp_path), tmp_path / "out", scheduler=address)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('games = "Pong"\nepsilon = 0.1', "Did you mean epsilons"),
        ('games = "Pong"\n[split]\ntset = 1', "Did you mean split.test"),
        ('games = ["Pnog"]', "Did you mean Pong"),
        ('games = ["Tennis"]', "scripted player"),
        ('games = "Pong"\nencoders = ["pca"]', "encoders among"),
        ('games = "Pong"\nepsilons = [2]', "between 0 and 1"),
        ('games = "Pong"\nseeds = ["one"]', "whole number for seeds"),
        ('games = "Pong"\n[demos]\nepisodes = 9', "at least 57 episodes"),
        (f"games = 'Pong'\n[demos]\ntraces = '{EXPERIMENTS / 'traces'}'", "got 30 from"),
        ('games = "Pong"\n[eirli]\nmethods = "frozen"', "methods among"),
        ('games = "Pong"\n[eirli]\nmethods = "joint"\nalgorithms = "cpc"', "algorithm among"),
        ('games = "Pong"\n[eirli]\nmethods = "joint"\njoint.batches = 0', "batches"),
        ("games = [Pong]", "TOML"),
        ("", "Expected games"),
    ],
)
def test_a_bad_config_is_refused_before_any_work(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(ValueError, match=message):
        tt_obs.run_study(tmp_path / "bad.toml", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("path", sorted(EXPERIMENTS.rglob("*.toml")), ids=lambda path: path.stem)
def test_shipped_configs_split_four_ways(path):
    study = read_config(path)
    assert plan(study)
    sets = split_episodes(study, max(study.episodes), seed=1)
    everything = [index for indices in sets.values() for index in indices]
    assert len(set(everything)) == len(everything) == max(study.episodes) + study.split.total
    assert sets["test"] == split_episodes(study, 1, seed=2)["test"]


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_csv(tmp_path / "out.csv", [{"name": "=1+1", "score": -3.5}])
    assert (tmp_path / "out.csv").read_text().split() == ["name,score", "'=1+1,-3.5"]
