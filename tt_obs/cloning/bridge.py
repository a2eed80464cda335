"""Bridges to the `imitation` library."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from tt_obs.checks import require
from tt_obs.cloning.sweep import Outcome
from tt_obs.cloning.weights import Weights, hidden_sizes
from tt_obs.demos.latents import Latents
from tt_obs.demos.store import Demos, as_demos
from tt_obs.encoders.base import Encoder
from tt_obs.encoders.loading import as_encoder
from tt_obs.files import PathLike
from tt_obs.optimization import Setting, batches_per_epoch, cosine_decay, shuffled_batches
from tt_obs.progress import progress
from tt_obs.tracking import Tracker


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

    def __init__(self, latents: Latents, batch_size: int, seed: int) -> None:
        self._latents, self._batch_size, self._seeds = latents, batch_size, count(seed << 32)

    def __iter__(self) -> Iterator[dict[str, np.ndarray]]:
        latents = self._latents
        for steps in shuffled_batches(len(latents), self._batch_size, 1, next(self._seeds)):
            yield {"obs": latents.observations(steps), "acts": latents.actions[steps]}


def train_with_bc(
    start: Weights,
    settings: Sequence[Setting],
    training: Latents,
    validation: Latents | None,
    *,
    epochs: int,
    batch_size: int,
    seed: int,
    device: torch.device,
    tracker: Tracker | None = None,
) -> list[Outcome]:
    """Train like `train_sweep`, for one setting, with `imitation.algorithms.bc.BC`."""
    from imitation.algorithms.bc import BC
    from imitation.util.logger import HierarchicalLogger
    from stable_baselines3.common.logger import Logger

    from tt_obs.cloning.policy import LatentPolicy

    (setting,) = settings
    observations = spaces.Box(-np.inf, np.inf, start["0.weight"].shape[1:], np.float32)
    actions: spaces.Space[Any] = spaces.Discrete(len(start["action.bias"]))
    policy = LatentPolicy(observations, actions, hidden=hidden_sizes(start))
    policy.load_weights(start)
    policy.set_training_mode(True)
    trainer = BC(
        observation_space=observations,
        action_space=actions,
        rng=np.random.default_rng(seed),
        policy=policy,
        demonstrations=_Batches(training, batch_size, seed),
        batch_size=batch_size,
        optimizer_cls=torch.optim.AdamW,
        optimizer_kwargs={"lr": setting.learning_rate, "fused": True},
        ent_weight=0.0,
        device=device,
        custom_logger=HierarchicalLogger(Logger(None, []), format_strs=[]),
    )
    # BC takes neither a weight decay nor a schedule, so both are set on its optimiser.
    (group,) = trainer.optimizer.param_groups
    group["weight_decay"] = setting.weight_decay
    per_epoch, steps = batches_per_epoch(len(training), batch_size), count(1)
    with progress("Training", epochs * per_epoch, "batches") as bar:

        def after_batch() -> None:
            done = next(steps)
            group["lr"] = setting.learning_rate * cosine_decay(done, epochs * per_epoch)
            bar.update()
            if tracker and done % per_epoch == 0:
                some = np.linspace(0, len(training) - 1, 4 * batch_size, dtype=int)
                loss = _loss(policy, training, [some])
                tracker.log("train", done // per_epoch, **{f"loss {setting}": loss})

        trainer.train(n_epochs=epochs, on_batch_end=after_batch, progress_bar=False)
    loss = _loss(policy, validation, validation.spans()) if validation else None
    return [Outcome(setting, policy.weights(), loss)]


@torch.no_grad()
def _loss(policy: Any, latents: Latents, spans: list[np.ndarray]) -> float:
    policy.set_training_mode(False)
    total = 0.0
    for steps in spans:
        arrays = latents.observations(steps), latents.actions[steps]
        tensors = (torch.as_tensor(array, device=policy.device) for array in arrays)
        total -= float(policy.evaluate_actions(*tensors)[1].sum())
    policy.set_training_mode(True)
    return total / sum(map(len, spans))
