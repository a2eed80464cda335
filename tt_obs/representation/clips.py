"""Demonstrations as stacks of frames, drawn at random."""

import math

import numpy as np
import torch

from tt_obs.demos.latents import Windows
from tt_obs.demos.store import Demos
from tt_obs.observations import channels_last, image_shape


class Clips(Windows):
    """Every frame once, as uint8 planes.

    Attributes:
        image_shape: (H, W, C) of a stack joined along its channels.
        taken: The actions that the game was given, which are those that explain its frames.
        rewards: Each step's reward; None where the demonstrations have none.
    """

    def __init__(self, demos: Demos, stack_size: int) -> None:
        def planes(frames: np.ndarray) -> np.ndarray:
            return channels_last(frames).transpose(0, 3, 1, 2).reshape(len(frames), -1)

        height, width, channels = shape = image_shape(demos[0].frame_shape)
        super().__init__(demos, planes, math.prod(shape), stack_size, np.uint8)
        self._frame, self.image_shape = (
            (channels, height, width),
            (*shape[:2], stack_size * channels),
        )
        self.taken = np.concatenate([episode.taken for episode in demos])
        rewards = np.concatenate([episode.rewards for episode in demos], dtype=np.float32)
        self.rewards = rewards if demos.info.rewarded else None

    def stacks(self, steps: np.ndarray, device: torch.device, ahead: int = 0) -> torch.Tensor:
        """Return fresh stacks (N, stack_size, C, H, W) in [0, 1], as seen `ahead` of `steps`."""
        return torch.from_numpy(self.planes(steps, ahead)).to(device).float().mul_(1 / 255)

    def sample(self, count: int) -> np.ndarray:
        """Return up to `count` evenly spread stacks, as uint8 images (N, *image_shape)."""
        planes = self.planes(np.arange(0, len(self), math.ceil(len(self) / count)))
        return planes.reshape(len(planes), -1, *self._frame[1:]).transpose(0, 2, 3, 1)

    def planes(self, steps: np.ndarray, ahead: int = 0) -> np.ndarray:
        """Return uint8 stacks (N, stack_size, C, H, W)."""
        rows = self.rows(steps, ahead)
        return np.asarray(self.values[rows]).reshape(*rows.shape, *self._frame)


def draw(choices: np.ndarray, count: int, generator: np.random.Generator) -> np.ndarray:
    """Return `count` of `choices`, or all, with none twice: a twin would be a false negative."""
    return np.asarray(generator.choice(choices, min(count, len(choices)), replace=False))
