"""What any encoder attends to, and how its latents cluster."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.ndimage
import scipy.signal

from tt_obs.checks import checked_count, checked_frames, require
from tt_obs.demos.episode import Episode
from tt_obs.demos.store import Demos, as_demos
from tt_obs.encoders.base import Encoder
from tt_obs.encoders.loading import as_encoder
from tt_obs.files import PathLike
from tt_obs.observations import channels_last, in_layout
from tt_obs.wrappers.stacker import window_indices

PATCHES = 24  # along a frame's longer side
DISCOUNT, COMPONENTS, PERPLEXITY = 0.99, 50, 30
CHUNK = 64  # frames read at once


@dataclass(frozen=True)
class Embedding:
    """Steps as points in a plane, with what each may be coloured by.

    Attributes:
        points: (N, 2).
        actions: The action chosen at each.
        returns: The rewards from there on, discounted by 0.99 a step.
        episodes: The number of each one's episode.
    """

    points: np.ndarray
    actions: np.ndarray
    returns: np.ndarray
    episodes: np.ndarray


def saliency(encoder: Encoder | PathLike, frames: np.ndarray) -> np.ndarray:
    """Return maps (N, H, W) of how far the latent moves when each patch of a frame is blurred away.

    Distances are in the encoder's own scale. No gradient is needed, so all kinds compare.
    """
    encoder = as_encoder(encoder)
    images = channels_last(checked_frames(frames, encoder.frame_shape))
    height, width = images.shape[1:3]
    side, maps = math.ceil(max(height, width) / PATCHES), np.zeros(images.shape[:3], np.float32)
    spans = [[slice(i, i + side) for i in range(0, n, side)] for n in (height, width)]
    for image, latent, result in zip(images, encoder.encode(frames), maps, strict=True):
        blurred = scipy.ndimage.gaussian_filter(image.astype(np.float32), (side, side, 0)).round()
        for rows in spans[0]:
            changed = np.repeat(image[None], len(spans[1]), 0)
            for copy, columns in zip(changed, spans[1], strict=True):
                copy[rows, columns] = blurred[rows, columns]
            moves = encoder.encode(in_layout(changed, encoder.frame_shape)) - latent
            result[rows] = np.linalg.norm(moves, axis=1).repeat(side)[:width]
    return maps / np.float32(encoder.scale * math.sqrt(encoder.latent_size))


def embed(
    encoder: Encoder | PathLike, demos: Demos | PathLike, count: int = 1500, *, seed: int = 0
) -> Embedding:
    """Lay out the latents of up to `count` evenly spread steps by t-SNE. Needs `analysis`."""
    manifold = require("sklearn.manifold", "analysis")
    from sklearn.decomposition import PCA

    encoder, demos = as_encoder(encoder), as_demos(demos)
    checked_count("count", count, least=4, most=100_000)
    ends = np.cumsum([len(episode) for episode in demos])
    checked_count("the number of steps", ends[-1], least=4)
    chosen = np.unique(np.linspace(0, ends[-1] - 1, count, dtype=int))
    owners, latents = np.searchsorted(ends, chosen, "right"), []
    for index in np.unique(owners):
        times = chosen[owners == index] - ends[index] + len(demos[index])
        parts = np.array_split(times, math.ceil(len(times) / CHUNK))
        latents += [encoder.encode(frames_for(encoder, demos[index], part)) for part in parts]
    values = encoder.standardize(np.concatenate(latents))
    if not np.ptp(values, axis=0).any():
        raise ValueError("Expected latents that differ, got all alike. Use frames that change.")
    values = PCA(min(COMPONENTS, *values.shape), random_state=seed).fit_transform(values)
    start = "pca" if values.shape[1] > 1 else "random"
    layout = manifold.TSNE(
        perplexity=min(PERPLEXITY, len(values) / 4), init=start, random_state=seed
    )
    returns = [scipy.signal.lfilter([1], [1, -DISCOUNT], e.rewards[::-1])[::-1] for e in demos]
    actions = np.concatenate([episode.actions for episode in demos])[chosen]
    return Embedding(layout.fit_transform(values), actions, np.concatenate(returns)[chosen], owners)


def frames_for(encoder: Encoder, episode: Episode, times: np.ndarray) -> np.ndarray:
    """Return what `encoder` reads at `times`: frames, or stacks joined along their channels."""
    if encoder.stack_size == 1:
        return episode.frames_at(times)
    images = channels_last(episode.frames_at(window_indices(times, 0, encoder.stack_size).ravel()))
    return np.concatenate([images[i :: encoder.stack_size] for i in range(encoder.stack_size)], 3)
