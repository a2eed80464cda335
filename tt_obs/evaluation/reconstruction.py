"""What an encoder loses."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tt_obs.encoders.base import Encoder
from tt_obs.encoders.sources import FrameSource, frame_batches

BATCH_VALUES = 1 << 25
SMALLEST_MSE = 1e-10  # keeps the PSNR of a perfect frame finite


@dataclass(frozen=True)
class ReconstructionError:
    """Errors on the 0-255 scale.

    Attributes:
        mse: The mean squared error of a value.
        psnr: The mean of each frame's peak signal-to-noise ratio, in decibels.
        relative: The relative Frobenius error, which epsilon bounds on fitted frames.
    """

    mse: float
    psnr: float
    relative: float

    @classmethod
    def of(cls, losses: np.ndarray, energy: float, frame_size: int) -> "ReconstructionError":
        """Summarise each frame's squared error, given the squared norm of all the frames."""
        mse = losses / frame_size
        psnr = 10 * np.log10(255**2 / np.maximum(mse, SMALLEST_MSE))
        return cls(float(mse.mean()), float(psnr.mean()), math.sqrt(losses.sum() / max(energy, 1)))


def reconstruction_error(encoder: Encoder, frames: FrameSource) -> ReconstructionError:
    """Encode and decode demonstrations, an array of frames or an iterable of arrays."""
    losses, energy = [], 0.0
    for batch, errors in residuals(encoder, frames):
        losses.append(frame_energies(errors))
        energy += frame_energies(batch).sum()
    return ReconstructionError.of(np.concatenate(losses), energy, math.prod(encoder.frame_shape))


def residuals(encoder: Encoder, frames: FrameSource) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield batches of frames, each with its reconstructions minus itself."""
    size = max(1, BATCH_VALUES // math.prod(encoder.frame_shape))
    for batch in frame_batches(frames, size, encoder.frame_shape):
        errors = encoder.decode(encoder.encode(batch))
        errors -= batch
        yield batch, errors


def frame_energies(frames: np.ndarray) -> np.ndarray:
    """Return each frame's squared norm."""
    rows = frames.reshape(*frames.shape[:2], -1).astype(np.float32, copy=False)
    return np.asarray(np.vecdot(rows, rows).sum(1, dtype=np.float64))
