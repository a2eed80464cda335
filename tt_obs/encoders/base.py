"""What every encoder offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from tt_obs import files
from tt_obs.checks import checked_frames
from tt_obs.tt.distances import relative_error, squared_distance

SMALLEST_SCALE = 1e-4


class Stream(Protocol):
    """Encodes the frames of one game, one at a time."""

    def reset(self) -> None:
        """Forget the frames so far."""

    def encode(self, frame: np.ndarray) -> np.ndarray:
        """Return the next frame's latent, as a fresh float32 array."""


class FunctionStream:
    """A stream with no memory, over a function from frames to latents."""

    def __init__(self, encode: Callable[[np.ndarray], np.ndarray]) -> None:
        self._encode = encode

    def reset(self) -> None:
        """Do nothing."""

    def encode(self, frame: np.ndarray) -> np.ndarray:
        """Return the frame's latent."""
        return self._encode(frame[None])[0]  # type: ignore[no-any-return]


class MappedStream:
    """Another stream's latents, passed through a function."""

    def __init__(self, inner: Stream, function: Callable[[np.ndarray], np.ndarray]) -> None:
        self._inner, self._function = inner, function

    def reset(self) -> None:
        """Reset the inner stream."""
        self._inner.reset()

    def encode(self, frame: np.ndarray) -> np.ndarray:
        """Return the function of the frame's latent."""
        return self._function(self._inner.encode(frame))


class CheckedStream:
    """A stream that refuses frames of another shape or dtype."""

    def __init__(self, inner: Stream, shape: tuple[int, ...]) -> None:
        self._inner, self._shape = inner, shape

    def reset(self) -> None:
        """Forget the frames so far."""
        self._inner.reset()

    def encode(self, frame: np.ndarray) -> np.ndarray:
        """Return the next frame's latent."""
        frame = np.asarray(frame)
        if frame.shape != self._shape or frame.dtype != np.uint8:
            raise ValueError(
                f"Expected one uint8 frame of shape {self._shape}, got {frame.dtype} of shape "
                f"{frame.shape}. Pass the raw frame, before any resizing, scaling or stacking."
            )
        return self._inner.encode(frame)


class Encoder(ABC):
    """An immutable map from frames to latents.

    Attributes:
        frame_shape: The shape of one uint8 frame.
        center: The typical latent, which observations subtract.
        scale: What observations then divide by, so that entries have about unit variance.
        seen: The checksums of the episodes that it was fitted on; None for other frames.
        path: The file that holds this encoder, once it has been saved or loaded.
        stack_size: How many of a game's frames one of its frames holds, joined along channels.
    """

    kind: ClassVar[str]
    decodes: ClassVar[bool] = True
    linear: ClassVar[bool] = False
    stack_size = 1

    def __init__(self, frame_shape: tuple[int, ...], center: np.ndarray, scale: float) -> None:
        self.frame_shape, self.center = tuple(frame_shape), frozen(center.astype(np.float32))
        self.scale = max(float(scale), SMALLEST_SCALE)
        self.seen: tuple[str, ...] | None = None
        self.path: Path | None = None
        self._file_identity: tuple[int, ...] | None = None

    @property
    def latent_size(self) -> int:
        """The length of one frame's latent."""
        return len(self.center)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that decides the latents."""
        return files.digest(*self._definition())

    def encode(self, frames: np.ndarray, *, device: str | None = None) -> np.ndarray:
        """Return float32 latents (N, latent_size) for uint8 frames (N, *frame_shape)."""
        if not len(checked_frames(frames, self.frame_shape)):
            return np.empty((0, self.latent_size), np.float32)
        return self._encode(frames, device)

    def decode(self, latents: np.ndarray) -> np.ndarray:
        """Return float32 frames on the 0-255 scale, not clipped, for latents (N, latent_size)."""
        latents = np.asarray(latents, np.float32)
        if latents.shape[1:] != (self.latent_size,):
            raise ValueError(
                f"Expected latents of shape (N, {self.latent_size}), as `encode` returns them, got "
                f"{latents.shape}. Stacked observations are not latents."
            )
        if not len(latents):
            return np.empty((0, *self.frame_shape), np.float32)
        return self._decode(latents)

    def frame_error(self, frame: np.ndarray, latent: np.ndarray) -> float:
        """Return the relative error with which `latent` reconstructs its frame."""
        loss = squared_distance(frame, self.decode(latent[None]))
        return relative_error(loss, frame)

    def after_decoding(self, matrix: Any) -> Any:
        """Return M such that `latent @ M` is the flat decoded frame times a sparse `matrix`."""
        raise ValueError(f"Expected a linear encoder, got one of the kind {self.kind}.")

    def standardize(self, latents: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Centre and scale latents, as observations hold them."""
        result: np.ndarray = np.subtract(latents, self.center, out=out)
        result *= np.float32(1 / self.scale)
        return result

    def stream(self, then: Any = None) -> Stream:
        """Return a stream of latents, or of their products with a matrix `then` (latent_size, K).

        A linear encoder folds the matrix in, so that a frame costs the same at any latent size.
        """
        return CheckedStream(self._stream(then), self.frame_shape)

    def save(self, path: files.PathLike, *, overwrite: bool = False) -> None:
        """Write one safetensors file, atomically."""
        if not overwrite:
            files.unused(path, folder=False)
        self.write(path)
        self.remember(path)

    def write(self, path: files.PathLike) -> None:
        """Write a copy that this object does not come to depend on."""
        stored = self._stored()
        files.write(path, "encoder", stored.settings, stored.tensors)

    def remember(self, path: files.PathLike) -> None:
        """Note that `path` holds this encoder, so that workers can map it instead of copying."""
        self.path = Path(path).resolve()
        self._file_identity = _identity(self.path)

    @property
    def on_disk(self) -> bool:
        """Whether `path` still holds this encoder."""
        return self.path is not None and self._file_identity == _identity(self.path)

    @classmethod
    @abstractmethod
    def restore(cls, stored: files.Stored) -> Self:
        """Rebuild an encoder from what `write` stored."""

    @abstractmethod
    def _encode(self, frames: np.ndarray, device: str | None) -> np.ndarray: ...

    def _decode(self, latents: np.ndarray) -> np.ndarray:
        raise ValueError(
            f"Expected an encoder with a decoder, got one of the kind {self.kind}, which has none. "
            "`tt-obs analyse` shows what any encoder attends to."
        )

    @abstractmethod
    def _state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Return this kind's own settings and tensors."""

    def _caches(self) -> dict[str, np.ndarray]:
        """Return tensors that follow from the state but are slow to compute."""
        return {}

    def _stream(self, then: Any) -> Stream:
        plain = FunctionStream(lambda frames: self._encode(frames, None))
        return plain if then is None else MappedStream(plain, lambda latent: latent @ then)

    def _definition(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        settings, tensors = self._state()
        common = {"kind": self.kind, "frame_shape": list(self.frame_shape), "scale": self.scale}
        return common | settings, {"center": self.center} | tensors

    def _stored(self) -> files.Stored:
        settings, tensors = self._definition()
        settings |= {"fingerprint": self.fingerprint, "seen": self.seen}
        return files.Stored(settings, tensors | self._caches())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Encoder) and other.fingerprint == self.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __deepcopy__(self, memo: object) -> Self:
        return self  # immutable and large, and Gymnasium deep-copies specs freely

    def __reduce__(self) -> tuple[Any, ...]:
        from tt_obs.encoders.loading import load_encoder, restore

        if self.on_disk:
            return load_encoder, (self.path, self.fingerprint)
        return restore, (self._stored(),)

    def __repr__(self) -> str:
        name = type(self).__name__
        return f"{name}(frame_shape={self.frame_shape}, latent_size={self.latent_size})"


def standardization(latents: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the centre and the scale of a sample of latents."""
    center = latents.mean(0, dtype=np.float64).astype(np.float32)
    return center, float(np.sqrt(np.mean((latents - center) ** 2, dtype=np.float64)))


def frozen(array: np.ndarray) -> np.ndarray:
    """Make `array` read-only, and return it."""
    array.flags.writeable = False
    return array


def _identity(path: Path) -> tuple[int, ...] | None:
    if not path.is_file():
        return None
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns
