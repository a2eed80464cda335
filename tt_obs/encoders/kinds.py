"""Fitting an encoder by the name of its kind, for the command line and studies."""

from typing import Any

from tt_obs.encoders.base import Encoder
from tt_obs.encoders.sources import FrameSource

_SHARED = ("epsilon", "latent_size", "batch_size", "device")
KINDS = {
    "tt": (*_SHARED, "tiles", "start"),
    "ae": (*_SHARED, "epochs", "seed"),
    "vae": (*_SHARED, "epochs", "seed"),
    "pixels": (),
}  # and the options that each takes
LEARNED = ("ae", "vae")  # these need a latent size, and validation episodes


def checked_options(kind: str, given: dict[str, Any]) -> dict[str, Any]:
    """Return the fitting options that `given` sets, if `kind` has a use for them all."""
    if kind not in KINDS:
        raise ValueError(f"Expected an encoder among {', '.join(KINDS)}, got {kind!r}.")
    options = {n: given[n] for names in KINDS.values() for n in names if given[n] is not None}
    for name in options.keys() - set(KINDS[kind]):
        raise ValueError(f"Expected options that {kind} takes, got {name}. Leave it out.")
    if {"epsilon", "latent_size"} <= options.keys():
        raise ValueError("Expected epsilon or latent_size, got both. Leave one out.")
    return options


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
