"""The networks that representation learning trains, and that policies on pixels start from."""

import copy
import math

import torch
from torch import nn

from tt_obs.checks import checked_choice
from tt_obs.encoders.networks import LAYERS, mirrored

HIDDEN = 128
RESIDUAL_BLOCKS = ((64, 4), (128, 2), (128, 2))  # channels and stride
# For each trunk, the convolutions whose mirror image decodes pixels. They are the small trunk.
TRUNKS = {"residual": LAYERS, "small": ((32, 4, 4), (32, 3, 2), (32, 3, 2))}


class Trunk(nn.Module):
    """Takes images (N, C, H, W) in [0, 1] to representations (N, size).

    Args:
        name: "residual", EIRLI's three residual blocks; or "small", three plain convolutions.
        image_shape: (H, W, C). A stack of frames is joined along C, oldest first.
        size: The length of a representation.
    """

    def __init__(self, name: str, image_shape: tuple[int, ...], size: int) -> None:
        super().__init__()
        self.name, self.image_shape, self.size = checked_trunk(name), tuple(image_shape), size
        if min(image_shape[:2]) < 2:
            raise ValueError(f"Expected frames of at least 2 x 2 pixels, got {image_shape}.")
        if name == "residual":
            layers, maps = _residual_layers(image_shape)
        else:
            layers, _, maps = mirrored(self.image_shape, TRUNKS[name])
        dense = nn.Flatten(), nn.Linear(math.prod(maps), HIDDEN), nn.ReLU()
        self.body, self.head = nn.Sequential(*layers, *dense), nn.Linear(HIDDEN, size)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def hidden(self, images: torch.Tensor) -> torch.Tensor:
        """Return the last hidden layer."""
        return self.body(images.contiguous(memory_format=torch.channels_last))  # type: ignore[no-any-return]

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """Return representations."""
        return self.head(self.hidden(images))  # type: ignore[no-any-return]

    def for_images(self, image_shape: tuple[int, ...]) -> "Trunk":
        """Return a trainable copy. Where images stack several of ours, it reads their mean."""
        repeats, rest = divmod(image_shape[2], self.image_shape[2])
        if rest or image_shape[:2] != self.image_shape[:2]:
            raise ValueError(
                f"Expected images (H, W, C) of {self.image_shape} or a stack of them, as the "
                f"encoder was trained on, got {image_shape}. Use its frames and its stack size."
            )
        trunk = copy.deepcopy(self).requires_grad_(True)
        trunk.image_shape = tuple(image_shape)
        first = trunk.body[0]
        for layer in (m for m in getattr(first, "entries", [first]) if isinstance(m, nn.Conv2d)):
            layer.weight = nn.Parameter(layer.weight.detach().repeat(1, repeats, 1, 1) / repeats)
            layer.in_channels = image_shape[2]
        return trunk.to(memory_format=torch.channels_last)  # type: ignore[call-overload, no-any-return]


def checked_trunk(name: str) -> str:
    """Return `name` if a trunk has it."""
    return checked_choice("a trunk", name, TRUNKS)


class _Block(nn.Module):
    def __init__(self, before: int, width: int, stride: int) -> None:
        super().__init__()
        self.main = nn.Sequential(
            nn.Conv2d(before, width, stride + 1, stride, stride // 2, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, width, 3, 1, 1, bias=False),
            nn.BatchNorm2d(width),
        )
        self.shortcut = nn.Sequential(
            nn.Conv2d(before, width, 1, stride, bias=False), nn.BatchNorm2d(width)
        )

    @property
    def entries(self) -> list[nn.Module]:
        """The layers that read the block's input."""
        return [self.main[0], self.shortcut[0]]

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return torch.relu(self.main(maps) + self.shortcut(maps))


def _residual_layers(image_shape: tuple[int, ...]) -> tuple[list[nn.Module], tuple[int, ...]]:
    *sides, before = image_shape
    layers: list[nn.Module] = []
    for width, stride in RESIDUAL_BLOCKS:
        layers.append(_Block(before, width, stride))
        sides, before = [math.ceil(side / stride) for side in sides], width
    return [*layers, nn.Conv2d(before, 32, 1), nn.ReLU(inplace=True)], (32, *sides)
