"""Decoders: the layers between a representation and its loss, which are dropped after training."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from torch import nn

from tt_obs.actions import ActionSpace, output_count
from tt_obs.encoders.networks import mirrored
from tt_obs.encoders.trunks import TRUNKS, Trunk


class Decoder(ABC):
    """One stage of a decoder.

    Attributes:
        makes: "codes", which are as wide as its input; "pixels"; or "actions".
        shared: Whether the target's code passes through it too.
        conditioned: Whether its input is followed by the actions, one-hot where they are discrete,
            and averaged over the pair's offset.
    """

    makes: ClassVar[str] = "codes"
    conditioned: ClassVar[bool] = False
    shared: bool = False

    @abstractmethod
    def build(self, width: int, trunk: Trunk, space: ActionSpace) -> nn.Module:
        """Return the stage's layers, for codes of `width`."""


@dataclass(frozen=True)
class Projection(Decoder):
    """A projection head. One that is not `shared` is a predictor, as in BYOL."""

    hidden: int = 128
    shared: bool = True

    def build(self, width: int, trunk: Trunk, space: ActionSpace) -> nn.Module:
        first = nn.Linear(width, self.hidden), nn.ReLU(), nn.BatchNorm1d(self.hidden)
        return nn.Sequential(*first, nn.Linear(self.hidden, width))


@dataclass(frozen=True)
class ActionConditioning(Decoder):
    """Merges the actions into the code, so that the representation itself need not hold them."""

    hidden: int = 128
    conditioned: ClassVar[bool] = True

    def build(self, width: int, trunk: Trunk, space: ActionSpace) -> nn.Module:
        first = nn.Linear(width + output_count(space), self.hidden)
        return nn.Sequential(first, nn.ReLU(), nn.Linear(self.hidden, width))


@dataclass(frozen=True)
class Pixels(Decoder):
    """Transposed convolutions that draw the target stack, at any frame shape."""

    makes: ClassVar[str] = "pixels"

    def build(self, width: int, trunk: Trunk, space: ActionSpace) -> nn.Module:
        _, layers, maps = mirrored(trunk.image_shape, TRUNKS[trunk.name])
        return nn.Sequential(nn.Linear(width, math.prod(maps)), nn.Unflatten(1, maps), *layers)


@dataclass(frozen=True)
class ActionHead(Decoder):
    """A linear layer to an action's logits, or to its values."""

    makes: ClassVar[str] = "actions"

    def build(self, width: int, trunk: Trunk, space: ActionSpace) -> nn.Module:
        return nn.Linear(width, output_count(space))
