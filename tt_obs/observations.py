"""Observations as environments give them: a frame, or a dictionary of images beside state."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium import spaces

Observation = np.ndarray | Mapping[str, Any]
MOST_CHANNELS = 4  # a leading axis this short holds channels, and no image is this narrow
LARGEST_STATE = 100_000
NO_STATE = np.zeros(0)


def channels_first(shape: tuple[int, ...]) -> bool:
    """Say whether frames of `shape` are (C, H, W)."""
    return len(shape) == 3 and shape[0] <= MOST_CHANNELS < shape[2]


def image_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return (H, W, C) for frames of `shape`: grey, channels last or channels first."""
    return (*shape[1:], shape[0]) if channels_first(shape) else (*shape, 1)[:3]


def channels_last(frames: np.ndarray) -> np.ndarray:
    """Return a view (N, H, W, C) of frames in any layout."""
    if channels_first(frames.shape[1:]):
        return frames.transpose(0, 2, 3, 1)
    return frames if frames.ndim == 4 else frames[..., None]


def in_layout(images: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Undo `channels_last`, for frames of `shape`."""
    return images.transpose(0, 3, 1, 2) if channels_first(shape) else images.reshape(-1, *shape)


@dataclass(frozen=True)
class Layout:
    """The shape of each entry of a dictionary observation; both are empty for plain frames.

    The images, joined along their channels, are the frame. Everything else, flattened, is the
    state. Entries go in the order of their names, and nested names are joined with "/".
    """

    images: dict[str, list[int]] = field(default_factory=dict)
    state: dict[str, list[int]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        sizes = {image_shape(tuple(shape))[:2] for shape in self.images.values()}
        if len(sizes) > 1 or (self.state and not sizes):
            raise ValueError(
                f"Expected uint8 images of one size in a dictionary observation, got {self.images} "
                f"beside {self.state}. Resize them, or leave some out with FilterObservation."
            )
        if not 0 <= self.state_size <= LARGEST_STATE:
            raise ValueError(
                f"Expected at most {LARGEST_STATE:,} values of state, got {self.state}. "
                "Give images as uint8."
            )

    @classmethod
    def of(cls, example: Any) -> "Layout":
        """Describe an observation, or a space of them."""
        if not isinstance(example, Mapping):  # as spaces.Dict is
            return cls()
        images, state = dict[str, list[int]](), dict[str, list[int]]()
        for name, value in sorted(leaves(example)):
            entry: Any = value if isinstance(value, spaces.Space) else np.asarray(value)
            if entry.shape is None or entry.dtype.kind not in "biuf":
                raise ValueError(
                    f"Expected numbers in the observation's {name!r}, got {value!r}. "
                    "Leave it out with FilterObservation."
                )
            framed = entry.dtype == np.uint8 and len(entry.shape) in (2, 3)
            is_image = framed and min(image_shape(entry.shape)[:2]) > MOST_CHANNELS
            (images if is_image else state)[name] = list(entry.shape)
        return cls(images, state)

    @property
    def state_size(self) -> int:
        """The number of values beside the images."""
        return sum(map(math.prod, self.state.values()))

    def split(self, observation: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return an observation's frame and its state."""
        if not self.images:
            return observation, NO_STATE
        found = dict(leaves(observation)) if isinstance(observation, Mapping) else {}
        shapes = {name: list(np.shape(value)) for name, value in found.items()}
        if shapes != self.images | self.state:
            raise ValueError(
                f"Expected a dictionary observation of {self.images | self.state}, got "
                f"{shapes or type(observation).__name__}. Pass it as the environment gives it."
            )
        images = [np.asarray(found[name]) for name in self.images]
        if len(images) > 1:
            images = [np.concatenate([channels_last(image[None])[0] for image in images], 2)]
        return images[0], np.concatenate([NO_STATE, *(np.ravel(found[n]) for n in self.state)])

    def join(self, frame: np.ndarray, state: np.ndarray) -> Observation:
        """Undo `split`. Nested names stay joined, and state is float64."""
        if not self.images:
            return frame
        images, shapes = [frame], [tuple(shape) for shape in self.images.values()]
        if len(shapes) > 1:
            parts = np.split(frame[None], np.cumsum([image_shape(s)[2] for s in shapes])[:-1], 3)
            images = [in_layout(part, shape)[0] for part, shape in zip(parts, shapes, strict=True)]
        values = np.split(state, np.cumsum([math.prod(s) for s in self.state.values()], dtype=int))
        states = {n: v.reshape(s) for (n, s), v in zip(self.state.items(), values, strict=False)}
        return dict(zip(self.images, images, strict=True)) | states

    def frame_space(self, space: spaces.Space[Any]) -> spaces.Space[Any]:
        """Return the space of the frames in `space`'s observations."""
        if not self.images:
            return space
        blank = {name: np.zeros(s, np.uint8) for name, s in (self.images | self.state).items()}
        return spaces.Box(0, 255, self.split(blank)[0].shape, np.uint8)


def leaves(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the entries of nested dictionaries, with their names joined by "/"."""
    for name, value in tree.items():
        if isinstance(value, Mapping):
            yield from leaves(value, f"{prefix}{name}/")
        else:
            yield f"{prefix}{name}", value


def unbatched(observations: Any) -> Any:
    """Return each environment's observation, given a vector environment's."""
    if not isinstance(observations, Mapping):
        return observations
    names, batches = zip(*leaves(observations), strict=True)
    return [dict(zip(names, values, strict=True)) for values in zip(*batches, strict=True)]
