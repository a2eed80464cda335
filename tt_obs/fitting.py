"""Fitting an encoder by the name of its kind, for the command line and studies."""

import math
from dataclasses import fields
from typing import Any

from tt_obs.checks import checked_choice, checked_count
from tt_obs.encoders.base import Encoder
from tt_obs.encoders.sources import FrameSource
from tt_obs.encoders.tt_fit import checked_target, fit_regions, fit_tt
from tt_obs.optimization import Schedule

AUTOENCODERS = ("ae", "vae")  # the paper's; these need a latent size, and validation episodes
# The algorithms of `tt_obs.representation`, which is slow to import. "vae" is the paper's here.
REPRESENTATIONS = (
    *("dynamics", "inverse-dynamics", "simclr", "temporal-cpc", "eirli-vae"),
    *("moco", "byol", "ceb", "temporal-vae", "action-cpc"),
)
_SHARED = ("latent_size", "batch_size", "device")
_TRAINED = (*_SHARED, "epochs", "seed")
KINDS = {
    "tt": (*_SHARED, "epsilon", "tiles", "start"),
    "regions": ("epsilon", "latent_size", "device", "start"),
    **dict.fromkeys(AUTOENCODERS, (*_TRAINED, "epsilon")),
    "pixels": (),
    **dict.fromkeys(REPRESENTATIONS, (*_TRAINED, "batches", "trunk", "stack_size")),
}  # and the options that each takes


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
    if kind in AUTOENCODERS:
        from tt_obs.encoders.autoencoder_fit import fit_autoencoder

        return fit_autoencoder(frames, variational=kind == "vae", **options)
    from tt_obs.representation.algorithms import checked_algorithm
    from tt_obs.representation.pretraining import learn_representation

    demos: Any = frames
    algorithm = checked_algorithm(kind.removeprefix("eirli-"))
    options = scheduled(options, demos.frame_count, algorithm.batch_size)
    return learn_representation(demos, algorithm, **options)


def scheduled(options: dict[str, Any], examples: int, batch_size: int) -> dict[str, Any]:
    """Return `options` with a `Schedule` in place of its fields, and of any `epochs`."""
    rest = {name: value for name, value in options.items() if value is not None}
    own = {field.name: rest.pop(field.name) for field in fields(Schedule) if field.name in rest}
    if "epochs" in rest:
        if "batches" in own:
            raise ValueError("Expected epochs or batches, got both. Leave one out.")
        examples *= checked_count("epochs", rest.pop("epochs"))
        own["batches"] = math.ceil(examples / (own.get("batch_size") or batch_size))
    return rest | {"schedule": Schedule(**own)}
