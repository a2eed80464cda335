"""The state behind every wrapper: the latest latents of one environment."""

from typing import Any

import numpy as np
from gymnasium import spaces

from tt_obs.checks import checked_count
from tt_obs.encoders.base import Encoder

LARGEST_STACK = 256
BOUND = 1e9  # beyond any observation, yet finite, as environment checkers prefer


class Stacker:
    """Turns frames into observations: standardised latents, oldest first, in a fresh array."""

    def __init__(self, encoder: Encoder, stack_size: int) -> None:
        self._encoder, self._stream = encoder, encoder.stream()
        self._stack = np.zeros((checked_stack_size(stack_size), encoder.latent_size), np.float32)

    def reset(self, frame: np.ndarray) -> np.ndarray:
        """Start an episode; its first frame fills the stack."""
        self._stream.reset()
        self._stack[:] = self._encoder.standardize(self._stream.encode(frame))
        return self._stack.flatten()

    def push(self, frame: np.ndarray) -> np.ndarray:
        """Add the episode's next frame."""
        latent, stack = self._stream.encode(frame), self._stack
        stack[:-1] = stack[1:]
        self._encoder.standardize(latent, out=stack[-1])
        return stack.flatten()

    def current(self) -> np.ndarray:
        """Return the latest observation again."""
        return self._stack.flatten()

    def __reduce__(self) -> tuple[Any, ...]:
        # A stream holds only shortcuts, and would drag the encoder's table along.
        return Stacker, (self._encoder, len(self._stack)), {"_stack": self._stack}


def checked_stack_size(stack_size: int) -> int:
    """Return `stack_size` if it is a sensible number of frames."""
    return checked_count("stack_size", stack_size, most=LARGEST_STACK)


def window_indices(steps: np.ndarray, starts: np.ndarray | int, stack_size: int) -> np.ndarray:
    """Return the frames that `Stacker` holds at each of `steps`, given their episodes' starts."""
    lagged = steps[:, None] + np.arange(1 - stack_size, 1)
    return np.asarray(np.maximum(lagged, np.reshape(starts, (-1, 1))))


def latent_space(encoder: Encoder, stack_size: int) -> spaces.Box:
    """Return the space of `Stacker`'s observations."""
    size = checked_stack_size(stack_size) * encoder.latent_size
    return spaces.Box(-BOUND, BOUND, (size,), np.float32)


def check_frame_space(space: spaces.Space[Any], encoder: Encoder) -> None:
    """Raise ValueError unless `space` holds the raw frames that `encoder` was fitted on."""
    if space.shape != encoder.frame_shape or space.dtype != np.uint8:
        got = f"{space.dtype} of shape {space.shape}" if space.shape else type(space).__name__
        raise ValueError(
            f"The encoder expects uint8 frames of shape {encoder.frame_shape}, but the environment "
            f"gives {got}. Apply this wrapper before any resizing, scaling or stacking."
        )
