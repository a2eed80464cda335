"""Training one predictor for each of several AdamW settings, side by side.

The predictors see the same batches, so their first layers, which are nearly all of the work, form
one wide matrix product; the small layers after them run as batched products.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F

from tt_obs.cloning.weights import NORM_EPSILON, Weights
from tt_obs.demos.latents import Latents
from tt_obs.optimization import Setting, batches_per_epoch, cosine_decay, shuffled_batches
from tt_obs.progress import progress
from tt_obs.tracking import Tracker


@dataclass(frozen=True)
class Outcome:
    """A trained predictor and its cross-entropy on held-out episodes, if there were any."""

    setting: Setting
    weights: Weights
    validation_loss: float | None


def initial_weights(inputs: int, hidden: Sequence[int], actions: int, seed: int) -> Weights:
    """Return weights drawn as `torch.nn.Linear` and `BatchNorm1d` draw them."""
    generator, weights = np.random.default_rng(seed), {}
    for i, (before, size) in enumerate(pairwise([inputs, *hidden])):
        weights[f"{i}.weight"] = generator.uniform(-1, 1, (size, before)) / math.sqrt(before)
        weights |= {f"{i}.{name}": np.ones(size) for name in ("gain", "variance")}
        weights |= {f"{i}.{name}": np.zeros(size) for name in ("bias", "mean")}
    for name, shape in (("weight", (actions, hidden[-1])), ("bias", (actions,))):
        weights[f"action.{name}"] = generator.uniform(-1, 1, shape) / math.sqrt(hidden[-1])
    return {name: array.astype(np.float32) for name, array in weights.items()}


def train_sweep(
    start: Weights,
    settings: Sequence[Setting],
    training: Latents,
    validation: Latents | None,
    *,
    epochs: int,
    batch_size: int,
    seed: int,
    device: torch.device,
    tracker: Tracker | None = None,
) -> list[Outcome]:
    """Train from `start` under each setting, with cosine decay; return an outcome for each."""
    models = _Models(start, settings, device)
    per_epoch = batches_per_epoch(len(training), batch_size)
    total, losses = epochs * per_epoch, torch.zeros(len(settings), device=device)
    with _one_thread_pool(), progress("Training", total, "batches") as bar:
        for done, steps in enumerate(shuffled_batches(len(training), batch_size, epochs, seed), 1):
            losses += models.learn(*_batch(training, steps, device), cosine_decay(done - 1, total))
            bar.update()
            if tracker and done % per_epoch == 0:
                curves = zip(settings, (losses / per_epoch).tolist(), strict=True)
                tracker.log("train", done // per_epoch, **{f"loss {s}": x for s, x in curves})
                losses.zero_()
        held_out = models.loss(validation, device) if validation else [None] * len(settings)
    return [Outcome(s, models.weights(k), held_out[k]) for k, s in enumerate(settings)]


class _Models:
    """Predictors of one shape. Row k of each tensor belongs to setting k."""

    def __init__(self, start: Weights, settings: Sequence[Setting], device: torch.device) -> None:
        def repeated(array: np.ndarray) -> torch.Tensor:
            return torch.tensor(np.stack([array] * len(settings)), device=device)

        self._settings = settings
        self._statistics = {
            n: repeated(a) for n, a in start.items() if n.endswith(("mean", "ance"))
        }
        small = {n: a for n, a in start.items() if n != "0.weight" and n not in self._statistics}
        self._shapes = {name: array.shape for name, array in small.items()}
        self._first = repeated(start["0.weight"])
        self._small = repeated(np.concatenate([array.ravel() for array in small.values()]))
        self._gradients = torch.empty_like(self._first), torch.empty_like(self._small)
        groups = []
        for k, setting in enumerate(settings):
            rows = [self._first[k], self._small[k]]  # views: the optimiser updates the stacks
            for row, gradient in zip(rows, self._gradients, strict=True):
                row.grad = gradient[k]
            groups.append({"params": rows, "weight_decay": setting.weight_decay})
        self._optimizer = torch.optim.AdamW(groups, fused=True)

    def learn(self, inputs: torch.Tensor, actions: torch.Tensor, decay: float) -> torch.Tensor:
        """Take one step; return each predictor's loss before it."""
        first = _product(self._first.flatten(0, 1), inputs.T).requires_grad_()
        small = self._small.detach().requires_grad_()
        losses = self._losses(first, small, actions, training=True).mean(1)
        first_gradient, small_gradient = torch.autograd.grad(losses.sum(), (first, small))
        _product(first_gradient, inputs, out=self._gradients[0].flatten(0, 1))
        self._gradients[1].copy_(small_gradient)
        for group, setting in zip(self._optimizer.param_groups, self._settings, strict=True):
            group["lr"] = decay * setting.learning_rate
        self._optimizer.step()
        return losses.detach()

    def loss(self, latents: Latents, device: torch.device) -> list[float | None]:
        """Return each predictor's mean cross-entropy."""
        total = torch.zeros(len(self._settings), device=device)
        for steps in latents.spans():
            inputs, actions = _batch(latents, steps, device)
            first = _product(self._first.flatten(0, 1), inputs.T)
            total += self._losses(first, self._small, actions, training=False).sum(1)
        return list((total / len(latents)).tolist())

    def weights(self, k: int) -> Weights:
        """Return predictor k."""
        stacks = self._unpack(self._small) | self._statistics | {"0.weight": self._first}
        return {name: stack[k].numpy(force=True).copy() for name, stack in stacks.items()}

    def _unpack(self, small: torch.Tensor) -> dict[str, torch.Tensor]:
        parts = small.split([math.prod(shape) for shape in self._shapes.values()], dim=1)
        return {n: p.unflatten(1, s) for (n, s), p in zip(self._shapes.items(), parts, strict=True)}

    def _losses(
        self, first: torch.Tensor, small: torch.Tensor, actions: torch.Tensor, *, training: bool
    ) -> torch.Tensor:
        """Return (predictors, batch) cross-entropies. Activations are (predictors, units, batch)."""
        named, shape = self._unpack(small), (len(small), -1, len(actions))
        hidden = first.view(shape)
        for i in range(len(self._statistics) // 2):
            hidden = named[f"{i}.weight"] @ hidden if i else hidden
            mean, variance = (self._statistics[f"{i}.{n}"].view(-1) for n in ("mean", "variance"))
            gain, bias = (named[f"{i}.{name}"].reshape(-1) for name in ("gain", "bias"))
            units = hidden.view(1, -1, len(actions))
            units = F.batch_norm(units, mean, variance, gain, bias, training, eps=NORM_EPSILON)
            hidden = units.relu_().view(shape)
        logits = torch.baddbmm(named["action.bias"][..., None], named["action.weight"], hidden)
        return F.cross_entropy(logits, actions.expand(len(small), -1), reduction="none")


def _batch(
    latents: Latents, steps: np.ndarray, device: torch.device
) -> tuple[torch.Tensor, torch.Tensor]:
    inputs, actions = latents.observations(steps), latents.actions[steps]
    return torch.from_numpy(inputs).to(device), torch.from_numpy(actions).to(device)


def _product(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor | None = None) -> torch.Tensor:
    """Multiply matrices; on the CPU through NumPy, whose BLAS is the faster on AMD processors."""
    if a.is_cpu:
        return torch.from_numpy(
            np.matmul(a.numpy(), b.numpy(), None if out is None else out.numpy())
        )
    return torch.mm(a, b, out=out)


@contextmanager
def _one_thread_pool() -> Iterator[None]:
    """Leave the cores to NumPy's threads: torch's would spin against them."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
