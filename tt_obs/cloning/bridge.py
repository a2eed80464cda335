"""Bridges to the `imitation` library."""

import warnings
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
import torch

from tt_obs.checks import require
from tt_obs.cloning.policy import StoredPolicy
from tt_obs.cloning.trainers import mean_loss
from tt_obs.demos.latents import Latents, Windows
from tt_obs.demos.store import Demos, as_demos
from tt_obs.encoders.base import Encoder
from tt_obs.encoders.loading import as_encoder
from tt_obs.files import PathLike
from tt_obs.optimization import Setting, batches_per_epoch, shuffled_batches
from tt_obs.progress import progress
from tt_obs.training import Run, seeded


def to_trajectories(
    demos: Demos | PathLike, encoder: Encoder | PathLike, stack_size: int = 4
) -> list[Any]:
    """Return imitation's `TrajectoryWithRew`s, with the observations that the wrapper would give.

    The observations are read-only views that hold each latent once.
    """
    types = require("imitation.data.types", "imitation")
    demos = as_demos(demos)
    latents = Latents(demos, as_encoder(encoder), stack_size)
    return [
        types.TrajectoryWithRew(
            obs=latents.episode_observations(index),
            acts=episode.actions,
            rews=episode.rewards,
            infos=None,
            terminal=episode.terminated,
        )
        for index, episode in enumerate(demos)
    ]


class _Batches:
    """Full batches, built when asked for and shuffled anew on each pass, as BC wants them."""

    def __init__(self, latents: Windows, batch_size: int, seed: int) -> None:
        self._latents, self._batch_size, self._seeds = latents, batch_size, count(seed << 32)

    def __iter__(self) -> Iterator[dict[str, np.ndarray]]:
        latents = self._latents
        for steps in shuffled_batches(len(latents), self._batch_size, 1, next(self._seeds)):
            yield {"obs": latents.observations(steps), "acts": latents.actions[steps]}


def train_with_bc(policy: StoredPolicy, training: Windows, setting: Setting, run: Run) -> None:
    """Train with `imitation.algorithms.bc.BC`, under AdamW with cosine decay."""
    from imitation.algorithms.bc import BC
    from imitation.util.logger import HierarchicalLogger
    from stable_baselines3.common.logger import Logger

    policy.set_training_mode(True)
    trainer = BC(
        observation_space=policy.observation_space,
        action_space=policy.action_space,
        rng=np.random.default_rng(run.seed),
        policy=policy,
        demonstrations=_Batches(training, run.batch_size, run.seed),
        batch_size=run.batch_size,
        optimizer_cls=torch.optim.AdamW,
        optimizer_kwargs={"lr": setting.learning_rate, "fused": True},
        ent_weight=0.0,
        device=run.device,
        custom_logger=HierarchicalLogger(Logger(None, []), format_strs=[]),
    )
    # BC takes neither a weight decay nor a schedule, so both are set on its optimiser.
    (group,) = trainer.optimizer.param_groups
    group["weight_decay"] = setting.weight_decay
    per_epoch, steps = batches_per_epoch(len(training), run.batch_size), count(1)
    with progress("Training", run.epochs * per_epoch, "batches") as bar:

        def after_batch() -> None:
            done = next(steps)
            group["lr"] = setting.learning_rate * run.rate_at(done, run.epochs * per_epoch)
            bar.update()
            if run.tracker and done % per_epoch == 0:
                some = np.linspace(0, len(training) - 1, 4 * run.batch_size, dtype=int)
                loss = mean_loss(policy, training, [some])
                run.tracker.log("train", done // per_epoch, **{f"loss {setting}": loss})

        with seeded(run.seed, run.device), warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", "Converting a tensor with requires_grad"
            )  # its logger
            trainer.train(n_epochs=run.epochs, on_batch_end=after_batch, progress_bar=False)
    policy.set_training_mode(False)
