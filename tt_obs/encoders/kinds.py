"""Fitting an encoder by the name of its kind, for the command line and studies."""

from typing import Any

from tt_obs.checks import checked_choice
from tt_obs.encoders.base import Encoder
from tt_obs.encoders.sources import FrameSource
from tt_obs.encoders.tt_fit import checked_target, fit_regions, fit_tt

_SHARED = ("epsilon", "latent_size", "batch_size", "device")
KINDS = {
    "tt": (*_SHARED, "tiles", "start"),
    "regions": ("epsilon", "latent_size", "device", "start"),
    "ae": (*_SHARED, "epochs", "seed"),
    "vae": (*_SHARED, "epochs", "seed"),
    "pixels": (),
}  # and the options that each takes
LEARNED = ("ae", "vae")  # these need a latent size, and validation episodes


def checked_options(kind: str, given: dict[str, Any]) -> dict[str, Any]:
    """Return the fitting options that `given` sets, if `kind` has a use for them all."""
    checked_choice("an encoder", kind, KINDS)
    options = {n: given[n] for names in KINDS.values() for n in names if given[n] is not None}
    for name in options.keys() - set(KINDS[kind]):
        raise ValueError(f"Expected options that {kind} takes, got {name}. Leave it out.")
    checked_target(options.get("epsilon"), options.get("latent_size"))
    return options


def fit_encoder(kind: str, frames: FrameSource, **options: Any) -> Encoder:
    """Call the function that fits `kind`. Torch is imported only for the kinds that need it."""
    if kind == "tt":
        return fit_tt(frames, **options)
    if kind == "regions":
        return fit_regions(frames, **options)
    if kind == "pixels":
        from tt_obs.encoders.pixels import fit_pixels

        return fit_pixels(frames)
    from tt_obs.encoders.autoencoder_fit import fit_autoencoder

    return fit_autoencoder(frames, variational=kind == "vae", **options)
