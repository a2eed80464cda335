"""Agents' networks as Stable-Baselines3 policies."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from tt_obs.cloning.networks import NETWORKS
from tt_obs.cloning.views import Viewer
from tt_obs.cloning.weights import NORM_EPSILON, PAPER_HIDDEN, Weights
from tt_obs.encoders.base import Encoder

Schedule = Callable[[float], float]


class StoredPolicy(ActorCriticPolicy):
    """A policy whose heads sit on its features extractor, and whose weights an agent can hold."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        own: dict[str, Any] = {"net_arch": [], "ortho_init": False}
        super().__init__(*arguments, **own | options)
        self.settled = False

    def set_training_mode(self, mode: bool) -> None:
        """Switch modes. Once `settled`, batch norm, dropout and augmentation stay as in play."""
        super().set_training_mode(mode and not self.settled)

    def predict(self, *arguments: Any, **options: Any) -> Any:
        """Predict as SB3 does, but stay in training mode if that was on.

        imitation's BC predicts between batches and never switches back, which freezes batch norm.
        """
        training = self.training
        try:
            return super().predict(*arguments, **options)
        finally:
            self.set_training_mode(training)

    def outputs(self, inputs: torch.Tensor) -> torch.Tensor:
        """Return logits, or the means of continuous actions."""
        return self.action_net(self.features_extractor(inputs))  # type: ignore[no-any-return]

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
        heads: dict[str, Any] = {"action": self.action_net, "value": self.value_net}
        tensors = {f"{n}.{p}": getattr(h, p) for n, h in heads.items() for p in ("weight", "bias")}
        return tensors | ({"log_std": self.log_std} if hasattr(self, "log_std") else {})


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


class LatentPolicy(StoredPolicy):
    """The paper's predictor (5 x 50, batch norm, ReLU) for `LatentObservation`.

    It takes `ActorCriticPolicy`'s arguments, and `hidden`, the width of each layer.
    """

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule = lambda _: 1e-3,
        *,
        hidden: Sequence[int] = PAPER_HIDDEN,
        **options: Any,
    ) -> None:
        own: dict[str, Any] = {
            "features_extractor_class": Predictor,
            "features_extractor_kwargs": {"hidden": tuple(hidden)},
        }
        super().__init__(observation_space, action_space, lr_schedule, **own | options)

    def _tensors(self) -> dict[str, torch.Tensor]:
        predictor: Any = self.features_extractor
        tensors = super()._tensors()
        for i, (linear, norm) in enumerate(zip(predictor.linears, predictor.norms, strict=True)):
            tensors |= {f"{i}.weight": linear.weight, f"{i}.gain": norm.weight}
            tensors |= {f"{i}.bias": norm.bias, f"{i}.mean": norm.running_mean}
            tensors[f"{i}.variance"] = norm.running_var
        return tensors


class ViewFeatures(BaseFeaturesExtractor):
    """A `ViewNetwork`. With a viewer it reads stacked latents, and otherwise stacked views."""

    def __init__(
        self,
        space: spaces.Box,
        network: str,
        stack_size: int,
        state_size: int,
        viewer: Viewer | None,
    ) -> None:
        super().__init__(space, NETWORKS[network].width)
        self.network = NETWORKS[network](stack_size, state_size)
        self.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._viewer, self._stack_size, self._end = viewer, stack_size, space.shape[0] - state_size

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """Return the network's features. The viewer is fixed, so no gradient passes through it."""
        if self._viewer:
            latents = inputs[:, : self._end].numpy(force=True)
            views = self._viewer.of_latents(latents.reshape(len(inputs) * self._stack_size, -1))
            views = views.reshape(len(inputs), -1)
            inputs = torch.cat([inputs.new_tensor(views), inputs[:, self._end :]], 1)
        return self.network(inputs)  # type: ignore[no-any-return]


class ViewPolicy(StoredPolicy):
    """A convolutional policy; the keyword arguments are those of `ViewFeatures`."""

    features_extractor: ViewFeatures

    def __init__(
        self, observation_space: spaces.Space[Any], action_space: spaces.Space[Any], **features: Any
    ) -> None:
        own = {"features_extractor_class": ViewFeatures, "features_extractor_kwargs": features}
        super().__init__(observation_space, action_space, lambda _: 1e-3, **own)

    def _tensors(self) -> dict[str, torch.Tensor]:
        return super()._tensors() | self.features_extractor.state_dict()


def policy_on_views(
    network: str, action_space: spaces.Space[Any], stack_size: int, state_size: int
) -> ViewPolicy:
    """Return a new policy that is given views, as in training and in `Agent.act`."""
    height, width = NETWORKS[network].size
    inputs = spaces.Box(-torch.inf, torch.inf, (stack_size * height * width + state_size,))
    sizes = {"stack_size": stack_size, "state_size": state_size}
    return ViewPolicy(inputs, action_space, network=network, viewer=None, **sizes)


def viewer_for(network: str, encoder: Encoder) -> Viewer:
    """Return the viewer that `network` looks through."""
    return Viewer(encoder, NETWORKS[network].size, smooth=NETWORKS[network].smooth)
