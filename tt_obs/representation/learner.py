"""An algorithm's parts, built around a trunk."""

import copy
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from stable_baselines3.common.preprocessing import preprocess_obs
from torch import nn

from tt_obs.devices import mixed_precision
from tt_obs.encoders.networks import Posterior
from tt_obs.encoders.trunks import HIDDEN, Trunk
from tt_obs.representation.augmentations import augmented
from tt_obs.representation.clips import Clips
from tt_obs.representation.composition import Algorithm, Gaussian, Momentum
from tt_obs.representation.losses import Outputs
from tt_obs.representation.pairs import Batch, PairSampler


class Learner(nn.Module):
    """Gives the loss that trains `trunk`. Call `after_step` after each update of the weights.

    A forward pass changes neither the queue nor the momentum copy, and both are in `state_dict`.
    """

    queue: torch.Tensor | None

    def __init__(self, algorithm: Algorithm, trunk: Trunk, clips: Clips) -> None:
        super().__init__()
        self.algorithm, self.trunk, self._space = algorithm, trunk, clips.action_space
        self._sampler = PairSampler(algorithm.pairs, clips)
        width = trunk.size * (2 if algorithm.predicts == "actions" else 1)
        gaussian = isinstance(algorithm.encoder, Gaussian)
        self.log_variance = nn.Linear(HIDDEN, trunk.size) if gaussian else None
        self.decoder = nn.ModuleList(s.build(width, trunk, self._space) for s in algorithm.decoder)
        self.reward_head = nn.Linear(width, 1) if algorithm.pairs.reward else None
        self.follower: nn.ModuleList | None = None
        if isinstance(algorithm.encoder, Momentum):
            self.follower = copy.deepcopy(self._target_layers()).requires_grad_(False)
        queue = torch.randn(algorithm.queue.size, width) if algorithm.queue else None
        self.register_buffer("queue", queue)
        self._latest = torch.zeros(0, width)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def draw(self, count: int, generator: np.random.Generator) -> Batch:
        """Return a batch whose stacks are joined into images, and augmented where encoded."""
        batch = self._sampler.draw(count, generator, self.trunk.head.weight.device)
        changes = self.algorithm.augmentation
        second = augmented(batch.second, () if self.algorithm.predicts == "pixels" else changes)
        return replace(batch, first=augmented(batch.first, changes), second=second)

    def forward(self, batch: Batch) -> torch.Tensor:
        """Return the loss of a batch from `draw`."""
        with mixed_precision(batch.first.device):
            outputs, code = self.outputs(batch)
        loss = self.algorithm.loss(outputs)
        if self.queue is not None:
            self._latest = outputs.target.detach()
        if self.reward_head is not None and batch.rewards is not None:
            loss = loss + F.mse_loss(self.reward_head(code.float())[:, 0], batch.rewards)
        return loss

    def outputs(self, batch: Batch) -> tuple[Outputs, torch.Tensor]:
        """Return what the loss is given, and the last code on the way to the prediction."""
        algorithm, predicts = self.algorithm, self.algorithm.predicts
        trunk, *shared = self.follower or self._target_layers()
        posterior = self._posterior(self.trunk, batch.first)
        values = posterior.sample() if algorithm.loss.samples else posterior.mean
        second, target = None, batch.second
        if predicts != "pixels":
            second = self._posterior(trunk, batch.second)
        if second and predicts == "actions":
            values, target = torch.cat([values, second.mean], 1), batch.actions[:, 0]
        elif second:
            target = nn.Sequential(*shared)(second.mean).float()
        code = values
        for stage, layers in zip(algorithm.decoder, self.decoder, strict=True):
            given = [self._action_features(batch.actions)] if stage.conditioned else []
            values = layers(torch.cat([values, *given], 1))
            code = values if stage.makes == "codes" else code
        space = self._space if predicts == "actions" else None
        return Outputs(values.float(), target, posterior, second, self.queue, space), code

    @torch.no_grad()
    def after_step(self) -> None:
        """Move the momentum copy towards the new weights, and queue the latest targets."""
        if self.follower is not None and isinstance(self.algorithm.encoder, Momentum):
            pairs = zip(self.follower.parameters(), self._target_layers().parameters(), strict=True)
            for slow, fast in pairs:
                slow.lerp_(fast, 1 - self.algorithm.encoder.rate)
        if self.queue is not None:
            self.queue.copy_(torch.cat([self._latest, self.queue])[: len(self.queue)])

    def _target_layers(self) -> nn.ModuleList:
        stages = zip(self.algorithm.decoder, self.decoder, strict=True)
        return nn.ModuleList([self.trunk, *(layers for stage, layers in stages if stage.shared)])

    def _posterior(self, trunk: nn.Module, images: torch.Tensor) -> Posterior:
        assert isinstance(trunk, Trunk)
        hidden = trunk.hidden(images)
        mean = trunk.head(hidden).float()
        if self.log_variance is None:
            return Posterior(mean, torch.zeros_like(mean))
        return Posterior(mean, self.log_variance(hidden).float())

    def _action_features(self, actions: torch.Tensor) -> torch.Tensor:
        features = preprocess_obs(actions.flatten(0, 1), self._space)
        assert isinstance(features, torch.Tensor)
        return features.reshape(*actions.shape[:2], -1).mean(1)
