"""The wrapper for Stable-Baselines3's vector environments."""

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvStepReturn, VecEnvWrapper

from tt_obs.encoders.base import Encoder
from tt_obs.encoders.loading import as_encoder
from tt_obs.files import PathLike
from tt_obs.observations import unbatched
from tt_obs.wrappers.stacker import ERROR, Stacker, checked_layout, latent_space


class VecLatentObservation(VecEnvWrapper):
    """`LatentObservation` for an SB3 `VecEnv`. `terminal_observation` is the old stack."""

    def __init__(
        self,
        venv: VecEnv,
        encoder: Encoder | PathLike,
        stack_size: int = 4,
        *,
        report_error: bool = False,
    ) -> None:
        self.encoder, self.stack_size = as_encoder(encoder), stack_size
        layout = checked_layout(venv.observation_space, self.encoder, report_error)
        self.report_error = report_error
        super().__init__(venv, observation_space=latent_space(self.encoder, stack_size, layout))
        self._stackers = [Stacker(self.encoder, stack_size, layout) for _ in range(venv.num_envs)]

    def reset(self) -> np.ndarray:
        """Reset every environment."""
        frames = unbatched(self.venv.reset())
        return np.stack([s.reset(frame) for s, frame in zip(self._stackers, frames, strict=True)])

    def step_wait(self) -> VecEnvStepReturn:
        """Finish a step, and stack each environment's frame."""
        frames, rewards, dones, infos = self.venv.step_wait()
        stacks, frames = [], unbatched(frames)
        for stacker, frame, done, info in zip(self._stackers, frames, dones, infos, strict=True):
            if done and "terminal_observation" in info:
                info["terminal_observation"] = stacker.push(info["terminal_observation"])
            stacks.append(stacker.reset(frame) if done else stacker.push(frame))
            if self.report_error:
                info[ERROR] = stacker.error()
        return np.stack(stacks), rewards, dones, infos
