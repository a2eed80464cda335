"""Losses: how a decoder's prediction is compared with its target."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import torch
import torch.nn.functional as F

from tt_obs.action_losses import action_losses
from tt_obs.actions import ActionSpace
from tt_obs.checks import checked_choice
from tt_obs.encoders.networks import Posterior


@dataclass(frozen=True)
class Outputs:
    """What a loss is given.

    Attributes:
        prediction: The decoder's output for each context.
        target: Codes, images or actions, to match.
        posterior: The context's representation. Unless the encoder is Gaussian, its variance is 1.
        target_posterior: The same for the second stack, where that was encoded.
        negatives: The queue's codes, if there is one.
        action_space: The space of the targets, where they are actions.
    """

    prediction: torch.Tensor
    target: torch.Tensor
    posterior: Posterior
    target_posterior: Posterior | None = None
    negatives: torch.Tensor | None = None
    action_space: ActionSpace | None = None


class Loss(ABC):
    """A loss, and what it needs of the other parts.

    Attributes:
        compares: The kinds of prediction that it takes; see `Decoder.makes`.
        encoders: The kinds of encoder that it works with.
        samples: Whether the decoder gets a draw from the posterior, instead of its mean.
    """

    compares: ClassVar[tuple[str, ...]] = ("codes",)
    encoders: ClassVar[tuple[str, ...]] = ("Plain", "Momentum")
    samples: ClassVar[bool] = False

    @property
    def queued(self) -> bool:
        """Whether it reads a queue of negatives."""
        return False

    @abstractmethod
    def __call__(self, outputs: Outputs) -> torch.Tensor:
        """Return the batch's mean loss."""


@dataclass(frozen=True)
class InfoNCE(Loss):
    """Cross-entropy for picking each context's own target, by cosine similarity.

    Attributes:
        form: "batch", against the batch's other targets and contexts; "symmetric", that in both
            directions; or "queue", against earlier targets.
        temperature: What similarities are divided by.
    """

    form: str = "batch"
    temperature: float = 0.1

    def __post_init__(self) -> None:
        checked_choice("a form", self.form, ("batch", "symmetric", "queue"))
        if not self.temperature > 0:
            raise ValueError(f"Expected a temperature above 0, got {self.temperature!r}.")

    @property
    def queued(self) -> bool:
        return self.form == "queue"

    def __call__(self, outputs: Outputs) -> torch.Tensor:
        contexts, targets = F.normalize(outputs.prediction), F.normalize(outputs.target)
        if outputs.negatives is not None:
            positives = (contexts * targets).sum(1, keepdim=True)
            logits = torch.cat([positives, contexts @ F.normalize(outputs.negatives).T], 1)
            return -(logits / self.temperature).log_softmax(1)[:, 0].mean()
        loss = self._in_batch(contexts, targets)
        return loss if self.form == "batch" else (loss + self._in_batch(targets, contexts)) / 2

    def _in_batch(self, contexts: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        others = (contexts @ contexts.T).clone().fill_diagonal_(-torch.inf)
        return _picking(torch.cat([contexts @ targets.T, others], 1) / self.temperature)


@dataclass(frozen=True)
class CEB(Loss):
    """The conditional entropy bottleneck (Fischer, 2020); `beta` weighs what the target lacks."""

    beta: float = 0.1
    encoders: ClassVar[tuple[str, ...]] = ("Plain", "Gaussian", "Momentum")

    def __call__(self, outputs: Outputs) -> torch.Tensor:
        assert outputs.target_posterior is not None
        forward = outputs.posterior._replace(mean=outputs.prediction)
        backward = outputs.target_posterior._replace(mean=outputs.target)
        points = forward.sample()
        densities = backward.log_density(points[:, None])
        residual = forward.log_density(points) - densities.diagonal()
        return self.beta * residual.mean() + _picking(densities)


@dataclass(frozen=True)
class Bootstrap(Loss):
    """BYOL's: the squared distance between unit vectors. Only a slow target keeps it honest."""

    encoders: ClassVar[tuple[str, ...]] = ("Momentum",)

    def __call__(self, outputs: Outputs) -> torch.Tensor:
        return (2 - 2 * F.cosine_similarity(outputs.prediction, outputs.target)).mean()


@dataclass(frozen=True)
class Consistency(Loss):
    """The mean squared error between codes. A constant meets it, so it suits joint training."""

    def __call__(self, outputs: Outputs) -> torch.Tensor:
        return F.mse_loss(outputs.prediction, outputs.target)


@dataclass(frozen=True)
class Reconstruction(Loss):
    """The mean squared error of pixels, or for actions the loss that cloning uses."""

    compares: ClassVar[tuple[str, ...]] = ("pixels", "actions")
    encoders: ClassVar[tuple[str, ...]] = ("Plain",)

    def __call__(self, outputs: Outputs) -> torch.Tensor:
        if outputs.action_space is None:
            return F.mse_loss(outputs.prediction, outputs.target)
        return action_losses(
            outputs.action_space, outputs.prediction.T[None], outputs.target
        ).mean()


@dataclass(frozen=True)
class VAE(Reconstruction):
    """Reconstruction from a draw, plus `beta` times the divergence from the unit Gaussian."""

    beta: float = 1e-5
    encoders: ClassVar[tuple[str, ...]] = ("Gaussian",)
    samples: ClassVar[bool] = True

    def __call__(self, outputs: Outputs) -> torch.Tensor:
        return super().__call__(outputs) + self.beta * outputs.posterior.divergence().mean()


def _picking(logits: torch.Tensor) -> torch.Tensor:
    """Return the cross-entropy of row i picking column i."""
    return F.cross_entropy(logits, torch.arange(len(logits), device=logits.device))
