"""Optimiser settings and schedules, the paper's protocol among them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tt_obs.checks import checked_count


@dataclass(frozen=True)
class Setting:
    """AdamW's initial learning rate and its weight decay."""

    learning_rate: float
    weight_decay: float

    def __str__(self) -> str:
        return f"lr={self.learning_rate:g} wd={self.weight_decay:g}"


@dataclass(frozen=True)
class Schedule:
    """How to train on batches that are drawn at random.

    Attributes:
        batches: How many.
        batch_size: Examples in each. None leaves it to what is trained.
        learning_rate: AdamW's, which has no weight decay here.
        decays: Whether the learning rate follows a cosine to zero, or stays.
    """

    batches: int = 1000
    batch_size: int | None = None
    learning_rate: float = 1e-3
    decays: bool = True

    def __post_init__(self) -> None:
        checked_count("batches", self.batches)
        if self.batch_size is not None:
            checked_count("batch_size", self.batch_size, least=2, most=65_536)
        if not 0 < self.learning_rate <= 1:
            raise ValueError(f"Expected a learning rate in (0, 1], got {self.learning_rate!r}.")


PAPER_RATES, PAPER_DECAYS = (1e-2, 1e-3, 1e-4), (1.0, 1e-2, 1e-4)
PAPER_SETTINGS = tuple(Setting(rate, decay) for rate in PAPER_RATES for decay in PAPER_DECAYS)
PAPER_EPOCHS = 50


def cosine_decay(done: int, total: int, warmup: float = 0) -> float:
    """Return the learning rate's multiplier after `done` of `total` steps.

    It rises from zero over the first `warmup`, a share of the steps.
    """
    rise = min(1, (done + 1) / (warmup * total)) if warmup else 1
    return rise * 0.5 * (1 + math.cos(math.pi * done / total))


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
