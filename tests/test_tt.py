import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import plain
from tt_obs.tt import TT_ICE, TT_ICE_STAR, TensorTrain, choose_modes, tt_ice, tt_svd
from tt_obs.tt.changes import Changes
from tt_obs.tt.spectra import pivoted_factor, upper_spectrum

MODES, RANKS = (6, 5, 7, 3), (3, 7, 9, 11)


def of_known_ranks(count, seed=0):
    generator = np.random.default_rng(0)
    shapes = zip((1, *RANKS), MODES, RANKS, strict=False)
    cores = [generator.normal(size=shape) for shape in shapes]
    latents = np.random.default_rng(seed + 1).normal(size=(count, RANKS[-1]))
    return plain.expand(cores, latents).reshape(count, *MODES)


def train_error(train, tensors):
    return plain.relative(train.decode(train.encode(tensors.reshape(len(tensors), -1))), tensors)


@pytest.mark.parametrize("epsilon", [1e-3, 1e-4, 1e-6])
def test_tt_svd_recovers_known_ranks(epsilon):
    tensors = of_known_ranks(40)
    train = tt_svd(tensors, epsilon)
    assert train.ranks == RANKS
    assert train.ranks == tuple(core.shape[2] for core in plain.textbook_tt_svd(tensors, epsilon))
    assert train_error(train, tensors) <= epsilon
    assert max(map(plain.skew, train.cores)) < 1e-5


@pytest.mark.parametrize("shortcuts", [TT_ICE, TT_ICE_STAR])
def test_tt_ice_recovers_known_ranks_from_batches_too_small_to_show_them(shortcuts):
    batches = [of_known_ranks(4, seed) for seed in range(6)]
    train = tt_ice(batches, 1e-4, shortcuts=shortcuts)
    assert train.ranks == RANKS
    assert max(train_error(train, batch) for batch in batches) <= 1e-4


def test_torch_recovers_known_ranks(torch_device):
    assert tt_svd(of_known_ranks(40), 1e-3, device=torch_device).ranks == RANKS


def test_tt_svd_is_about_as_compact_as_the_textbook():
    tensors = plain.waves(80).reshape(80, 6, 4, 5, 4, 3)
    textbook, train = plain.textbook_tt_svd(tensors, 0.02), tt_svd(tensors, 0.02)
    assert train.latent_size <= textbook[-1].shape[2] + 1
    assert train_error(train, tensors) <= 0.02


def test_encode_is_algorithm_1():
    tensors = of_known_ranks(20)
    train = tt_svd(tensors, 0.1)
    expected = plain.algorithm_1(train.cores, tensors)
    assert plain.relative(train.encode(tensors.reshape(20, -1)), expected) < 1e-6


def test_bad_tensors_are_refused():
    with pytest.raises(ValueError, match="finite"):
        tt_svd(np.full((3, 4, 4), np.nan), 0.1)
    with pytest.raises(ValueError, match="shape"):
        tt_ice([np.ones((3, 4, 4)), np.ones((3, 4, 5))], 0.1)
    with pytest.raises(ValueError, match="core 2"):
        TensorTrain((2, 3), (np.eye(2), np.eye(5)))


@given(st.lists(st.integers(1, 700), min_size=2, max_size=3))
def test_chosen_modes_fold_any_shape(shape):
    modes = choose_modes(shape)
    assert math.prod(modes) == math.prod(shape)
    assert len(modes) >= 2


def test_atari_gets_the_papers_modes():
    assert choose_modes((210, 160, 3)) == (15, 14, 16, 10, 3)


@pytest.mark.parametrize("video", [plain.sprites, plain.waves])
def test_products_over_changes_match_dense_products(video):
    generator = np.random.default_rng(0)
    rows, order = video(150, (13, 11, 3)).reshape(150, -1), np.arange(3, 150, 2)
    weights, matrix = generator.uniform(1, 2, 429), generator.normal(size=(429, 200))
    changes, dense = Changes(rows, order), rows[order] * weights
    np.testing.assert_allclose(changes.times(weights, matrix), dense @ matrix, atol=1e-7)
    np.testing.assert_allclose(changes.gram(weights), dense @ dense.T)
    left = matrix[: len(order), :9].astype(np.float32)
    assert plain.relative(changes.transposed_times(weights, left), dense.T @ left) < 1e-5


def test_partial_factors_capture_what_they_claim():
    data = np.random.default_rng(0).normal(size=(400, 400)) / np.arange(1, 401)
    gram = data @ data.T
    lower, order = pivoted_factor(gram.copy(), 0.01 * np.trace(gram))
    assert 0 < np.trace(gram[order][:, order] - lower @ lower.T) <= 0.01 * np.trace(gram)
    values, vectors = upper_spectrum(gram.copy(), 0.5 * np.trace(gram))
    assert len(values) < len(gram)
    np.testing.assert_allclose(values[-5:], np.linalg.eigvalsh(gram)[-5:], rtol=1e-6)
    np.testing.assert_allclose(np.diag(vectors.T @ gram @ vectors), values)
