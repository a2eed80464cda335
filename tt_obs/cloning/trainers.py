"""Training a policy on the windows of demonstrations."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from tt_obs.action_losses import action_losses
from tt_obs.cloning.policy import StoredPolicy
from tt_obs.cloning.weights import Weights
from tt_obs.demos.latents import Windows
from tt_obs.optimization import Setting, batches_per_epoch, shuffled_batches
from tt_obs.training import Run, optimize

# Trains a policy in place.
Trainer = Callable[[StoredPolicy, Windows, Setting, Run], None]


@dataclass(frozen=True)
class Outcome:
    """Trained weights, and their loss on held-out episodes if there were any."""

    setting: Setting
    weights: Weights
    validation_loss: float | None


def train_each(
    policy: StoredPolicy,
    trainer: Trainer,
    settings: Sequence[Setting],
    training: Windows,
    validation: Windows | None,
    run: Run,
) -> list[Outcome]:
    """Train from the policy's present weights under one setting after another."""
    start, outcomes = policy.to(run.device).weights(), []
    for setting in settings:
        policy.load_weights(start)
        trainer(policy, training, setting, run)
        loss = mean_loss(policy, validation, validation.spans()) if validation else None
        outcomes.append(Outcome(setting, policy.weights(), loss))
    return outcomes


def train_directly(policy: StoredPolicy, training: Windows, setting: Setting, run: Run) -> None:
    """Train with our own loop."""

    def losses(generator: np.random.Generator) -> Iterator[torch.Tensor]:
        for steps in shuffled_batches(len(training), run.batch_size, 1, generator):
            yield _losses(policy, training, steps).mean()

    per_epoch = batches_per_epoch(len(training), run.batch_size)
    optimize(policy, losses, per_epoch, setting, run, "train")


@torch.no_grad()
def mean_loss(policy: StoredPolicy, windows: Windows, spans: list[np.ndarray]) -> float:
    """Return the policy's loss, as it would play, over the steps in `spans`."""
    training = policy.training
    policy.set_training_mode(False)
    total = sum(float(_losses(policy, windows, steps).sum()) for steps in spans)
    policy.set_training_mode(training)
    return total / sum(map(len, spans))


def batch_of(
    windows: Windows, steps: np.ndarray, device: torch.device, buffer: np.ndarray | None = None
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the observations and actions of `steps`, on `device`."""
    inputs, actions = windows.observations(steps, buffer), windows.actions[steps]
    return torch.from_numpy(inputs).to(device), torch.from_numpy(actions).to(device)


def _losses(policy: StoredPolicy, windows: Windows, steps: np.ndarray) -> torch.Tensor:
    inputs, actions = batch_of(windows, steps, policy.device)
    return action_losses(windows.action_space, policy.outputs(inputs).T[None], actions)
