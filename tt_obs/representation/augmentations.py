"""Random changes to batches of frames, in torch's own operations, on any device."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce

import torch
import torch.nn.functional as F

CACHED_VALUES = 1 << 20  # changed at once on a CPU, so that they stay in its cache
# From RGB to a brightness and two axes of colour (NTSC's YIQ), in whose plane hue is an angle.
YIQ = torch.tensor([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])


@dataclass(frozen=True, kw_only=True)
class Augmentation(ABC):
    """A random change. Subclasses define `change`.

    Attributes:
        chance: How likely it is to happen.
        each_frame: Draw anew for each frame of a stack, as EIRLI does. Otherwise a stack changes
            as one, which keeps the motion in it.
    """

    chance: float = 0.5
    each_frame: bool = True

    def __post_init__(self) -> None:
        if not 0 <= self.chance <= 1:
            raise ValueError(f"Expected a chance from 0 to 1, got {self.chance!r}.")

    def __call__(self, stacks: torch.Tensor) -> torch.Tensor:
        """Return stacks (N, stack_size, C, H, W) with some changed; the argument may be reused."""
        units = stacks.flatten(0, 1)[:, None] if self.each_frame else stacks
        if self.chance == 1:
            units = self.change(units)
        elif len(chosen := (torch.rand(len(units)) < self.chance).nonzero()[:, 0].to(units.device)):
            units.index_copy_(0, chosen, self.change(units.index_select(0, chosen)))
        return units.reshape(stacks.shape)

    @abstractmethod
    def change(self, stacks: torch.Tensor) -> torch.Tensor:
        """Return every stack changed, by one draw for each; in place where that is quicker."""


@dataclass(frozen=True)
class Affine(Augmentation):
    """Translation, by up to a share of each side, and rotation, by up to some degrees.

    Both take one resampling, and the border is repeated. Set either to 0 for the other alone.
    """

    translate: float = 0.05
    rotate: float = 5.0

    def change(self, stacks: torch.Tensor) -> torch.Tensor:
        height, width = stacks.shape[-2:]
        angle, right, down = _uniform(stacks, 3)[..., None, None]
        angle = angle * math.radians(self.rotate)
        cos, sin = angle.cos(), angle.sin()
        x, y = ((2 * torch.arange(n, device=stacks.device) + 1) / n - 1 for n in (width, height))
        # Sums of a row and a column: several times quicker than `affine_grid`.
        columns = torch.stack([cos * x, sin * x * width / height], 1)
        shifts = torch.stack([right, down], 1) * 2 * self.translate
        rows = torch.stack([-sin * height / width, cos], 1) * y[:, None] + shifts
        grid = (rows + columns).permute(0, 2, 3, 1)
        moved = F.grid_sample(stacks.flatten(1, 2), grid, "bilinear", "border", False)
        return moved.view(stacks.shape)


@dataclass(frozen=True)
class Blur(Augmentation):
    """A 5 x 5 Gaussian blur, with the border repeated."""

    sigma: float = 1.0

    def change(self, stacks: torch.Tensor) -> torch.Tensor:
        taps = torch.softmax(
            -((torch.arange(-2, 3, device=stacks.device) / self.sigma) ** 2) / 2, 0
        )
        # As the channels of one image, which is eight times quicker than as a batch.
        planes = F.pad(stacks.flatten(0, 2)[None], (2, 2, 2, 2), "replicate")
        kernel = torch.outer(taps, taps).expand(planes.shape[1], 1, 5, 5)
        return F.conv2d(planes, kernel, groups=len(kernel)).reshape(stacks.shape)


@dataclass(frozen=True)
class ColourJitter(Augmentation):
    """Brightness scaled by up to a factor either way, and hue turned by up to some radians.

    Frames that are not RGB change only in brightness.
    """

    brightness: float = 1.01
    hue: float = 0.6
    chance: float = field(default=1.0, kw_only=True)

    def change(self, stacks: torch.Tensor) -> torch.Tensor:
        gain, angle = _uniform(stacks, 2)
        gain, angle, zero = self.brightness**gain, angle * self.hue, torch.zeros_like(gain)
        if stacks.shape[2] != 3:
            return stacks.mul_(gain.view(-1, 1, 1, 1, 1)).clamp_(0, 1)
        cos, sin, basis = angle.cos(), angle.sin(), YIQ.to(stacks.device)
        turn = torch.stack([gain, zero, zero, zero, cos, -sin, zero, sin, cos], 1).view(-1, 1, 3, 3)
        return (basis.inverse() @ turn @ basis @ stacks.flatten(3)).view(stacks.shape).clamp_(0, 1)


@dataclass(frozen=True)
class Noise(Augmentation):
    """Gaussian noise on every value."""

    sigma: float = 0.01
    chance: float = field(default=1.0, kw_only=True)

    def change(self, stacks: torch.Tensor) -> torch.Tensor:
        return stacks.add_(torch.randn_like(stacks), alpha=self.sigma).clamp_(0, 1)


@dataclass(frozen=True)
class Erase(Augmentation):
    """A grey rectangle, each of whose sides is between two shares of the frame's."""

    sides: tuple[float, float] = (0.15, 0.55)

    def change(self, stacks: torch.Tensor) -> torch.Tensor:
        inside = []
        for length in stacks.shape[-2:]:
            side, start = (_uniform(stacks, 2)[..., None] + 1) / 2
            side = self.sides[0] + side * (self.sides[1] - self.sides[0])
            places = (torch.arange(length, device=stacks.device) + 0.5) / length - start * (
                1 - side
            )
            inside.append((places >= 0) & (places < side))
        return stacks.masked_fill_((inside[0][:, :, None] & inside[1][:, None])[:, None, None], 0.5)


class Flip(Augmentation):
    """Left and right swapped. Actions are not, so this suits discriminators better than clones."""

    def change(self, stacks: torch.Tensor) -> torch.Tensor:
        return stacks.flip(-1)


STANDARD = (Affine(), Blur(), ColourJitter())  # EIRLI's, for representation learning and cloning


@torch.no_grad()
def augmented(stacks: torch.Tensor, augmentation: Sequence[Augmentation]) -> torch.Tensor:
    """Apply each change in turn, using `stacks` up, and return images (N, stack_size * C, H, W)."""
    with torch.autocast(stacks.device.type, enabled=False):  # bfloat16 would blur positions
        step = max(1, CACHED_VALUES // stacks[0].numel()) if stacks.is_cpu else len(stacks)
        for part in stacks.split(step) if augmentation else ():
            part.copy_(reduce(lambda changed, change: change(changed), augmentation, part))
    return stacks.flatten(1, 2)


def checked_augmentation(augmentation: Sequence[Augmentation]) -> tuple[Augmentation, ...]:
    """Return `augmentation` as a tuple, if it is a sequence of changes."""
    if not isinstance(augmentation, list | tuple) or not all(map(callable, augmentation)):
        raise TypeError(
            f"Expected a tuple of augmentations, such as (Affine(), Blur()), got {augmentation!r}. "
            "Pass () for none."
        )
    return tuple(augmentation)


def _uniform(stacks: torch.Tensor, count: int) -> torch.Tensor:
    """Return `count` draws from -1 to 1 for each stack."""
    return 2 * torch.rand(count, len(stacks), device=stacks.device) - 1
