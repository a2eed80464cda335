"""Fitting a tensor-train encoder."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tt_obs.checks import LARGEST_LATENT, checked_count
from tt_obs.encoders.base import Encoder
from tt_obs.encoders.sources import FrameSource, as_store, episode_ids, frame_batches, frame_count
from tt_obs.encoders.tt import TTEncoder
from tt_obs.observations import channels_first, image_shape
from tt_obs.progress import progress
from tt_obs.tracking import Tracker
from tt_obs.tt.changes import change_rate
from tt_obs.tt.ice import TT_ICE_STAR, IncrementalFit, Shortcuts, checked_epsilon
from tt_obs.tt.memory import MemoryForecast
from tt_obs.tt.sized import SizedFit
from tt_obs.tt.tiles import Tiling

PAPER_EPSILON = 0.01
REGIONS, SMALLEST_REGION = (14, 10), 15  # rows and columns at most; pixels a side at least
REGIONAL_EPSILON, REGIONAL_LATENT = 0.002, 16_384
LOSSY_EPSILON = 0.02  # a finer one would spend its latent on the noise of JPEG or video


def fit_tt(
    frames: FrameSource,
    epsilon: float | None = None,
    *,
    batch_size: int = 2500,
    latent_size: int | None = None,
    max_latent_size: int | None = None,
    modes: Sequence[int] | None = None,
    tiles: Sequence[int] | None = None,
    start: Encoder | None = None,
    shortcuts: Shortcuts = TT_ICE_STAR,
    least_ranks: bool = False,
    device: str | None = None,
    memory_limit: float | None = None,
    tracker: Tracker | None = None,
) -> TTEncoder:
    """Fit a tensor train to frames with TT-ICE*, in one pass.

    Args:
        frames: Demonstrations, a uint8 array (N, H, W, C), or any iterable of such arrays.
        epsilon: The relative Frobenius error that each batch may have. The default is 0.01, or
            that of `start`.
        batch_size: Frames in a batch. Each array of an iterable starts a new batch.
        latent_size: Keep exactly this many directions, instead of meeting an epsilon.
        max_latent_size: Give up the epsilon, and keep the strongest directions, at this size.
        modes: The shape to fold a frame (or each tile) to. By default, factors of about ten.
        tiles: Rows and columns of screen regions, each with a train of its own.
        start: An encoder to fit further. It is unchanged, and each of its trains' latents is a
            prefix of the new one's.
        shortcuts: `tt_obs.tt.TT_ICE` turns off TT-ICE*'s shortcuts.
        least_ranks: Give the inner cores the least ranks too, as the SVD does. Much slower, and
            the latent is no shorter.
        device: A torch device to fit on, such as "cuda".
        memory_limit: Bytes that the fit may use; by default, what is free.
        tracker: Receives the latent size after each batch.

    Raises:
        MemoryError: As soon as the ranks are heading past the limit.
    """
    epsilon = checked_target(epsilon, latent_size, getattr(start, "epsilon", None))
    start = _checked_start(start, modes, tiles)
    grid = tuple(checked_count("each of tiles", cuts) for cuts in tiles or ())
    total = frame_count(frames)
    shape = start.frame_shape if start else None
    batches = frame_batches(frames, checked_count("batch_size", batch_size), shape)
    batch: np.ndarray | None = next(batches)
    assert batch is not None
    tiling = start.mosaic.tiling if start else Tiling(batch.shape[1:], grid)
    options: dict[str, Any] = {"modes": modes, "shortcuts": shortcuts, "device": device}
    options |= {"start": start and start.mosaic, "tight": least_ranks}
    if max_latent_size is not None:
        limit = checked_count("max_latent_size", max_latent_size, most=LARGEST_LATENT)
        latent_size = min(limit, latent_size or limit)
    fit = (
        SizedFit(tiling, latent_size, epsilon, **options)
        if latent_size
        else IncrementalFit(tiling, epsilon or PAPER_EPSILON, **options)
    )
    reference, rate = _typical_frame(batch), change_rate(batch)
    forecast = MemoryForecast(fit, total, memory_limit) if fit.xp.is_numpy else None
    with progress("Fitting", total, "frames") as bar:
        while batch is not None:
            for piece in fit.pieces(batch):
                if forecast:
                    forecast.check(len(piece))
                fit.update(piece)
                bar.set_postfix(latent=fit.latent_size, refresh=False)
                bar.update(len(piece))
                if tracker:
                    tracker.log("fit", fit.frame_count, latent_size=fit.latent_size)
            del batch, piece  # so that two batches are never held at once
            batch = next(batches, None)
    mosaic = fit.result()
    epsilon = None if mosaic.latent_size == latent_size else epsilon
    center, scale = _standardization(fit, start)
    encoder = TTEncoder(
        mosaic, center=center, scale=scale, reference=reference, change_rate=rate, epsilon=epsilon
    )
    before, now = start.seen if start else (), episode_ids(frames)
    encoder.seen = None if before is None or now is None else before + now
    return encoder


def fit_regions(frames: FrameSource, **options: Any) -> TTEncoder:
    """Fit a fine train to each small region of the screen, as the default recipe wants.

    A small region soon shows its sprites in every position, so little of unseen play is lost.
    `options` go to `fit_tt`.
    """
    store, start = as_store(frames), options.get("start")
    own: dict[str, Any] = {"max_latent_size": REGIONAL_LATENT + getattr(start, "latent_size", 0)}
    if start is None:
        shape = next(store.batches(1)).shape[1:]
        sides = zip(image_shape(shape), REGIONS, strict=False)
        grid = [min(most, max(1, side // SMALLEST_REGION)) for side, most in sides]
        own["tiles"] = [1, *grid] if channels_first(shape) else grid
    if "latent_size" not in options:
        own["epsilon"] = LOSSY_EPSILON if getattr(store, "lossy", False) else REGIONAL_EPSILON
    return fit_tt(store, **own | options)


def checked_target(
    epsilon: float | None, latent_size: int | None, inherited: float | None = None
) -> float | None:
    """Return the epsilon to fit to, or None where a valid latent size takes its place."""
    if latent_size is None:
        return checked_epsilon((inherited or PAPER_EPSILON) if epsilon is None else epsilon)
    if epsilon is not None:
        raise ValueError("Expected epsilon or latent_size, got both. Leave one out.")
    checked_count("latent_size", latent_size, most=LARGEST_LATENT)
    return None


def _checked_start(
    start: Encoder | None, modes: Sequence[int] | None, tiles: Sequence[int] | None
) -> TTEncoder | None:
    if start is None:
        return None
    if not isinstance(start, TTEncoder):
        raise TypeError(
            f"Expected start to be a tensor-train encoder, got {type(start).__name__}. "
            "Open a saved one with tt_obs.load_encoder."
        )
    for name, given, own in (("modes", modes, start.modes), ("tiles", tiles, start.tiles)):
        if given is not None and tuple(given) != own:
            raise ValueError(f"Expected the {name} of start, {own}, got {given}. Leave them out.")
    return start


def _typical_frame(batch: np.ndarray) -> np.ndarray:
    """Return the median of five frames, which is mostly background."""
    a, b, c, d, e = batch[(np.arange(5) * 2 + 1) * len(batch) // 10]
    low = np.maximum(np.minimum(a, b), np.minimum(c, d))
    high = np.minimum(np.maximum(a, b), np.maximum(c, d))
    return np.asarray(np.clip(e, np.minimum(low, high), np.maximum(low, high)))


def _standardization(fit: IncrementalFit, start: TTEncoder | None) -> tuple[np.ndarray, float]:
    """Return the latents' mean, and one scale for all entries, which keeps pixel distances."""
    means = [sums / fit.frame_count for sums in fit.sums]
    if start is None:
        center = np.concatenate(means)
        variance = (fit.energy - fit.loss) / fit.frame_count - center @ center
        return center, math.sqrt(max(float(variance) / len(center), 1.0))
    # Old entries keep their meaning, so that a policy can be widened without forgetting.
    olds = np.split(start.center, np.cumsum(fit.first_ranks)[:-1])
    parts = [
        part for old, mean in zip(olds, means, strict=True) for part in (old, mean[len(old) :])
    ]
    return np.concatenate(parts), start.scale
