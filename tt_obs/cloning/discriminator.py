"""GAIL's discriminator and its reward, on pixels. Needs the `imitation` extra."""

from collections.abc import Sequence

import numpy as np
import torch
from imitation.rewards.reward_nets import RewardNet
from stable_baselines3.common.torch_layers import create_mlp
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn

from tt_obs.actions import output_count
from tt_obs.cloning.pixel_policy import PixelPolicy
from tt_obs.representation.augmentations import Augmentation, augmented

HIDDEN = [256, 256]
REWARD_DEVIATION = 0.01


class Discriminator(RewardNet):  # type: ignore[misc]
    """Tells demonstrated steps from the learner's, through the features of a policy that it owns.

    Frames are augmented while it trains, and not while it rewards.
    """

    def __init__(self, policy: PixelPolicy, augmentation: Sequence[Augmentation]) -> None:
        super().__init__(policy.observation_space, policy.action_space)
        self.features, self._augmentation = policy.features_extractor, augmentation
        width = self.features.features_dim + output_count(policy.action_space)
        self.judge = nn.Sequential(*create_mlp(width, 1, HIDDEN))

    def forward(self, state: torch.Tensor, action: torch.Tensor, *_: torch.Tensor) -> torch.Tensor:
        """Return logits that are high for demonstrations."""
        stacks, rest = self.features.split(state)
        images = augmented(stacks, self._augmentation if self.training else ())
        inputs = torch.cat([self.features.read(images, rest), action.flatten(1)], 1)
        return self.judge(inputs)[:, 0]  # type: ignore[no-any-return]


class SmallRewards(VecNormalize):
    """Scales returns to a small deviation, so that the value loss does not rule a shared trunk."""

    def normalize_reward(self, reward: np.ndarray) -> np.ndarray:
        """Return the scaled rewards."""
        return np.asarray(REWARD_DEVIATION * super().normalize_reward(reward))
