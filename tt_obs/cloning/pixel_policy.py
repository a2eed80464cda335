"""A policy that reads whole frames through a trunk."""

import math

import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from tt_obs.actions import ActionSpace
from tt_obs.cloning.policy import StoredPolicy
from tt_obs.cloning.state import StateReader
from tt_obs.encoders.trunks import Trunk
from tt_obs.observations import channels_first, image_shape
from tt_obs.wrappers.stacker import BOUND


class PixelFeatures(BaseFeaturesExtractor, StateReader):
    """Features of flat inputs that hold a stack of frames on the 0-255 scale, then any state."""

    def __init__(
        self, space: spaces.Box, trunk: Trunk, frame_shape: tuple[int, ...], state_size: int
    ) -> None:
        super().__init__(space, trunk.size)
        self.trunk, self._frame_shape, self._end = trunk, frame_shape, space.shape[0] - state_size
        self.expect_state(state_size)
        width = trunk.size + state_size
        self.merge = nn.Sequential(nn.Linear(width, trunk.size), nn.ReLU()) if state_size else None

    def split(self, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Return fresh stacks (N, stack_size, C, H, W) in [0, 1], and the state."""
        frames, shape = inputs[:, : self._end] / 255, self._frame_shape
        if channels_first(shape):
            return frames.unflatten(1, (-1, *shape)), inputs[:, self._end :]
        stacks = frames.unflatten(1, (-1, *image_shape(shape))).permute(0, 1, 4, 2, 3)
        return stacks.contiguous(), inputs[:, self._end :]

    def read(self, images: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        """Return the features of stacks joined into images."""
        features: torch.Tensor = self.trunk(images).float()
        if self.merge is None:
            return features
        return self.merge(self.with_state(features, state))  # type: ignore[no-any-return]

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """Return the features."""
        stacks, state = self.split(inputs)
        return self.read(stacks.flatten(1, 2), state)


class PixelPolicy(StoredPolicy):
    """Linear heads on a trunk, for the wrapper around an encoder that changes nothing."""

    features_extractor: PixelFeatures

    def __init__(
        self, trunk: Trunk, frame_shape: tuple[int, ...], state_size: int, actions: ActionSpace
    ) -> None:
        inputs = spaces.Box(-BOUND, BOUND, (math.prod(trunk.image_shape) + state_size,))
        given = {"trunk": trunk, "frame_shape": frame_shape, "state_size": state_size}
        own = {"features_extractor_class": PixelFeatures, "features_extractor_kwargs": given}
        super().__init__(inputs, actions, lambda _: 1e-3, **own)

    def _tensors(self) -> dict[str, torch.Tensor]:
        return super()._tensors() | self.features_extractor.state_dict()
