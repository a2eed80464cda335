"""The loop that trains every single torch network."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import nn

from tt_obs.checkpoints import Checkpoint
from tt_obs.optimization import Schedule, Setting, cosine_decay
from tt_obs.progress import progress
from tt_obs.tracking import Tracker

ROUND = 100  # batches that count as an epoch where they are drawn at random


@dataclass(frozen=True)
class Run:
    """What every trainer is told, whatever it trains.

    Attributes:
        epochs: Passes over the data.
        batch_size: Examples in a step.
        seed: Decides the order of batches and every other draw.
        device: Where to train.
        tracker: Receives each epoch's loss.
        checkpoint: Where to keep the state between epochs.
        decays: Whether the learning rate follows a cosine to zero, or stays.
        warmup: The share of the steps over which a learning rate that decays first rises.
    """

    epochs: int
    batch_size: int
    seed: int = 0
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    tracker: Tracker | None = None
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    decays: bool = True
    warmup: float = 0

    def rate_at(self, done: int, total: int) -> float:
        """Return the learning rate's multiplier after `done` of `total` steps."""
        return cosine_decay(min(done, total), total, self.warmup) if self.decays else 1


def optimize(
    network: nn.Module,
    losses: Callable[[np.random.Generator], Iterable[torch.Tensor]],
    per_epoch: int,
    setting: Setting,
    run: Run,
    phase: str,
) -> None:
    """Train with AdamW, and leave `network` in evaluation mode.

    Args:
        network: What to train, already on the run's device.
        losses: Yields the loss of each batch of an epoch, drawing from the generator it is given.
        per_epoch: About how many it yields.
        setting: The learning rate and the weight decay.
        run: The rest. Each epoch is seeded by itself, so a resumed run equals an unbroken one.
        phase: The name of the tracker's curve.
    """
    optimizer = torch.optim.AdamW(
        network.parameters(), weight_decay=setting.weight_decay, fused=True
    )
    checkpoint, total = run.checkpoint.part(setting=setting), run.epochs * per_epoch
    first = checkpoint.restore(network.state_dict(), [optimizer])
    network.train()
    with progress(f"Training with {setting}", total, "batches") as bar:
        bar.update(first * per_epoch)
        for epoch in range(first, run.epochs):
            generator, seen = np.random.default_rng([run.seed, epoch]), []
            with seeded(int(generator.integers(2**63)), run.device):
                for step, loss in enumerate(losses(generator), epoch * per_epoch):
                    rate = setting.learning_rate * run.rate_at(step, total)
                    optimizer.param_groups[0]["lr"] = rate
                    optimizer.zero_grad()
                    loss.backward()
                    optimizer.step()
                    seen.append(loss.detach())
                    bar.update()
            if run.tracker:
                mean = float(torch.stack(seen).mean())
                run.tracker.log(phase, epoch + 1, **{f"loss {setting}": mean})
            checkpoint.keep(network.state_dict(), [optimizer], done=epoch + 1, epochs=run.epochs)
    network.eval()


def optimize_draws(
    network: nn.Module,
    loss: Callable[[np.random.Generator], torch.Tensor],
    after_step: Callable[[], None],
    schedule: Schedule,
    phase: str,
    **run: Any,
) -> None:
    """Call `optimize` for a schedule. `loss` draws a batch, and `run` holds the rest of a `Run`."""
    epochs = math.ceil(schedule.batches / ROUND)
    per_epoch = math.ceil(schedule.batches / epochs)

    def losses(generator: np.random.Generator) -> Iterator[torch.Tensor]:
        for _ in range(per_epoch):
            yield loss(generator)
            after_step()

    whole = Run(epochs, schedule.batch_size or 0, decays=schedule.decays, **run)
    optimize(network, losses, per_epoch, Setting(schedule.learning_rate, 0.0), whole, phase)
    if not all(parameter.isfinite().all() for parameter in network.parameters()):
        raise ValueError("Expected training to converge, but it diverged. Lower the learning rate.")


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch for a block, and leave the caller's own draws as they were."""
    gpus = [device] if device and device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield
