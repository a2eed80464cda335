"""The state behind every wrapper: the latest latents of one environment."""

from typing import Any

import numpy as np
from gymnasium import spaces

from tt_obs.checks import checked_count
from tt_obs.encoders.base import Encoder
from tt_obs.observations import Layout

LARGEST_STACK = 256
ERROR = "reconstruction_error"  # its name in `info`
BOUND = 1e9  # beyond any observation, yet finite, as environment checkers prefer


class Stacker:
    """Turns an environment's observations into ours, each a fresh array.

    Ours hold standardised latents, oldest first, and then any state as it came.
    """

    def __init__(self, encoder: Encoder, stack_size: int, layout: Layout) -> None:
        self._encoder, self._stream, self._layout = encoder, encoder.stream(), layout
        self._stack_size = checked_stack_size(stack_size)
        self._values = np.zeros(stack_size * encoder.latent_size + layout.state_size, np.float32)

    def reset(self, observation: Any) -> np.ndarray:
        """Start an episode; its first frame fills the stack."""
        self._stream.reset()
        self.push(observation)
        stack = self._stack()
        stack[:-1] = stack[-1]
        return self.current()

    def push(self, observation: Any) -> np.ndarray:
        """Add the episode's next observation."""
        frame, state = self._layout.split(observation)
        latent, stack = self._stream.encode(frame), self._stack()
        self._latest = frame, latent
        stack[:-1] = stack[1:]
        self._encoder.standardize(latent, out=stack[-1])
        if state.size:
            self._values[stack.size :] = state
        return self.current()

    def current(self) -> np.ndarray:
        """Return the latest observation again."""
        return self._values.copy()

    def error(self) -> float:
        """Return the relative reconstruction error of the frame just added."""
        return self._encoder.frame_error(*self._latest)

    def _stack(self) -> np.ndarray:
        size = self._encoder.latent_size
        return self._values[: self._stack_size * size].reshape(-1, size)

    def __reduce__(self) -> tuple[Any, ...]:
        # A stream holds only shortcuts, and would drag the encoder's table along.
        return Stacker, (self._encoder, self._stack_size, self._layout), {"_values": self._values}


def checked_stack_size(stack_size: int) -> int:
    """Return `stack_size` if it is a sensible number of frames."""
    return checked_count("stack_size", stack_size, most=LARGEST_STACK)


def window_indices(steps: np.ndarray, starts: np.ndarray | int, stack_size: int) -> np.ndarray:
    """Return the frames that `Stacker` holds at each of `steps`, given their episodes' starts."""
    lagged = steps[:, None] + np.arange(1 - stack_size, 1)
    return np.asarray(np.maximum(lagged, np.reshape(starts, (-1, 1))))


def latent_space(encoder: Encoder, stack_size: int, layout: Layout) -> spaces.Box:
    """Return the space of `Stacker`'s observations."""
    size = checked_stack_size(stack_size) * encoder.latent_size + layout.state_size
    return spaces.Box(-BOUND, BOUND, (size,), np.float32)


def checked_layout(space: spaces.Space[Any], encoder: Encoder, report_error: bool) -> Layout:
    """Return the layout of `space`, if it holds the raw frames that `encoder` was fitted on."""
    if report_error and not encoder.decodes:
        raise ValueError("Expected an encoder that can decode for report_error. Leave it out.")
    layout = Layout.of(space)
    space = layout.frame_space(space)
    if space.shape != encoder.frame_shape or space.dtype != np.uint8:
        got = f"{space.dtype} of shape {space.shape}" if space.shape else type(space).__name__
        raise ValueError(
            f"The encoder expects uint8 frames of shape {encoder.frame_shape}, but the environment "
            f"gives {got}. Apply this wrapper before any resizing, scaling or stacking."
        )
    return layout
