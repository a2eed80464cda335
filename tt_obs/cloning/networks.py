"""Convolutional networks over a stack of views."""

from contextlib import nullcontext
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from gymnasium import spaces
from stable_baselines3.common.torch_layers import NatureCNN
from torch import nn

from tt_obs.cloning.state import StateReader
from tt_obs.demos.latents import Windows
from tt_obs.devices import mixed_precision


class ViewNetwork(StateReader):
    """Features of flat inputs that hold a stack of views, oldest first, and then any state.

    Attributes:
        size: A view's height and width.
        smooth: How views are pooled; see `Viewer`.
        width: The number of features.
        augments: Whether `prepare` changes the views at random in training.
    """

    size: ClassVar[tuple[int, int]]
    smooth: ClassVar[bool]
    width: ClassVar[int]
    augments = True
    background: torch.Tensor
    convolutions: nn.Module
    dense: nn.Module

    def __init__(self, stack_size: int, state_size: int) -> None:
        super().__init__()
        self._shape = (stack_size, *self.size)
        self.register_buffer("background", torch.zeros(self.size))
        self.expect_state(state_size)

    def calibrate(self, training: Windows) -> None:
        """Also take the background from training data."""
        super().calibrate(training)
        some = training.values[:: 1 + len(training.values) // 500]
        self.background.copy_(torch.from_numpy(np.median(some, 0).reshape(self.size)))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """Return the features."""
        views, state = inputs.tensor_split([inputs.shape[1] - len(self.state_center)], 1)
        images = self.prepare(views.unflatten(1, self._shape))
        with mixed_precision(inputs.device) if self.training else nullcontext():
            maps = self.convolutions(images.contiguous(memory_format=torch.channels_last))
            features: torch.Tensor = self.dense(self.with_state(maps, state))
        return features.float()

    def prepare(self, views: torch.Tensor) -> torch.Tensor:
        """Return the convolutions' input, given views (N, stack, H, W)."""
        raise NotImplementedError

    def _dense_inputs(self) -> int:
        with torch.no_grad():
            maps = self.convolutions.eval()(torch.zeros(1, *self._shape))
        return int(maps.shape[1]) + len(self.state_center)


class ScreenNetwork(ViewNetwork):
    """A small network that sees what differs from the background, and what moved.

    Training hides patches of the screen, and at times all motion, so that the network cannot lean
    on the score or copy its own last action. It shifts nothing: exact positions decide Pong.
    """

    size, smooth, width = (42, 40), True, 128
    CONTRAST = 8.0  # grey levels; larger differences look alike, so a ball counts as a wall does
    PATCHES, PATCH_DROPOUT, HISTORY_DROPOUT = (6, 5), 0.15, 0.3
    LAYERS = ((24, 5, 3, 1), (32, 3, 2, 1), (32, 3, 1, 0))  # channels, kernel, stride, padding

    def __init__(self, stack_size: int, state_size: int) -> None:
        super().__init__(stack_size, state_size)
        layers: list[nn.Module] = []
        before = stack_size
        for channels, *shape in self.LAYERS:
            convolution = nn.Conv2d(before, channels, *shape, bias=False)  # type: ignore[misc, arg-type]
            layers += [convolution, nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
            before = channels
        self.convolutions = nn.Sequential(*layers, nn.Flatten(), nn.Dropout(0.2))
        self.dense = nn.Sequential(nn.Linear(self._dense_inputs(), self.width), nn.ReLU())

    def prepare(self, views: torch.Tensor) -> torch.Tensor:
        """Return the latest view's foreground, and the change at each step."""
        changes = torch.cat([views[:, -1:] - self.background, views.diff(dim=1)], 1)
        changes.mul_(2 / self.CONTRAST).sigmoid_().mul_(2).sub_(1)  # tanh, whose own is slower
        if self.training and self.augments:
            count, device = len(changes), changes.device
            kept = torch.rand(count, 1, *self.PATCHES, device=device) > self.PATCH_DROPOUT
            rows, columns = (n // m for n, m in zip(self.size, self.PATCHES, strict=True))
            changes *= kept.float().repeat_interleave(columns, 3).repeat_interleave(rows, 2)
            changes[:, 1:] *= torch.rand(count, 1, 1, 1, device=device) > self.HISTORY_DROPOUT
        return changes


class NatureNetwork(ViewNetwork):
    """SB3's NatureCNN on 84 x 84 frames, shifted at random in training (Kostrikov et al., 2020)."""

    size, smooth, width = (84, 84), False, 512
    SHIFT, SPREAD = 4, 16.0  # pixels; grey levels
    ceiling: torch.Tensor  # of its inputs; an agent whose file holds none has none

    def __init__(self, stack_size: int, state_size: int) -> None:
        super().__init__(stack_size, state_size)
        self.register_buffer("ceiling", torch.tensor([torch.inf]))
        self.convolutions = NatureCNN(spaces.Box(0, 1, self._shape), normalized_image=True).cnn
        self.dense = nn.Sequential(nn.Linear(self._dense_inputs(), self.width), nn.ReLU())
        for layer in self.modules():  # as SB3's policies start
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.orthogonal_(layer.weight, 2**0.5)
                nn.init.zeros_(layer.bias)  # type: ignore[arg-type]

    def calibrate(self, training: Windows) -> None:
        """Also clip the inputs, so that large bright areas do not drown small sprites."""
        super().calibrate(training)
        self.ceiling.fill_(1)

    def prepare(self, views: torch.Tensor) -> torch.Tensor:
        """Return the frames less their background."""
        ceiling, (height, width) = float(self.ceiling), self.size
        views = (views - self.background).div_(self.SPREAD).clamp_(-ceiling, ceiling)
        if not (self.training and self.augments):
            return views
        shifts = torch.randint(2 * self.SHIFT + 1, (len(views), 2)).tolist()
        pairs = zip(F.pad(views, (self.SHIFT,) * 4), shifts, strict=True)
        return torch.stack([stack[:, y : y + height, x : x + width] for stack, (y, x) in pairs])


NETWORKS: dict[str, type[ViewNetwork]] = {"screen": ScreenNetwork, "nature": NatureNetwork}
