"""The contract that every kind of encoder keeps."""

import copy
import pickle
import tempfile

import numpy as np
import pytest
from torch import nn

import tt_obs
from tests import plain
from tt_obs.observations import Layout
from tt_obs.tt import Shortcuts
from tt_obs.wrappers.stacker import Stacker

SPARSE, DENSE = plain.sprites(300), plain.waves(300)
QUICK = {"epochs": 12, "settings": [tt_obs.Setting(1e-2, 1e-4)]}
KINDS = {
    "tt": (SPARSE, tt_obs.fit_tt),
    "tt completed": (
        SPARSE,
        lambda f: tt_obs.fit_tt(f, batch_size=50, shortcuts=Shortcuts(occupancy=0)),
    ),
    "tt tiles": (SPARSE, lambda f: tt_obs.fit_tt(f, tiles=(3, 2))),
    "tt sized": (SPARSE, lambda f: tt_obs.fit_tt(f, latent_size=30)),
    "tt dense": (DENSE, lambda f: tt_obs.fit_tt(f, 0.02)),
    "tt dense tiles": (DENSE, lambda f: tt_obs.fit_tt(f, 0.02, tiles=(2, 2))),
    "tt float32 table": (SPARSE, lambda f: tt_obs.fit_tt(f, 1e-3)),
    "tt no table": (SPARSE, lambda f: tt_obs.fit_tt(f, 1e-5)),
    "ae": (SPARSE, lambda f: tt_obs.fit_autoencoder(f, 16, **QUICK)),
    "vae": (SPARSE, lambda f: tt_obs.fit_autoencoder(f, 16, variational=True, **QUICK)),
    "learned": (SPARSE, lambda f: learned(f)),
    "pixels": (SPARSE, tt_obs.fit_pixels),
    "module": (SPARSE, lambda f: tt_obs.from_module(network(), f)),
}


def network():
    return nn.Sequential(nn.Conv2d(3, 4, 5, 4), nn.BatchNorm2d(4), nn.Tanh(), nn.Dropout())


def learned(frames):
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/in.npz", obs=frames, actions=np.arange(len(frames)) % 2)
        demos = tt_obs.import_demos(f"{folder}/in.npz", f"{folder}/demos")
        return tt_obs.learn_representation(demos, trunk="small", schedule=tt_obs.Schedule(10, 16))


@pytest.fixture(scope="module", params=KINDS)
def case(request):
    video, fit = KINDS[request.param]
    return fit(video[:200]), video


def test_shapes_and_dtypes(case):
    encoder, video = case
    for count in (0, 1, 40):
        latents = encoder.encode(video[:count])
        assert (latents.shape, latents.dtype) == ((count, encoder.latent_size), np.float32)


def test_decoding(case):
    encoder, video = case
    if not encoder.decodes:
        with pytest.raises(ValueError, match="decoder"):
            encoder.decode(encoder.encode(video))
        return
    for count in (0, 1, 40):
        pixels = encoder.decode(encoder.encode(video[:count]))
        assert (pixels.shape, pixels.dtype) == (video[:count].shape, np.float32)
    assert plain.error(encoder, video[:200]) < 0.5


def test_offline_equals_live(case):
    encoder, video = case
    stacker = Stacker(encoder, 4, Layout())
    live = [stacker.reset(video[0]), *map(stacker.push, video[1:])]
    plain.assert_observations_match(live, plain.stacked(encoder, video))


def test_observations_are_centred_and_scaled(case):
    encoder, video = case
    values = encoder.standardize(encoder.encode(video[:200]))
    assert np.abs(values.mean(0)).max() < 0.3
    assert 0.7 < values.std() < 1.3


def test_a_folded_stream_equals_latents_times_the_matrix(case):
    encoder, video = case
    matrix = np.random.default_rng(0).normal(size=(encoder.latent_size, 7)).astype(np.float32)
    stream = encoder.stream(matrix)
    found = [stream.encode(frame) for frame in video[:30]]
    assert plain.relative(found, encoder.encode(video[:30]) @ matrix) < 2e-4


def test_files_and_pickles_keep_latents_and_fingerprint(case, tmp_path):
    encoder, video = case
    copies = [pickle.loads(pickle.dumps(encoder))]
    encoder.save(tmp_path / "e.safetensors")
    copies += [
        tt_obs.load_encoder(tmp_path / "e.safetensors", module=network()),
        pickle.loads(pickle.dumps(encoder)),
    ]
    assert len(pickle.dumps(encoder)) < 1000 or encoder.kind == "module"
    (tmp_path / "e.safetensors").unlink()
    copies.append(pickle.loads(pickle.dumps(copies[1])))
    for other in copies:
        assert (type(other), other.fingerprint) == (type(encoder), encoder.fingerprint)
        np.testing.assert_array_equal(other.encode(video), encoder.encode(video))
    assert copy.deepcopy(encoder) is encoder


def test_wrong_input_is_refused(case):
    encoder, video = case
    with pytest.raises(ValueError, match=r"\(N, 24, 20, 3\), got \(24, 20, 3\)"):
        encoder.encode(video[0])
    with pytest.raises(TypeError, match="uint8"):
        encoder.encode(video.astype(float))
    with pytest.raises(ValueError, match="latents of shape"):
        encoder.decode(np.zeros((2, encoder.latent_size + 1)))
    for frame in (video[0, :5], video[0].astype(np.int64)):
        with pytest.raises(ValueError, match="one uint8 frame"):
            encoder.stream().encode(frame)
    with pytest.raises(ValueError, match="read-only"):
        encoder.center[0] = 1
