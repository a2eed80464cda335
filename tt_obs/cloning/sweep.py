"""Training one predictor for each of several AdamW settings, side by side.

The predictors see the same batches, so their first layers, which are nearly all of the work, form
one wide matrix product, in bfloat16 where that pays; the small layers run as batched products.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice, pairwise

import numpy as np
import torch
import torch.nn.functional as F
from threadpoolctl import threadpool_limits

from tt_obs.action_losses import action_losses
from tt_obs.actions import ActionSpace
from tt_obs.cloning.trainers import Outcome, batch_of
from tt_obs.cloning.weights import NORM_EPSILON, Weights
from tt_obs.demos.latents import Latents
from tt_obs.devices import bfloat16_pays
from tt_obs.optimization import Setting, batches_per_epoch, shuffled_batches
from tt_obs.progress import progress
from tt_obs.threads import in_threads, shares, thread_count
from tt_obs.training import Run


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
    run: Run,
) -> list[Outcome]:
    """Train from `start` under each setting, with cosine decay; return an outcome for each."""
    device, epochs = run.device, run.epochs
    parts = shares(len(settings), at_least=2) if device.type == "cpu" else [slice(None)]
    teams = [_Models(start, settings[part], training.action_space, device) for part in parts]
    per_epoch = batches_per_epoch(len(training), run.batch_size)
    state = {f"{k}.{n}": t for k, team in enumerate(teams) for n, t in team.tensors().items()}
    checkpoint, optimizers = run.checkpoint.part(teams=parts), [team.optimizer for team in teams]
    first = checkpoint.restore(state, optimizers)
    batches = enumerate(shuffled_batches(len(training), run.batch_size, epochs, run.seed))
    batches = islice(batches, first * per_epoch, None)  # type: ignore[assignment]

    def learn(team: _Models, epoch: list[tuple[int, np.ndarray]]) -> list[float]:
        losses = torch.zeros(len(team.settings), device=device)
        buffer = training.observations(epoch[0][1])
        for done, steps in epoch:
            decay = run.rate_at(done, epochs * per_epoch)
            losses += team.learn(*batch_of(training, steps, device, buffer), decay)
            bar.update(team is teams[0])
        return list((losses / per_epoch).tolist())

    with _cores_for(len(teams)), progress("Training", epochs * per_epoch, "batches") as bar:
        bar.update(first * per_epoch)
        for number in range(first + 1, epochs + 1):
            losses = in_threads(partial(learn, epoch=list(islice(batches, per_epoch))), teams)
            if run.tracker:
                curves = zip(settings, chain(*losses), strict=True)
                run.tracker.log("train", number, **{f"loss {s}": loss for s, loss in curves})
            checkpoint.keep(state, optimizers, done=number, epochs=epochs)
        return list(chain(*in_threads(lambda team: team.outcomes(validation, device), teams)))


class _Models:
    """Predictors of one shape. Row k of each tensor belongs to setting k."""

    def __init__(
        self, start: Weights, settings: Sequence[Setting], space: ActionSpace, device: torch.device
    ) -> None:
        def repeated(array: np.ndarray) -> torch.Tensor:
            return torch.tensor(np.stack([array] * len(settings)), device=device)

        self.settings, self._space = settings, space
        self._statistics = {
            n: repeated(a) for n, a in start.items() if n.endswith(("mean", "ance"))
        }
        small = {n: a for n, a in start.items() if n != "0.weight" and n not in self._statistics}
        self._shapes = {name: array.shape for name, array in small.items()}
        self._first = repeated(start["0.weight"])
        self._small = repeated(np.concatenate([array.ravel() for array in small.values()]))
        self._gradients = torch.empty_like(self._first), torch.empty_like(self._small)
        self._rounded = None  # holds the first layer's weights, and then their gradient
        if bfloat16_pays(device):
            self._rounded = self._first.flatten(0, 1).bfloat16()
        groups = []
        for k, setting in enumerate(settings):
            rows = [self._first[k], self._small[k]]  # views: the optimiser updates the stacks
            for row, gradient in zip(rows, self._gradients, strict=True):
                row.grad = gradient[k]
            groups.append({"params": rows, "weight_decay": setting.weight_decay})
        self.optimizer = torch.optim.AdamW(groups, fused=True)

    def tensors(self) -> dict[str, torch.Tensor]:
        """Return all that training changes."""
        return self._statistics | {"first": self._first, "small": self._small}

    def learn(self, inputs: torch.Tensor, actions: torch.Tensor, decay: float) -> torch.Tensor:
        """Take one step; return each predictor's loss before it."""
        weights, gradient = self._first.flatten(0, 1), self._gradients[0].flatten(0, 1)
        if self._rounded is not None:
            weights, inputs = self._rounded.copy_(weights), inputs.bfloat16()
        first = _product(weights, inputs.T).float().requires_grad_()
        small = self._small.detach().requires_grad_()
        losses = self._losses(first, small, actions, training=True).mean(1)
        first_gradient, small_gradient = torch.autograd.grad(losses.sum(), (first, small))
        if self._rounded is None:
            _product(first_gradient, inputs, out=gradient)
        else:
            gradient.copy_(_product(first_gradient.bfloat16(), inputs, out=self._rounded))
        self._gradients[1].copy_(small_gradient)
        for group, setting in zip(self.optimizer.param_groups, self.settings, strict=True):
            group["lr"] = decay * setting.learning_rate
        self.optimizer.step()
        return losses.detach()

    def outcomes(self, validation: Latents | None, device: torch.device) -> list[Outcome]:
        """Return each predictor, with its mean cross-entropy on `validation`."""
        losses = self._mean_losses(validation, device) if validation else None
        return [
            Outcome(setting, self._weights(k), losses[k] if losses else None)
            for k, setting in enumerate(self.settings)
        ]

    def _mean_losses(self, latents: Latents, device: torch.device) -> list[float]:
        total = torch.zeros(len(self.settings), device=device)
        for steps in latents.spans():
            inputs, actions = batch_of(latents, steps, device)
            first = _product(self._first.flatten(0, 1), inputs.T)
            total += self._losses(first, self._small, actions, training=False).sum(1)
        return list((total / len(latents)).tolist())

    def _weights(self, k: int) -> Weights:
        stacks = self._unpack(self._small) | self._statistics | {"0.weight": self._first}
        return {name: stack[k].numpy(force=True).copy() for name, stack in stacks.items()}

    def _unpack(self, small: torch.Tensor) -> dict[str, torch.Tensor]:
        parts = small.split([math.prod(shape) for shape in self._shapes.values()], dim=1)
        return {n: p.unflatten(1, s) for (n, s), p in zip(self._shapes.items(), parts, strict=True)}

    def _losses(
        self, first: torch.Tensor, small: torch.Tensor, actions: torch.Tensor, *, training: bool
    ) -> torch.Tensor:
        """Return (predictors, batch) losses. Activations are (predictors, units, batch)."""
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
        return action_losses(self._space, logits, actions)


def _product(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor | None = None) -> torch.Tensor:
    """Multiply matrices; through NumPy where it can, since its BLAS is the faster on AMD."""
    if a.is_cpu and a.dtype == torch.float32:
        return torch.from_numpy(
            np.matmul(a.numpy(), b.numpy(), None if out is None else out.numpy())
        )
    return torch.mm(a, b, out=out)


@contextmanager
def _cores_for(teams: int) -> Iterator[None]:
    """Share the cores among `teams` threads. Torch gets none: its pool would spin against BLAS."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(max(1, thread_count() // teams) if teams > 1 else None, "blas"):
            yield
    finally:
        torch.set_num_threads(threads)
