"""The tensor-train encoder."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from tt_obs import files
from tt_obs.encoders.base import Encoder, FunctionStream, MappedStream, Stream, frozen
from tt_obs.tt.backends import backend_for
from tt_obs.tt.distances import relative_error, squared_distance
from tt_obs.tt.table import DifferenceTable, TableStream, table_pays
from tt_obs.tt.tiles import Mosaic, Tiling
from tt_obs.tt.train import TensorTrain

INT16_FROM = 3e-3  # finer epsilons would notice int16 table rows, and get float32
TABLE_FROM = 1e-4  # finer epsilons would notice any running sum


class TTEncoder(Encoder):
    """Orthogonal projection onto the cores of a tensor train; `fit_tt` makes one.

    Attributes:
        epsilon: The bound that its last fit met on every batch; None for a fit to a size.
    """

    kind, linear = "tt", True

    def __init__(
        self,
        mosaic: Mosaic,
        *,
        center: np.ndarray,
        scale: float,
        reference: np.ndarray,
        change_rate: float,
        epsilon: float | None,
    ) -> None:
        super().__init__(mosaic.tiling.shape, center, scale)
        if mosaic.latent_size != self.latent_size or reference.shape != self.frame_shape:
            raise ValueError("Expected the centre and the reference frame to match the cores.")
        self.mosaic, self.reference = mosaic, frozen(reference)
        self.change_rate, self.epsilon = change_rate, epsilon
        for train in mosaic.trains:
            for basis in train.bases:
                frozen(basis)

    @property
    def tiles(self) -> tuple[int, ...] | None:
        """The grid of screen regions, or None for the paper's single train."""
        return self.mosaic.tiling.grid or None

    @property
    def trains(self) -> tuple[TensorTrain, ...]:
        """The train of each region, row by row."""
        return self.mosaic.trains

    @property
    def modes(self) -> tuple[int, ...]:
        """The shape to which a frame (with tiles, the first tile) is folded."""
        return self.trains[0].modes

    @property
    def ranks(self) -> tuple[int, ...]:
        """The rank after each mode; with tiles, each tile's last."""
        if len(self.trains) > 1:
            return tuple(train.latent_size for train in self.trains)
        return self.trains[0].ranks

    @property
    def cores(self) -> list[np.ndarray]:
        """The cores, each of shape (rank before, mode, rank)."""
        if len(self.trains) > 1:
            raise ValueError("Expected a single train, got tiles. Use `encoder.trains[i].cores`.")
        return self.trains[0].cores

    @cached_property
    def table(self) -> DifferenceTable | None:
        """The table that encodes by difference, built on first use; None where it would not pay."""
        return self._table_for(self.mosaic)

    def after_decoding(self, matrix: Any) -> np.ndarray:
        """Return M such that `latent @ M` is the flat decoded frame times a sparse `matrix`."""
        return self.mosaic.encode_columns(matrix)

    def places_of(self, earlier: Encoder) -> np.ndarray:
        """Return where the entries of the encoder that this one was fitted on from now stand."""
        olds = getattr(earlier, "trains", ())
        news = self.mosaic.by_train(np.arange(self.latent_size))
        pairs = zip(news, olds, strict=False)
        places = np.array([i for new, old in pairs for i in new[: old.latent_size]], int)
        if not np.array_equal(self.center[places], earlier.center) or self.scale != earlier.scale:
            raise ValueError(
                "Expected an encoder that extends the agent's, got another. Fit it with "
                "fit_tt(frames, start=agent.encoder)."
            )
        return places

    def frame_error(self, frame: np.ndarray, latent: np.ndarray) -> float:
        """Return the relative error with which `latent` reconstructs its frame, without decoding.

        The cores are orthonormal, so what the latent lacks of the frame's length is the error.
        Lengths are taken from the mean frame, which keeps the subtraction accurate.
        """
        kept = np.subtract(latent, self.center, dtype=np.float64)
        length = np.einsum("i,i", kept, kept)  # `@` would wake BLAS's threads, which then spin
        return relative_error(squared_distance(frame, self._mean_frame) - length, frame)

    @cached_property
    def _mean_frame(self) -> np.ndarray:
        return self.decode(self.center[None])

    @classmethod
    def restore(cls, stored: files.Stored) -> Self:
        """Rebuild an encoder from what `write` stored."""
        settings, tensors = stored.settings, stored.tensors
        trains = tuple(
            TensorTrain(
                tuple(modes),
                tuple(tensors[n] for k in range(len(modes)) if (n := f"{i}.basis.{k}") in tensors),
                tensors.get(f"{i}.groups"),
            )
            for i, modes in enumerate(settings["modes"])
        )
        encoder = cls(
            Mosaic(Tiling(tuple(settings["frame_shape"]), tuple(settings["tiles"])), trains),
            center=tensors["center"],
            reference=tensors["reference"],
            **{name: settings[name] for name in ("scale", "change_rate", "epsilon")},
        )
        if "table.rows" in tensors:
            parts = (tensors[f"table.{name}"] for name in ("origin", "rows", "scales"))
            encoder.table = DifferenceTable.of(encoder.mosaic, encoder.reference, *parts)
        return encoder

    def _encode(self, frames: np.ndarray, device: str | None) -> np.ndarray:
        if not (xp := backend_for(device)).is_numpy:
            return self.mosaic.encode(frames, xp)
        if self.table is not None:
            return self.table.encode(frames)
        return self.mosaic.encode(frames)

    def _decode(self, latents: np.ndarray) -> np.ndarray:
        return self.mosaic.decode(latents)

    def _stream(self, then: Any) -> Stream:
        if then is None:
            return _stream_of(self.mosaic, self.table)
        folded, columns = self.mosaic.followed_by(then)
        stream, width = _stream_of(folded, self._table_for(folded, "float32")), then.shape[1]
        return MappedStream(stream, lambda z: np.bincount(columns, z, width).astype(np.float32))

    def _table_for(self, mosaic: Mosaic, dtype: str | None = None) -> DifferenceTable | None:
        epsilon = self.epsilon or INT16_FROM
        dtype = dtype or ("int16" if epsilon >= INT16_FROM else "float32")
        if epsilon < TABLE_FROM or not table_pays(mosaic, self.change_rate, dtype):
            return None
        return DifferenceTable.build(mosaic, self.reference, dtype)

    def _state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        tensors = {"reference": self.reference}
        for i, train in enumerate(self.trains):
            tensors |= {f"{i}.basis.{k}": basis for k, basis in enumerate(train.bases)}
            if train.groups is not None:
                tensors[f"{i}.groups"] = train.groups
        settings = {
            "tiles": list(self.mosaic.tiling.grid),
            "modes": [list(train.modes) for train in self.trains],
            "change_rate": self.change_rate,
            "epsilon": self.epsilon,
        }
        return settings, tensors

    def _caches(self) -> dict[str, np.ndarray]:
        if self.table is None:
            return {}
        return {f"table.{name}": getattr(self.table, name) for name in ("origin", "rows", "scales")}


def _stream_of(mosaic: Mosaic, table: DifferenceTable | None) -> Stream:
    return FunctionStream(mosaic.encode) if table is None else TableStream(table)
