"""Training the paper's autoencoders."""

import math
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import torch

from tt_obs.checks import LARGEST_LATENT, checked_count
from tt_obs.devices import bfloat16_pays, checked_device
from tt_obs.encoders.autoencoder import AutoEncoder, VariationalAutoEncoder
from tt_obs.encoders.base import standardization
from tt_obs.encoders.networks import ConvAutoencoder, as_images
from tt_obs.encoders.neural import encode_with
from tt_obs.encoders.sources import FrameSource, FrameStore, as_store, episode_ids, sample
from tt_obs.optimization import PAPER_EPOCHS, PAPER_SETTINGS, Setting, cosine_decay
from tt_obs.progress import progress
from tt_obs.tracking import Tracker

POOL_BYTES = 1 << 29  # of frames shuffled together
NORM_FRAMES = 512  # from which batch norm's statistics are taken at the end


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
    """
    checked_count("latent_size", latent_size, most=LARGEST_LATENT)
    checked_count("epochs", epochs)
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
    held_out = None if validation is None else as_store(validation, some.shape[1:])
    best: tuple[float, Setting, ConvAutoencoder] | None = None
    for setting in settings:
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(checked_count("seed", seed, least=0))
            network = ConvAutoencoder(some.shape[1:], latent_size, variational=variational)
        _train(network.to(place), store, setting, epochs, batch_size, seed, tracker)
        _settle_norms(network, some)
        error = _squared_error(network, held_out or as_store(some), batch_size)
        if math.isfinite(error) and (best is None or error < best[0]):
            best = error, setting, network.cpu()
    if best is None:
        raise ValueError("Expected a setting to converge, but all diverged. Lower the rates.")
    error, setting, network = best
    center, scale = standardization(encode_with(network, some, None, ConvAutoencoder.encode))
    training = asdict(setting) | {"epochs": epochs, "validation_mse": error if held_out else None}
    kind = VariationalAutoEncoder if variational else AutoEncoder
    encoder = kind(network, some.shape[1:], center, scale, training)
    encoder.seen = episode_ids(frames)
    return encoder


def _train(
    network: ConvAutoencoder,
    store: FrameStore,
    setting: Setting,
    epochs: int,
    batch_size: int,
    seed: int,
    tracker: Tracker | None,
) -> None:
    place, order = next(network.parameters()).device, np.random.default_rng(seed)
    noise, total, done = torch.Generator(place).manual_seed(seed), epochs * store.frame_count, 0
    optimizer = torch.optim.AdamW(
        network.parameters(), weight_decay=setting.weight_decay, fused=True
    )
    with progress(f"Training with {setting}", total, "frames") as bar:
        for epoch in range(1, epochs + 1):
            losses = torch.zeros((), device=place)
            for pool in store.pools(POOL_BYTES, order):
                steps = math.ceil(len(pool) / batch_size)
                for chosen in np.array_split(order.permutation(len(pool)), steps):
                    images = as_images(torch.from_numpy(pool[chosen]).to(place))
                    with torch.autocast(place.type, torch.bfloat16, bfloat16_pays(place)):
                        loss = network.loss(images, noise)
                    optimizer.zero_grad()
                    loss.backward()
                    optimizer.param_groups[0]["lr"] = setting.learning_rate * cosine_decay(
                        done, total
                    )
                    optimizer.step()
                    losses, done = losses + loss.detach() * len(chosen), done + len(chosen)
                    bar.update(len(chosen))
            if tracker:
                tracker.log("fit", epoch, **{f"loss {setting}": float(losses) / store.frame_count})


@torch.no_grad()
def _settle_norms(network: ConvAutoencoder, frames: np.ndarray) -> None:
    """Measure batch norm's statistics under the final weights; after a short run they lag."""
    place = next(network.parameters()).device
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.reset_running_stats()
            module.momentum = None  # a plain average
    parts = math.ceil(len(frames) / 32)
    for part in range(parts):
        network.decode(network.encode(as_images(torch.tensor(frames[part::parts], device=place))))
    network.eval()


@torch.no_grad()
def _squared_error(network: ConvAutoencoder, store: FrameStore, batch_size: int) -> float:
    place, total = next(network.parameters()).device, 0.0
    for batch in store.batches(batch_size):
        images = as_images(torch.tensor(np.ascontiguousarray(batch), device=place))
        total += float((network.decode(network.encode(images)) - images).square().mean()) * len(
            batch
        )
    return 255**2 * total / store.frame_count
