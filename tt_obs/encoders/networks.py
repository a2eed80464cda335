"""The paper's convolutional autoencoder (its Table 4), and the pieces that others share."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import nn

from tt_obs.tt.modes import ATARI_SHAPE

# Output channels, kernel size and stride of each convolution.
LAYERS = ((32, 3, 2), (64, 3, 2), (64, 3, 2), (16, 1, 1))


def as_images(frames: torch.Tensor) -> torch.Tensor:
    """Return uint8 images (N, H, W, C) as floats in [0, 1], (N, C, H, W), without moving them."""
    return frames.reshape(*frames.shape[:3], -1).permute(0, 3, 1, 2) / 255


class Posterior(NamedTuple):
    """A Gaussian with independent entries for each example; both tensors are (N, size)."""

    mean: torch.Tensor
    log_variance: torch.Tensor

    @property
    def variance(self) -> torch.Tensor:
        """The variances, kept positive and finite."""
        return self.log_variance.clamp(-30, 20).exp()

    def sample(self) -> torch.Tensor:
        """Draw from each, so that gradients pass."""
        return self.mean + self.variance.sqrt() * torch.randn_like(self.mean)

    def divergence(self) -> torch.Tensor:
        """Return each one's KL divergence from the unit Gaussian."""
        return (self.mean**2 + self.variance - 1 - self.log_variance).sum(1) / 2

    def log_density(self, points: torch.Tensor) -> torch.Tensor:
        """Return the log-densities at `points`, which broadcast against (N, size)."""
        terms = (points - self.mean) ** 2 / self.variance + self.variance.log()
        return -(terms + math.log(2 * math.pi)).sum(-1) / 2


def mirrored(
    frame_shape: tuple[int, ...], layers: Sequence[tuple[int, int, int]]
) -> tuple[list[nn.Module], list[nn.Module], tuple[int, ...]]:
    """Return convolutions, their mirror image, and the shape (C, H, W) of the maps between."""
    size, channels = list(frame_shape[:2]), math.prod(frame_shape[2:])
    down: list[nn.Module] = []
    up: list[nn.Module] = []
    for index, (width, kernel, stride) in enumerate(layers):
        atari = (index, frame_shape, layers) == (0, ATARI_SHAPE, LAYERS)
        pad: Any = (4, 1) if atari else ((kernel - 1) // 2,) * 2
        sizes = [divmod(n + 2 * p - kernel, stride) for n, p in zip(size, pad, strict=True)]
        size, lost = [n + 1 for n, _ in sizes], (sizes[0][1], sizes[1][1])
        down += [nn.Conv2d(channels, width, kernel, stride, pad, bias=False), *_after(width)]
        mirror = nn.ConvTranspose2d(width, channels, kernel, stride, pad, lost, bias=not index)
        up = [*_after(width), mirror, *up]
        channels = width
    with torch.no_grad():  # the default draw starts far outside [0, 1], which wastes epochs
        next(up[-1].parameters()).mul_(0.05)
    return down, up, (channels, *size)


class ConvAutoencoder(nn.Module):
    """Four convolutions and a linear layer, and their mirror image.

    Frames are grey or channels-last. A variational encoder outputs each latent entry's mean,
    then each one's log-variance.
    """

    def __init__(
        self, frame_shape: tuple[int, ...], latent_size: int, *, variational: bool
    ) -> None:
        super().__init__()
        self.latent_size, self.variational = latent_size, variational
        down, up, maps = mirrored(frame_shape, LAYERS)
        flat = math.prod(maps)
        head = nn.Linear(flat, latent_size * (2 if variational else 1))
        self.encoder = nn.Sequential(*down, nn.Flatten(), head)
        self.expander = nn.Sequential(nn.Linear(latent_size, flat), nn.Unflatten(1, maps))
        self.decoder = nn.Sequential(*up)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def encode(self, images: torch.Tensor) -> torch.Tensor:
        """Return latents; for the variational kind, their means."""
        return self.encoder(images)[:, : self.latent_size]  # type: ignore[no-any-return]

    def decode(self, latents: torch.Tensor) -> torch.Tensor:
        """Return images."""
        maps = self.expander(latents).contiguous(memory_format=torch.channels_last)
        return self.decoder(maps)  # type: ignore[no-any-return]

    def reconstruct(self, images: torch.Tensor) -> torch.Tensor:
        """Encode and decode."""
        return self.decode(self.encode(images))

    def loss(self, images: torch.Tensor) -> torch.Tensor:
        """Return the MSE, or the negative ELBO of a Gaussian decoder, for each image value."""
        latents, divergence = self.encoder(images).float(), images.new_zeros(())
        if self.variational:
            posterior = Posterior(*latents.chunk(2, dim=1))
            latents, divergence = posterior.sample(), posterior.divergence().sum()
        error = nn.functional.mse_loss(self.decode(latents).float(), images)
        return error + divergence / images.numel()


def _after(width: int) -> list[nn.Module]:
    return [nn.BatchNorm2d(width), nn.LeakyReLU(inplace=True)]
