"""Opening an encoder of any kind."""

import os
from importlib import import_module
from typing import Any

from tt_obs import files
from tt_obs.encoders.base import Encoder

# Imported on demand, so that a tensor train never loads torch.
_KINDS = {
    "tt": ("tt", "TTEncoder"),
    "ae": ("autoencoder", "AutoEncoder"),
    "vae": ("autoencoder", "VariationalAutoEncoder"),
    "learned": ("learned", "LearnedEncoder"),
    "pixels": ("pixels", "PixelEncoder"),
    "module": ("module", "ModuleEncoder"),
}


def load_encoder(
    path: files.PathLike, fingerprint: str | None = None, *, module: Any = None
) -> Encoder:
    """Open a saved encoder. Processes that open one file share its memory.

    Args:
        path: The file that `Encoder.save` wrote.
        fingerprint: If given, refuse any other encoder.
        module: For an encoder that `from_module` made, an instance of its torch module.
    """
    stored = files.read(path, "encoder")
    with files.parsing(path, "encoder"):
        encoder = restore(stored, module)
    if fingerprint is not None:
        check_fingerprint(encoder, fingerprint, f"whatever refers to {path}")
    encoder.remember(path)
    return encoder


def restore(stored: files.Stored, module: Any = None) -> Encoder:
    """Rebuild an encoder of the kind that `stored` names."""
    kind = stored.settings["kind"]
    if kind not in _KINDS:
        raise files.FormatError(
            f"Expected an encoder of a kind in {sorted(_KINDS)}, got {kind!r}. Upgrade tt-obs."
        )
    source, name = _KINDS[kind]
    rebuild = getattr(import_module(f"tt_obs.encoders.{source}"), name).restore
    encoder: Encoder = rebuild(stored, module) if kind == "module" else rebuild(stored)
    encoder.fingerprint = stored.settings["fingerprint"]  # the checksum vouches for it
    encoder.seen = None if (seen := stored.settings["seen"]) is None else tuple(seen)
    return encoder


def as_encoder(encoder: Encoder | files.PathLike) -> Encoder:
    """Return an encoder, given one or its path."""
    if isinstance(encoder, str | os.PathLike):
        return load_encoder(encoder)
    if not isinstance(encoder, Encoder):
        raise TypeError(
            f"Expected an encoder or the path of a saved one, got {type(encoder).__name__}. "
            "Make one with tt_obs.fit_tt."
        )
    return encoder


def check_fingerprint(encoder: Encoder, fingerprint: str, owner: str) -> None:
    """Raise ValueError unless `encoder` is the one that `owner` was made with."""
    if encoder.fingerprint != fingerprint:
        raise ValueError(
            f"Expected encoder {fingerprint[:12]}, which {owner} was made with, got "
            f"{encoder.fingerprint[:12]}. Use the original encoder, or start again from this one."
        )
