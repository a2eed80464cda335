"""Pair construction: what a learner is shown, and what it must predict from that."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np
import torch

from tt_obs.checks import checked_count
from tt_obs.representation.clips import Clips, draw


@dataclass(frozen=True)
class Batch:
    """Pairs as tensors.

    Attributes:
        first: Stacks (N, stack_size, C, H, W).
        second: Those `offset` steps later, or a copy.
        actions: Those taken between them, (N, steps, *action_space.shape).
        rewards: Their standardised sums, (N,), if the target holds them.
    """

    first: torch.Tensor
    second: torch.Tensor
    actions: torch.Tensor
    rewards: torch.Tensor | None


@dataclass(frozen=True)
class Pairs:
    """Two stacks of one episode.

    Attributes:
        offset: Steps from the first to the second.
        reward: Whether the target also holds the reward earned between them.
        actions: Where the actions between them stand: in the "context", the "target" or "nowhere".
    """

    offset: int = 1
    _: KW_ONLY
    reward: bool = False
    actions: ClassVar[str] = "nowhere"
    least_offset: ClassVar[int] = 1

    def __post_init__(self) -> None:
        checked_count("offset", self.offset, least=self.least_offset)


@dataclass(frozen=True)
class SameFrame(Pairs):
    """A stack predicts itself."""

    offset: int = 0
    least_offset: ClassVar[int] = 0


class TemporalOffset(Pairs):
    """A stack predicts a later one."""


class Dynamics(Pairs):
    """A stack and the actions that follow predict a later stack."""

    actions = "context"


class InverseDynamics(Pairs):
    """A stack and a later one predict the first action between them."""

    actions = "target"


class PairSampler:
    """Draws batches of `pairs` from `clips`."""

    def __init__(self, pairs: Pairs, clips: Clips) -> None:
        self._offset, self._clips = pairs.offset, clips
        self._starts, self._span = clips.steps_before(pairs.offset), np.arange(max(pairs.offset, 1))
        if len(self._starts) < 2:
            raise ValueError(
                f"Expected at least 2 pairs of frames {pairs.offset} steps apart, got "
                f"{len(self._starts)}. Record longer episodes, or lower the offset."
            )
        self._rewards: np.ndarray | None = None
        if pairs.reward:
            if clips.rewards is None:
                raise ValueError(
                    "Expected rewards for pairs with reward=True, but these demonstrations have "
                    "none. Leave it out, or import them with their rewards."
                )
            sums = np.correlate(clips.rewards, np.ones(len(self._span), np.float32))
            self._rewards = (sums - sums[self._starts].mean()) / (sums[self._starts].std() or 1)

    def draw(self, count: int, generator: np.random.Generator, device: torch.device) -> Batch:
        """Return up to `count` different pairs."""
        steps, clips = draw(self._starts, count, generator), self._clips
        first = clips.stacks(steps, device)
        second = clips.stacks(steps, device, self._offset) if self._offset else first.clone()
        actions = torch.from_numpy(clips.taken[steps[:, None] + self._span]).to(device)
        rewards = None if self._rewards is None else first.new_tensor(self._rewards[steps])
        return Batch(first, second, actions, rewards)
