"""The paper's action predictor as a Stable-Baselines3 policy."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from tt_obs.cloning.weights import NORM_EPSILON, PAPER_HIDDEN, Weights


class Predictor(BaseFeaturesExtractor):
    """Hidden layers, each followed by batch norm and ReLU."""

    def __init__(self, observation_space: spaces.Box, hidden: Sequence[int]) -> None:
        super().__init__(observation_space, hidden[-1])
        sizes = pairwise([observation_space.shape[0], *hidden])
        self.linears = nn.ModuleList(nn.Linear(a, b, bias=False) for a, b in sizes)
        self.norms = nn.ModuleList(nn.BatchNorm1d(size, eps=NORM_EPSILON) for size in hidden)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """Return the last hidden layer."""
        for linear, norm in zip(self.linears, self.norms, strict=True):
            features = norm(linear(features)).relu()
        return features


class LatentPolicy(ActorCriticPolicy):
    """The paper's predictor (5 x 50, batch norm, ReLU) for `LatentObservation`.

    It takes `ActorCriticPolicy`'s arguments, and `hidden`, the width of each layer.
    """

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Callable[[float], float] = lambda _: 1e-3,
        *,
        hidden: Sequence[int] = PAPER_HIDDEN,
        **options: Any,
    ) -> None:
        own: dict[str, Any] = {
            "net_arch": [],
            "ortho_init": False,
            "features_extractor_class": Predictor,
            "features_extractor_kwargs": {"hidden": tuple(hidden)},
        }
        super().__init__(observation_space, action_space, lr_schedule, **own | options)

    def predict(self, *arguments: Any, **options: Any) -> Any:
        """Predict as SB3 does, but stay in training mode if that was on.

        imitation's BC predicts between batches and never switches back, which freezes batch norm.
        """
        training = self.training
        try:
            return super().predict(*arguments, **options)
        finally:
            self.set_training_mode(training)

    def weights(self) -> Weights:
        """Return a copy of the weights."""
        return {name: tensor.numpy(force=True).copy() for name, tensor in self._tensors().items()}

    def load_weights(self, weights: Weights) -> None:
        """Take on `weights`, and leave training mode."""
        tensors = self._tensors()
        with torch.no_grad():
            for name, array in weights.items():
                tensors[name].copy_(torch.tensor(array))
        self.set_training_mode(False)

    def _tensors(self) -> dict[str, torch.Tensor]:
        predictor: Any = self.features_extractor
        heads: dict[str, Any] = {"action": self.action_net, "value": self.value_net}
        tensors = {f"{n}.{p}": getattr(h, p) for n, h in heads.items() for p in ("weight", "bias")}
        for i, (linear, norm) in enumerate(zip(predictor.linears, predictor.norms, strict=True)):
            tensors |= {f"{i}.weight": linear.weight, f"{i}.gain": norm.weight}
            tensors |= {f"{i}.bias": norm.bias, f"{i}.mean": norm.running_mean}
            tensors[f"{i}.variance"] = norm.running_var
        return tensors
