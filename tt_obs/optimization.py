"""The paper's optimisation protocol, which its encoders and its predictor share."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Setting:
    """AdamW's initial learning rate and its weight decay."""

    learning_rate: float
    weight_decay: float

    def __str__(self) -> str:
        return f"lr={self.learning_rate:g} wd={self.weight_decay:g}"


PAPER_RATES, PAPER_DECAYS = (1e-2, 1e-3, 1e-4), (1.0, 1e-2, 1e-4)
PAPER_SETTINGS = tuple(Setting(rate, decay) for rate in PAPER_RATES for decay in PAPER_DECAYS)
PAPER_EPOCHS = 50


def cosine_decay(done: int, total: int) -> float:
    """Return the learning rate's multiplier after `done` of `total` steps."""
    return 0.5 * (1 + math.cos(math.pi * done / total))


def batches_per_epoch(count: int, batch_size: int) -> int:
    """Return how many batches `shuffled_batches` makes of an epoch."""
    return max(1, count // batch_size)


def shuffled_batches(
    count: int, batch_size: int, epochs: int, seed: int | np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield batches of indices. All have one size, since batch norm needs full batches."""
    generator = np.random.default_rng(seed)
    for _ in range(epochs):
        order = generator.permutation(count)
        for index in range(batches_per_epoch(count, batch_size)):
            yield order[index * batch_size : (index + 1) * batch_size]
