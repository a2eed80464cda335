"""A predictor's weights as plain arrays, so that agents load and act without torch."""

from itertools import count, takewhile

import numpy as np

# "action.weight", "action.bias", and for each hidden layer i: "i.weight", and its batch norm's
# "i.gain", "i.bias", "i.mean" and "i.variance". Optionally "value.weight" and "value.bias".
Weights = dict[str, np.ndarray]

PAPER_HIDDEN = (50, 50, 50, 50, 50)
NORM_EPSILON = 1e-5


def hidden_sizes(weights: Weights) -> tuple[int, ...]:
    """Return the width of each hidden layer."""
    names = takewhile(weights.__contains__, (f"{i}.weight" for i in count()))
    return tuple(len(weights[name]) for name in names)


def affine_layers(weights: Weights) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each layer's matrix (outputs, inputs) and bias, with batch norm folded in."""
    layers = []
    for i in range(len(hidden_sizes(weights))):
        gain = weights[f"{i}.gain"] / np.sqrt(weights[f"{i}.variance"] + np.float32(NORM_EPSILON))
        bias = weights[f"{i}.bias"] - gain * weights[f"{i}.mean"]
        layers.append((weights[f"{i}.weight"] * gain[:, None], bias))
    return [*layers, (weights["action.weight"], weights["action.bias"])]


def for_raw_state(weights: Weights, center: np.ndarray, scale: np.ndarray) -> Weights:
    """Return weights that take state as it comes, given those that take it standardised."""
    first = weights["0.weight"].copy()
    on_state = first[:, first.shape[1] - len(center) :]
    on_state /= scale
    return weights | {"0.weight": first, "0.mean": weights["0.mean"] + on_state @ center}


def widened(weights: Weights, places: np.ndarray, latent_size: int, stack_size: int) -> Weights:
    """Return weights for a longer latent, in which the old entries now stand at `places`."""
    old, on_state = np.hsplit(weights["0.weight"], [stack_size * len(places)])
    new = np.zeros((len(old), stack_size, latent_size), np.float32)
    new[..., places] = old.reshape(len(old), stack_size, -1)
    return weights | {"0.weight": np.hstack([new.reshape(len(old), -1), on_state])}


def logits_after(layers: list[tuple[np.ndarray, np.ndarray]], first: np.ndarray) -> np.ndarray:
    """Return logits, given the first layer's output before its ReLU."""
    for matrix, bias in layers[1:]:
        first = np.maximum(first, 0) @ matrix.T + bias
    return first
