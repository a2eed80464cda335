"""Cloning on pixels as EIRLI does: from scratch, from a pretrained trunk, or beside a learner."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import nn

from tt_obs.action_losses import action_losses
from tt_obs.checkpoints import Checkpoint
from tt_obs.checks import checked_count
from tt_obs.cloning.agent import Agent
from tt_obs.cloning.design import Design
from tt_obs.cloning.origin import Origin
from tt_obs.cloning.pixel_policy import PixelPolicy
from tt_obs.demos.store import Demos, as_demos, checked_steps
from tt_obs.devices import checked_device, mixed_precision
from tt_obs.encoders.base import Encoder
from tt_obs.encoders.learned import LearnedEncoder, as_learned
from tt_obs.encoders.neural import NORM_FRAMES, settle_norms
from tt_obs.encoders.pixels import PixelEncoder
from tt_obs.encoders.trunks import Trunk
from tt_obs.files import PathLike
from tt_obs.optimization import Schedule
from tt_obs.representation.algorithms import checked_algorithm, name_of
from tt_obs.representation.augmentations import (
    STANDARD,
    Augmentation,
    augmented,
    checked_augmentation,
)
from tt_obs.representation.clips import Clips, draw
from tt_obs.representation.composition import Algorithm
from tt_obs.representation.learner import Learner
from tt_obs.representation.pretraining import LATENT_SIZE
from tt_obs.tracking import Tracker, phase
from tt_obs.training import optimize_draws, seeded

BATCH_SIZE = 32


def clone_end_to_end(
    demos: Demos | PathLike,
    pretrained: Encoder | PathLike | None = None,
    *,
    joint: str | Algorithm | None = None,
    joint_demos: Demos | PathLike | None = None,
    joint_weight: float = 1.0,
    joint_batch_size: int | None = None,
    augmentation: Sequence[Augmentation] = STANDARD,
    trunk: str | None = None,
    stack_size: int | None = None,
    schedule: Schedule = Schedule(),  # noqa: B008
    seed: int = 0,
    device: str | None = None,
    tracker: Tracker | None = None,
    checkpoints: PathLike | None = None,
) -> Agent:
    """Train a trunk and a linear head on raw frames, to choose the actions in `demos`.

    Args:
        demos: Demonstrations, or their folder.
        pretrained: An encoder from `learn_representation`, or its file. A copy is fine-tuned.
        joint: An algorithm, or its name, whose loss on the same trunk is added to cloning's.
        joint_demos: The episodes that it learns from; by default `demos`.
        joint_weight: What its loss is multiplied by.
        joint_batch_size: Its batch size, instead of the algorithm's own.
        augmentation: Changes to the frames that are cloned from; () for none.
        trunk: "residual" or "small"; by default that of `pretrained`, or else "residual".
        stack_size: Frames in an observation; by default the stack that `pretrained` reads, or 4.
        schedule: How long and how fast to train. The batch size defaults to 32.
        seed: Decides the initial weights and every draw.
        device: A torch device to train on.
        tracker: Receives the loss curve, and the seconds spent reading and training.
        checkpoints: A folder to keep progress in. The same call goes on from there.
    """
    demos, place = as_demos(demos), checked_device(device)
    start = None if pretrained is None else as_learned(pretrained)
    algorithm = None if joint is None else checked_algorithm(joint)
    changes, count = checked_augmentation(augmentation), schedule.batch_size or BATCH_SIZE
    if algorithm is None and (joint_demos, joint_weight, joint_batch_size) != (None, 1.0, None):
        raise ValueError('Expected an algorithm for the joint options, got none. Add joint="vae".')
    if not 0 < joint_weight < np.inf:
        raise ValueError(f"Expected a joint_weight above 0, got {joint_weight!r}.")
    others = None if joint_demos is None else as_demos(joint_demos)
    if others and others[0].frame_shape != demos[0].frame_shape:
        raise ValueError(
            f"Expected joint_demos with frames {demos[0].frame_shape}, got {others[0].frame_shape}."
        )
    with phase(tracker, "encode"):
        policy, clips = new_policy(demos, start, trunk, stack_size, seed)
        features, steps = policy.features_extractor, np.arange(len(clips))
        if algorithm:
            pairs = algorithm.batch_size if joint_batch_size is None else joint_batch_size
            checked_count("joint_batch_size", pairs, least=2)
            with seeded(seed + 1):
                own = Clips(others, clips.stack_size) if others else clips
                learner = Learner(algorithm, features.trunk, own)
    network = nn.ModuleList([policy, *([learner] if algorithm else [])]).to(place)

    def loss(generator: np.random.Generator) -> torch.Tensor:
        chosen = draw(steps, count, generator)
        state = clips.states[clips.rows(chosen)[:, -1]]
        images = augmented(clips.stacks(chosen, place), changes)
        with mixed_precision(place):
            hidden = features.read(images, images.new_tensor(state))
        outputs, actions = (
            policy.action_net(hidden.float()),
            torch.from_numpy(clips.actions[chosen]),
        )
        cloning = action_losses(clips.action_space, outputs.T[None], actions.to(place)).mean()
        if algorithm is None:
            return cloning
        return cloning + joint_weight * learner(learner.draw(pairs, generator))  # type: ignore[no-any-return]

    job: tuple[Any, ...] = (demos.checksums, start and start.fingerprint, changes, schedule, seed)
    job += (features.trunk.name, clips.stack_size, algorithm, joint_weight, joint_batch_size)
    checkpoint = Checkpoint(checkpoints, job=(*job, others and others.checksums))
    run = {"seed": seed, "device": place, "tracker": tracker, "checkpoint": checkpoint}
    with phase(tracker, "train"):
        after_step = learner.after_step if algorithm else lambda: None
        optimize_draws(network, loss, after_step, schedule, "train", **run)
        settle_norms(features.trunk, clips.sample(NORM_FRAMES), features.trunk)
    summary = {"recipe": "bc", "augmented": bool(changes), "seed": seed, **asdict(schedule)}
    summary |= {"batch_size": count, "joint": algorithm and name_of(algorithm)}
    return pixel_agent(policy, demos, clips.stack_size, start, summary)


def new_policy(
    demos: Demos, start: LearnedEncoder | None, trunk: str | None, stack_size: int | None, seed: int
) -> tuple[PixelPolicy, Clips]:
    """Return a policy to train, on a new trunk or a copy of `start`'s, and the frames for it."""
    if start and trunk not in (None, start.trunk.name):
        raise ValueError(
            f"Expected the pretrained encoder's trunk, {start.trunk.name}, got {trunk!r}. "
            "Leave it out."
        )
    checked_steps(demos)
    if stack_size is None:
        stack_size = start.stack_size if start and start.stack_size > 1 else 4
    clips, shape = Clips(demos, stack_size), demos[0].frame_shape
    with seeded(checked_count("seed", seed, least=0)):
        network = (
            start.trunk.for_images(clips.image_shape)
            if start
            else Trunk(trunk or "residual", clips.image_shape, LATENT_SIZE)
        )
        policy = PixelPolicy(network, shape, clips.states.shape[1], clips.action_space)
    policy.features_extractor.calibrate(clips)
    return policy, clips


def pixel_agent(
    policy: PixelPolicy,
    demos: Demos,
    stack_size: int,
    start: LearnedEncoder | None,
    summary: dict[str, Any],
) -> Agent:
    """Return an agent with the policy's weights. Its encoder hands on each frame's values."""
    shape = demos[0].frame_shape
    encoder = PixelEncoder(shape, np.zeros(np.prod(shape), np.float32), 1.0)
    design = Design(policy.features_extractor.trunk.name, stack_size, restless=True)
    summary = summary | {"pretrained": start and start.training["algorithm"]}
    return Agent(encoder, policy.weights(), design, Origin.of(demos), summary)
