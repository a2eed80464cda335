import os
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from hypothesis import Phase, settings

import tt_obs
from tt_obs.cli import main

os.environ |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "WANDB_SILENT": "true"}
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(module): skip unless the module is installed")


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        if find_spec(mark.args[0]) is None:
            pytest.skip(f"needs {mark.args[0]}")


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Run a command in an empty folder; return what it printed, or its error."""

    def run(line):
        monkeypatch.setattr(sys, "argv", ["tt-obs", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    return run


@pytest.fixture(params=["cpu:0", "cuda"])
def torch_device(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    return request.param


@pytest.fixture(scope="session")
def demo_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pong") / "demos"
    tt_obs.record("Pong", episodes=3, max_steps=400, out=folder)
    return folder


@pytest.fixture(scope="session")
def demos(demo_folder):
    return tt_obs.load_demos(demo_folder)


@pytest.fixture(scope="session")
def frames(demos):
    return np.concatenate([episode.frames for episode in demos])


@pytest.fixture(scope="session")
def encoder_path(demos, tmp_path_factory):
    path = tmp_path_factory.mktemp("encoder") / "pong.safetensors"
    tt_obs.fit_tt(demos[:2], batch_size=300).save(path)
    return path


@pytest.fixture(scope="session")
def encoder(encoder_path):
    return tt_obs.load_encoder(encoder_path)


@pytest.fixture(scope="session")
def agent(demos, encoder):
    return tt_obs.clone(demos[:2], encoder, "predictor")
