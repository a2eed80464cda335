"""The wrapper for Gymnasium's vector environments."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space

from tt_obs.encoders.base import Encoder
from tt_obs.encoders.loading import as_encoder
from tt_obs.files import PathLike
from tt_obs.observations import unbatched
from tt_obs.wrappers.stacker import ERROR, Stacker, checked_layout, latent_space

_LEGACY = not hasattr(gym.vector, "VectorWrapper")  # Gymnasium 0.29
_Base: Any = getattr(gym.vector, "VectorEnvWrapper" if _LEGACY else "VectorWrapper")
_FINAL = "final_observation" if _LEGACY else "final_obs"


class VectorLatentObservation(_Base):  # type: ignore[misc]
    """`LatentObservation` for a Gymnasium vector environment, in any autoreset mode."""

    def __init__(
        self,
        env: Any,
        encoder: Encoder | PathLike,
        stack_size: int = 4,
        *,
        report_error: bool = False,
    ) -> None:
        super().__init__(env)
        self.encoder, self.stack_size = as_encoder(encoder), stack_size
        layout = checked_layout(env.single_observation_space, self.encoder, report_error)
        self.report_error = report_error
        self.single_observation_space = latent_space(self.encoder, stack_size, layout)
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)
        self._stackers = [Stacker(self.encoder, stack_size, layout) for _ in range(env.num_envs)]
        mode = env.metadata.get("autoreset_mode", "SameStep" if _LEGACY else "NextStep")
        self._mode = getattr(mode, "value", mode)
        self._ended = np.zeros(env.num_envs, bool)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        """Reset every environment, or those in `options["reset_mask"]`."""
        mask = (options or {}).get("reset_mask", np.ones(len(self._stackers), bool))
        frames, infos = self.env.reset(seed=seed, options=options)
        return self._restarted(frames, mask), infos

    def step(self, actions: Any) -> tuple[Any, ...]:
        """Step every environment and stack its frame."""
        return self._stepped(*self.env.step(actions))

    if _LEGACY:

        def reset_wait(self, **arguments: Any) -> tuple[Any, Any]:
            """Finish an asynchronous reset."""
            frames, infos = self.env.reset_wait(**arguments)
            return self._restarted(frames, np.ones(len(self._stackers), bool)), infos

        def step_wait(self) -> tuple[Any, ...]:
            """Finish an asynchronous step."""
            return self._stepped(*self.env.step_wait())

    def _restarted(self, frames: np.ndarray, mask: np.ndarray) -> np.ndarray:
        self._ended &= ~mask
        triples = zip(self._stackers, unbatched(frames), mask, strict=True)
        return np.stack([s.reset(frame) if new else s.current() for s, frame, new in triples])

    def _stepped(
        self, frames: np.ndarray, rewards: Any, terminated: Any, truncated: Any, infos: Any
    ) -> tuple[Any, ...]:
        ended = np.logical_or(terminated, truncated)
        fresh = self._ended if self._mode == "NextStep" else ended & (self._mode == "SameStep")
        if self._mode == "SameStep" and ended.any():
            finals = np.full(len(ended), None)
            for index in np.flatnonzero(ended):
                finals[index] = self._stackers[index].push(infos[_FINAL][index])
            infos = {**infos, _FINAL: finals}
        self._ended = ended
        triples = zip(self._stackers, unbatched(frames), fresh, strict=True)
        stacks = np.stack([s.reset(frame) if new else s.push(frame) for s, frame, new in triples])
        if self.report_error:
            errors = np.array([stacker.error() for stacker in self._stackers])
            infos = {**infos, ERROR: errors, f"_{ERROR}": np.ones(len(errors), bool)}
        return stacks, rewards, terminated, truncated, infos
