"""Running a policy on one frame after another, with its first layer folded into the encoder."""

from collections import deque
from collections.abc import Callable

import numpy as np
import xxhash

from tt_obs.cloning.weights import Weights, affine_layers, logits_after
from tt_obs.encoders.base import Encoder, Stream


class PredictorActor:
    """The paper's predictor, without torch.

    A frame's latent is never formed. The stream returns what the frame adds to the first layer
    from each place in the stack, and those are summed as the frame ages.
    """

    def __init__(self, encoder: Encoder, weights: Weights, stack_size: int) -> None:
        self._layers, size = affine_layers(weights), encoder.latent_size
        matrix, bias = self._layers[0]
        places, self._state_matrix = np.hsplit(matrix, [stack_size * size])
        places = places.reshape(len(bias), stack_size, size)[:, ::-1] / np.float32(encoder.scale)
        self._bias = bias - (places @ encoder.center.astype(np.float64)).sum(1).astype(np.float32)
        self._stream = encoder.stream(places.transpose(2, 1, 0).reshape(size, -1))
        self._shape = stack_size, len(bias)
        self._due: np.ndarray | None = None  # row k: what past frames add, k steps from now

    def reset(self) -> None:
        """Start a game."""
        self._stream.reset()
        self._due = None

    def outputs(self, frame: np.ndarray, state: np.ndarray) -> np.ndarray:
        """Return the policy's outputs after the game's next frame."""
        due = self._stream.encode(frame).reshape(self._shape)
        if self._due is None:  # the first frame fills the stack
            due = np.cumsum(due[::-1], axis=0)[::-1]
        else:
            due[:-1] += self._due[1:]
        self._due, first = due, due[0] + self._bias
        return logits_after(
            self._layers, first + self._state_matrix @ state if state.size else first
        )


class StackActor:
    """A convolutional policy, as a function of a stack of what `stream` returns, and the state."""

    def __init__(
        self, policy: Callable[[np.ndarray], np.ndarray], stream: Stream, stack_size: int
    ) -> None:
        self._policy, self._stream, self._stack_size = policy, stream, stack_size
        self._views = deque[np.ndarray](maxlen=stack_size)

    def reset(self) -> None:
        """Start a game."""
        self._stream.reset()
        self._views.clear()

    def outputs(self, frame: np.ndarray, state: np.ndarray) -> np.ndarray:
        """Return the policy's outputs after the game's next frame."""
        self._views.extend([self._stream.encode(frame)] * (1 if self._views else self._stack_size))
        return self._policy(np.concatenate([*self._views, state], dtype=np.float32))


class Restlessness:
    """Draws actions by chance while a game shows nothing new.

    A clone that always takes its likeliest action can wait for ever, as for Breakout's serve.
    """

    PATIENCE, MEMORY, HOTTEST = 32, 256, 4.0  # steps, frames, and a temperature

    def __init__(self) -> None:
        self._seen, self._stale = deque[int](maxlen=self.MEMORY), 0
        self.generator = np.random.default_rng(0)

    def reset(self) -> None:
        """Start a game."""
        self._seen.clear()
        self._stale = 0

    def stirred(self, frame: np.ndarray, state: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """Return logits whose largest is the action to take."""
        key = xxhash.xxh3_64_intdigest(np.ascontiguousarray(frame).data) ^ hash(tuple(state))
        self._stale = self._stale + 1 if key in self._seen else self._stale // 2
        self._seen.append(key)
        if self._stale < self.PATIENCE:
            return logits
        temperature = min(self._stale / self.PATIENCE, self.HOTTEST)
        return np.asarray(logits + temperature * self.generator.gumbel(size=logits.shape))
