"""Fitting an encoder by the name of its kind, for the command line and studies."""

from typing import Any

from tt_obs.encoders.base import Encoder
from tt_obs.encoders.sources import FrameSource

KINDS = ("tt", "ae", "vae", "pixels")
LEARNED = ("ae", "vae")  # these need a latent size, and validation episodes


def fit_encoder(kind: str, frames: FrameSource, **options: Any) -> Encoder:
    """Call the function that fits `kind`. Only that one is imported, so a train needs no torch."""
    if kind == "tt":
        from tt_obs.encoders.tt_fit import fit_tt

        return fit_tt(frames, **options)
    if kind == "pixels":
        from tt_obs.encoders.pixels import fit_pixels

        return fit_pixels(frames)
    from tt_obs.encoders.autoencoder_fit import fit_autoencoder

    return fit_autoencoder(frames, variational=kind == "vae", **options)
