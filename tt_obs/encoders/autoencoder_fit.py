"""Training the paper's autoencoders."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict

import numpy as np
import torch

from tt_obs import files
from tt_obs.checkpoints import Checkpoint
from tt_obs.checks import LARGEST_LATENT, checked_count
from tt_obs.devices import checked_device, mixed_precision
from tt_obs.encoders.autoencoder import AutoEncoder, VariationalAutoEncoder
from tt_obs.encoders.base import standardization
from tt_obs.encoders.networks import ConvAutoencoder, as_images
from tt_obs.encoders.neural import NORM_FRAMES, encode_with, settle_norms
from tt_obs.encoders.sources import FrameSource, FrameStore, as_store, episode_ids, sample
from tt_obs.observations import channels_first, channels_last
from tt_obs.optimization import PAPER_EPOCHS, PAPER_SETTINGS, Setting
from tt_obs.tracking import Tracker
from tt_obs.training import Run, optimize, seeded

POOL_BYTES = 1 << 29  # of frames shuffled together


def fit_autoencoder(
    frames: FrameSource,
    latent_size: int,
    *,
    variational: bool = False,
    validation: FrameSource | None = None,
    epochs: int = PAPER_EPOCHS,
    settings: Sequence[Setting] = PAPER_SETTINGS,
    batch_size: int = 32,
    seed: int = 0,
    device: str | None = None,
    tracker: Tracker | None = None,
    checkpoints: files.PathLike | None = None,
) -> AutoEncoder:
    """Train an autoencoder with each AdamW setting, and keep the best on held-out frames.

    Args:
        frames: Demonstrations, which stream from disk; a uint8 array; or an iterable of arrays.
        latent_size: The length of a latent.
        variational: Train a VAE on the ELBO, instead of an AE on the squared error.
        validation: Frames that choose among the settings; needed where there are several.
        epochs: Passes over the frames for each setting, with cosine decay.
        settings: By default the paper's three learning rates by three weight decays.
        batch_size: Frames in a step.
        seed: Decides the initial weights, the order of frames and the VAE's noise.
        device: A torch device to train on. The encoder itself is kept on the CPU.
        tracker: Receives each epoch's loss.
        checkpoints: A folder to keep progress in. The same call goes on from there.
    """
    checked_count("latent_size", latent_size, most=LARGEST_LATENT)
    checked_count("epochs", epochs)
    checked_count("seed", seed, least=0)
    checked_count("batch_size", batch_size, least=2)
    checked_count("the number of settings", len(settings))
    if validation is None and len(settings) > 1:
        raise ValueError(
            f"Expected validation frames to choose among {len(settings)} settings, got none. "
            "Pass validation=demos[-1:], and fit on the rest."
        )
    place, store = checked_device(device), as_store(frames)
    checked_count("the number of frames", store.frame_count, least=2)
    some = sample(store, NORM_FRAMES)
    shape, images = some.shape[1:], channels_last(some)
    held_out = None if validation is None else as_store(validation, shape)
    data = episode_ids(frames) or (store.frame_count, files.digest({}, {"sample": some}))
    job = (data, latent_size, variational, epochs, batch_size, seed)
    run = Run(epochs, batch_size, seed, place, tracker, Checkpoint(checkpoints, job=job))
    best: tuple[float, Setting, ConvAutoencoder] | None = None
    for setting in settings:
        with seeded(seed):
            network = ConvAutoencoder(images.shape[1:], latent_size, variational=variational)
        _train(network.to(place), store, setting, run)
        settle_norms(network, images, network.reconstruct)
        error = _squared_error(network, held_out or as_store(some), batch_size)
        if math.isfinite(error) and (best is None or error < best[0]):
            best = error, setting, network.cpu()
    if best is None:
        raise ValueError("Expected a setting to converge, but all diverged. Lower the rates.")
    error, setting, network = best
    center, scale = standardization(encode_with(network, images, None, ConvAutoencoder.encode))
    training = asdict(setting) | {"epochs": epochs, "validation_mse": error if held_out else None}
    kind = VariationalAutoEncoder if variational else AutoEncoder
    encoder = kind(network, shape, center, scale, training, channels_first(shape))
    encoder.seen = episode_ids(frames)
    return encoder


def _train(network: ConvAutoencoder, store: FrameStore, setting: Setting, run: Run) -> None:
    def losses(order: np.random.Generator) -> Iterator[torch.Tensor]:
        for pool in map(channels_last, store.pools(POOL_BYTES, order)):
            steps = math.ceil(len(pool) / run.batch_size)
            for chosen in np.array_split(order.permutation(len(pool)), steps):
                images = as_images(torch.from_numpy(pool[chosen]).to(run.device))
                with mixed_precision(run.device):
                    loss = network.loss(images)
                yield loss

    optimize(network, losses, math.ceil(store.frame_count / run.batch_size), setting, run, "fit")


@torch.no_grad()
def _squared_error(network: ConvAutoencoder, store: FrameStore, batch_size: int) -> float:
    place, total = next(network.parameters()).device, 0.0
    for batch in map(channels_last, store.batches(batch_size)):
        images = as_images(torch.tensor(np.ascontiguousarray(batch), device=place))
        total += float((network.reconstruct(images) - images).square().mean()) * len(batch)
    return 255**2 * total / store.frame_count
