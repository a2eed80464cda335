"""The wrapper for one Gymnasium environment."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from tt_obs.encoders.base import Encoder
from tt_obs.encoders.loading import as_encoder
from tt_obs.files import PathLike
from tt_obs.wrappers.stacker import ERROR, Stacker, checked_layout, latent_space


class LatentObservation(gym.Wrapper[np.ndarray, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Replaces raw frames with their stacked latents.

    An observation is a fresh, flat float32 array of `stack_size * latent_size` centred and scaled
    values, oldest frame first. At the start of an episode the reset frame fills the stack. Of a
    dictionary observation, the images are the frame, and the other entries follow, flattened.

    Args:
        env: An environment whose observations are the frames that the encoder was fitted on.
        encoder: An encoder of any kind, or the path of a saved one.
        stack_size: Frames in an observation.
        report_error: Put each frame's relative error in `info["reconstruction_error"]`. It rises
            where play leaves the frames that the encoder knows.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        encoder: Encoder | PathLike,
        stack_size: int = 4,
        *,
        report_error: bool = False,
    ) -> None:
        self.encoder, self.stack_size = as_encoder(encoder), stack_size
        layout = checked_layout(env.observation_space, self.encoder, report_error)
        # A path keeps the spec writable as JSON.
        named = encoder if isinstance(encoder, Encoder) else str(self.encoder.path)
        gym.utils.RecordConstructorArgs.__init__(
            self, encoder=named, stack_size=stack_size, report_error=report_error
        )
        gym.Wrapper.__init__(self, env)
        self.report_error = report_error
        self.observation_space = latent_space(self.encoder, stack_size, layout)
        self._stacker = Stacker(self.encoder, stack_size, layout)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Reset the environment and the stack."""
        frame, info = self.env.reset(seed=seed, options=options)
        return self._stacker.reset(frame), self._reported(info)

    def step(self, action: Any) -> tuple[np.ndarray, SupportsFloat, bool, bool, dict[str, Any]]:
        """Step the environment and stack its frame."""
        frame, reward, terminated, truncated, info = self.env.step(action)
        return self._stacker.push(frame), reward, terminated, truncated, self._reported(info)

    def _reported(self, info: dict[str, Any]) -> dict[str, Any]:
        return info | {ERROR: self._stacker.error()} if self.report_error else info
