"""A learned encoder as a Stable-Baselines3 features extractor."""

from collections.abc import Callable
from typing import Any, Self

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from tt_obs.encoders.base import Encoder
from tt_obs.encoders.learned import as_learned
from tt_obs.files import PathLike


class LearnedFeatures(BaseFeaturesExtractor):
    """A trainable copy of an encoder's trunk, for a `CnnPolicy` on raw frames or stacks of them.

    Batch norm keeps the statistics of pretraining, or PPO would update another policy than it ran.

    Args:
        observation_space: Images (C, H, W), as SB3 hands them on.
        encoder: What `learn_representation` returned, or its file.
    """

    def __init__(self, observation_space: spaces.Box, encoder: Encoder | PathLike) -> None:
        trunk = as_learned(encoder).trunk
        super().__init__(observation_space, trunk.size)
        channels, *sides = observation_space.shape
        self.trunk = trunk.for_images((*sides, channels))

    def apply(self, fn: Callable[[Any], None]) -> Self:
        """Apply `fn` to every layer, unless it is SB3's, which would draw new weights."""
        fresh = getattr(fn, "func", None) is BasePolicy.init_weights
        return self if fresh else super().apply(fn)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """Return representations."""
        return self.trunk.eval()(images)  # type: ignore[no-any-return]
