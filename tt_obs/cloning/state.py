"""The state that a network reads beside its frames."""

import torch
from torch import nn

from tt_obs.demos.latents import Windows


class StateReader(nn.Module):
    """A base for networks that standardise the state, which comes in any units."""

    state_center: torch.Tensor
    state_scale: torch.Tensor

    def expect_state(self, size: int) -> None:
        """Make room for the centre and the scale among the weights."""
        self.register_buffer("state_center", torch.zeros(size))
        self.register_buffer("state_scale", torch.ones(size))

    def calibrate(self, training: Windows) -> None:
        """Take the centre and the scale from training data."""
        self.state_center, self.state_scale = (
            self.state_center.new_tensor(values) for values in training.state_standardization()
        )

    def with_state(self, features: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        """Return the features, followed by the standardised state."""
        return torch.cat([features, (state - self.state_center) / self.state_scale], 1)
