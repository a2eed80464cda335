import re

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import tt_obs
from experiments.benchmarks.plain_ttice import PlainTTICE
from tests import plain
from tt_obs.tt import TT_ICE, TT_ICE_STAR, Shortcuts
from tt_obs.tt.groups import Regrouping

VIDEOS = [plain.sprites, plain.waves]


def worst_error(encoder, video, size):
    return max(plain.error(encoder, video[i : i + size]) for i in range(0, len(video), size))


@settings(max_examples=150)
@example([plain.sprites], (24, 20, 3), 118, 3, 1e-3, None, TT_ICE, 330)  # nearly dependent planes
@given(
    videos=st.lists(st.sampled_from(VIDEOS), min_size=1, max_size=2),
    shape=st.sampled_from([(24, 20, 3), (13, 17), (31, 8, 1), (3, 12, 10), (2, 5)]),
    count=st.integers(1, 120),
    size=st.integers(3, 90),
    epsilon=st.sampled_from([0.9, 0.3, 0.05, 0.01, 3e-3, 1e-3, 5e-4, 2e-4, 1e-5]),
    tiles=st.sampled_from([None, None, (2, 2)]),
    shortcuts=st.sampled_from([TT_ICE, TT_ICE_STAR, Shortcuts(occupancy=0.05)]),
    seed=st.integers(0, 1000),
)
def test_the_bound_holds_on_every_batch(
    videos, shape, count, size, epsilon, tiles, shortcuts, seed
):
    video = np.concatenate([make(count, shape, seed + i) for i, make in enumerate(videos)])
    encoder = tt_obs.fit_tt(video, epsilon, batch_size=size, tiles=tiles, shortcuts=shortcuts)
    assert worst_error(encoder, video, size) <= epsilon
    assert max(plain.skew(core) for train in encoder.trains for core in train.cores) < 2e-5


@pytest.mark.parametrize("shortcuts", [TT_ICE_STAR, Shortcuts(skip=False, subselect=False)])
def test_fitting_each_distinct_picture_once_changes_nothing(frames, monkeypatch, shortcuts):
    video = np.concatenate([frames[:300], frames[100:400], frames[:50]])[:, 30:120, 10:80]
    options = {"epsilon": 0.002, "tiles": (6, 5), "batch_size": 325, "shortcuts": shortcuts}
    fast = tt_obs.fit_tt(video, **options)
    monkeypatch.setattr(Regrouping, "distinct_rows", lambda g: (g.rows, np.arange(len(g.rows))))
    slow = tt_obs.fit_tt(video, **options)
    assert fast.latent_size == slow.latent_size
    assert plain.error(fast, video) == pytest.approx(plain.error(slow, video), rel=1e-3)
    assert fast.scale == pytest.approx(slow.scale, rel=1e-3)
    np.testing.assert_allclose(*(e.decode(e.center[None]) for e in (fast, slow)), atol=0.1)


def test_the_published_shortcuts_break_the_bound_and_ours_do_not():
    calm = plain.waves(1).repeat(38, axis=0)
    batches = [calm, np.concatenate([calm, plain.waves(40, seed=1)[:1] // 4 + calm[:1] // 4 * 3])]
    published = PlainTTICE(0.01, (6, 4, 20, 3))
    for batch in batches:
        published.update(batch)
    assert published.error(batches[1]) > 0.01
    assert plain.error(tt_obs.fit_tt(batches, 0.01), batches[1]) <= 0.01


def test_real_frames_meet_the_bound_with_the_papers_modes(encoder, frames):
    assert encoder.modes == (15, 14, 16, 10, 3)
    assert worst_error(encoder, frames[:802], 300) <= 0.01


def test_real_cores_are_orthonormal_and_give_the_latents(frames):
    encoder = tt_obs.fit_tt(frames[:300], batch_size=150)
    cores, unseen = encoder.cores, frames[900:930]
    assert [core.shape[1:] for core in cores] == list(
        zip(encoder.modes, encoder.ranks, strict=True)
    )
    assert max(map(plain.skew, cores)) < 1e-5
    latents = encoder.encode(unseen)
    assert plain.relative(latents, plain.algorithm_1(cores, unseen)) < 1e-5
    assert plain.relative(encoder.decode(latents), plain.expand(cores, latents)) < 1e-6


def test_quality_equals_the_plain_baselines_on_real_frames(frames):
    cropped, modes = np.ascontiguousarray(frames[:, 90:160, 80:]), (5, 14, 8, 10, 3)
    seen, unseen, baseline = cropped[:400], cropped[802:], PlainTTICE(0.01, modes)
    for batch in np.split(seen, 2):
        baseline.update(batch)
    encoder = tt_obs.fit_tt(seen, batch_size=200, modes=modes)
    assert encoder.latent_size <= 1.1 * baseline.ranks[-1]
    assert plain.error(encoder, unseen) <= 1.1 * baseline.error(unseen)


@pytest.mark.parametrize("video", VIDEOS)
def test_large_gram_matrices_keep_the_bound(video):
    """Pivoting, planes in several parts and partial spectra start only at these sizes."""
    frames = video(3600, (40, 40, 3)) if video is plain.sprites else video(1200, (40, 40, 3))
    encoder = tt_obs.fit_tt(frames, 0.01, batch_size=1200)
    assert worst_error(encoder, frames, 1200) <= 0.01
    assert max(map(plain.skew, encoder.cores)) < 2e-5


@pytest.mark.parametrize("first", VIDEOS)
@pytest.mark.parametrize("second", VIDEOS)
@pytest.mark.parametrize("shortcuts", [TT_ICE_STAR, Shortcuts(occupancy=0.05)])
def test_further_fitting_extends_the_basis_and_leaves_the_old_encoder(first, second, shortcuts):
    before, after = first(60), second(60, seed=1)
    old = tt_obs.fit_tt(before, 0.02, batch_size=30, shortcuts=shortcuts)
    latents = old.encode(before)
    new = tt_obs.fit_tt(after, start=old, shortcuts=shortcuts)
    assert new.latent_size > old.latent_size
    assert new.fingerprint != old.fingerprint
    np.testing.assert_array_equal(old.encode(before), latents)
    prefix = new.standardize(new.encode(before))[:, : old.latent_size]
    assert plain.relative(prefix, old.standardize(latents)) < 1e-3
    for frame in before[:, None]:
        assert plain.error(new, frame) <= plain.error(old, frame) + 1e-5
    assert plain.error(new, after) <= 0.02


@pytest.mark.parametrize("video", VIDEOS)
def test_a_batch_within_epsilon_is_skipped(video):
    encoder = tt_obs.fit_tt(video(50), 0.02)
    assert tt_obs.fit_tt(video(50), 0.021, start=encoder).ranks == encoder.ranks


@pytest.mark.parametrize("video", VIDEOS)
@pytest.mark.parametrize("tiles", [None, (2, 2)])
def test_a_fit_to_a_size_comes_close_to_the_svd(video, tiles):
    frames = video(600)
    encoder = tt_obs.fit_tt(frames, latent_size=40, batch_size=100, tiles=tiles)
    values = np.linalg.svd(frames.reshape(600, -1).astype(float), compute_uv=False)
    best = np.sqrt(np.sum(values[40:] ** 2) / np.sum(values**2))
    assert (encoder.latent_size, encoder.epsilon) == (40, None)
    assert plain.error(encoder, frames) <= best * (1.3 if tiles else 1.15)
    assert tt_obs.fit_tt(video(200, seed=1), latent_size=50, start=encoder).latent_size == 50


def test_arrays_iterables_and_demonstrations_fit_alike(demos, frames, encoder):
    assert tt_obs.fit_tt(frames[:802], batch_size=300) == encoder
    assert tt_obs.fit_tt(demos[:2].batches(300)) == encoder


def test_strided_frames_fit_like_contiguous_ones():
    video = plain.sprites(60)[::2, ::-1, :, ::-1]
    assert tt_obs.fit_tt(video) == tt_obs.fit_tt(video.copy())


def test_least_ranks_are_no_larger(frames):
    video = np.ascontiguousarray(frames[:200, 90:160, 80:])
    least, fast = tt_obs.fit_tt(video, least_ranks=True), tt_obs.fit_tt(video)
    assert all(a <= b for a, b in zip(least.ranks[:-1], fast.ranks[:-1], strict=True))
    assert plain.error(least, video) <= 0.01


@pytest.mark.parametrize("video", VIDEOS)
@pytest.mark.parametrize("target", [{"epsilon": 0.02}, {"latent_size": 20}])
def test_torch_fits_and_encodes_like_numpy(video, target, torch_device):
    frames = video(120)
    encoder = tt_obs.fit_tt(frames, batch_size=40, device=torch_device, **target)
    expected = tt_obs.fit_tt(frames, batch_size=40, least_ranks=True, **target)
    assert np.abs(np.subtract(encoder.ranks, expected.ranks)).max() <= 2
    assert plain.error(encoder, frames) == pytest.approx(plain.error(expected, frames), rel=0.05)
    for each in (encoder, tt_obs.fit_tt(frames, batch_size=40, tiles=(2, 1))):
        assert plain.relative(each.encode(frames, device=torch_device), each.encode(frames)) < 1e-4


def test_black_frames_among_others_are_fine():
    video = np.concatenate([np.zeros((10, 24, 20, 3), np.uint8), plain.sprites(30)])
    video[:, :12, :10] = 0
    for tiles in (None, (2, 2)):
        assert plain.error(tt_obs.fit_tt(video, batch_size=10, tiles=tiles), video) <= 0.01


def test_a_fit_too_large_for_memory_stops_early_and_names_a_size_that_fits():
    video, limit = plain.sprites(6000, (60, 60, 3), number=8), 1.2e8
    with pytest.raises(MemoryError, match=r"latent_size=\d+ would fit") as caught:
        tt_obs.fit_tt(video, batch_size=300, memory_limit=limit)
    seen, size = re.search(r"after ([\d,]+) .*latent_size=(\d+)", str(caught.value)).groups()
    assert int(seen.replace(",", "")) <= 1200
    encoder = tt_obs.fit_tt(video, batch_size=300, latent_size=int(size), memory_limit=limit)
    assert encoder.latent_size == int(size)


def test_a_title_screen_does_not_alarm_the_memory_forecast():
    video = plain.sprites(3000, (40, 40, 3))
    video[:100] = video[0]
    assert plain.error(tt_obs.fit_tt(video, batch_size=100, memory_limit=2e8), video) <= 0.01


SOME = plain.sprites(8)


@pytest.mark.parametrize(
    ("frames", "options", "message"),
    [
        *[(SOME, {"epsilon": e}, "between 0 and 1") for e in (0, 1, -0.1, 5, np.nan, "0.1", 1e-9)],
        (SOME, {"epsilon": 0.1, "latent_size": 4}, "got both"),
        (SOME, {"latent_size": 0}, "latent_size"),
        (SOME, {"latent_size": 50}, "span 50 directions"),
        (SOME, {"batch_size": 0}, "batch_size"),
        (SOME, {"modes": (5, 5)}, "product is 1440"),
        (SOME, {"tiles": (99, 1)}, "tile"),
        (SOME, {"device": "toaster"}, "device"),
        (SOME, {"start": "pong.safetensors"}, "load_encoder"),
        (SOME[:0], {}, "at least one frame"),
        ([], {}, "at least one frame"),
        (SOME * 0, {}, "8 all-black frames"),
        (SOME * 0, {"latent_size": 2}, "all-black"),
        (SOME / 255, {}, "uint8"),
        (SOME[0], {}, r"frame\[None\]"),
        (list(SOME), {}, "shape"),
        ([SOME, SOME[:, :9]], {}, r"\(N, 24, 20, 3\), got \(8, 9, 20, 3\)"),
        ("demos/pong", {}, "load_demos"),
        (np.broadcast_to(np.uint8(1), (2, 9000, 9000, 3)), {}, "4K"),
    ],
)
def test_bad_input_gets_a_clear_error(frames, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tt_obs.fit_tt(frames, **options)
