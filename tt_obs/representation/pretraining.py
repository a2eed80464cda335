"""Learning a representation by itself."""

from dataclasses import asdict

import numpy as np

from tt_obs.checkpoints import Checkpoint
from tt_obs.checks import LARGEST_LATENT, checked_count
from tt_obs.demos.store import Demos, as_demos
from tt_obs.devices import checked_device
from tt_obs.encoders.base import standardization
from tt_obs.encoders.learned import LearnedEncoder
from tt_obs.encoders.neural import NORM_FRAMES, encode_with, settle_norms
from tt_obs.encoders.trunks import Trunk, checked_trunk
from tt_obs.files import PathLike
from tt_obs.observations import channels_first
from tt_obs.optimization import Schedule
from tt_obs.representation.algorithms import checked_algorithm, name_of
from tt_obs.representation.clips import Clips
from tt_obs.representation.composition import Algorithm
from tt_obs.representation.learner import Learner
from tt_obs.tracking import Tracker
from tt_obs.training import optimize_draws, seeded

LATENT_SIZE = 128


def learn_representation(
    demos: Demos | PathLike,
    algorithm: str | Algorithm = "simclr",
    *,
    trunk: str = "residual",
    latent_size: int = LATENT_SIZE,
    stack_size: int = 1,
    schedule: Schedule = Schedule(),  # noqa: B008
    seed: int = 0,
    device: str | None = None,
    tracker: Tracker | None = None,
    checkpoints: PathLike | None = None,
) -> LearnedEncoder:
    """Train an encoder with no labels but the frames, and the actions that the game was given.

    Args:
        demos: Episodes, or their folder. Random play will do; join it on with `demos + rollouts`.
        algorithm: A name in `tt_obs.representation.ALGORITHMS`, or an `Algorithm`.
        trunk: "residual", EIRLI's network; or "small", which suits a CPU.
        latent_size: The length of a representation.
        stack_size: Frames that the encoder reads at once. With 1, it is an encoder like any other.
            With more, as in EIRLI, it takes stacks, and is meant to be fine-tuned.
        schedule: How long and how fast to train. The batch size defaults to the algorithm's.
        seed: Decides the initial weights and every draw.
        device: A torch device to train on. The encoder itself is kept on the CPU.
        tracker: Receives the loss curve.
        checkpoints: A folder to keep progress in. The same call goes on from there.
    """
    algorithm, place, demos = checked_algorithm(algorithm), checked_device(device), as_demos(demos)
    checked_trunk(trunk)
    checked_count("latent_size", latent_size, most=LARGEST_LATENT)
    checked_count("seed", seed, least=0)
    clips, count = Clips(demos, stack_size), schedule.batch_size or algorithm.batch_size
    with seeded(seed):
        network = Trunk(trunk, clips.image_shape, latent_size)
        learner = Learner(algorithm, network, clips).to(place)
    job = (demos.checksums, algorithm, trunk, latent_size, stack_size, schedule, seed)
    optimize_draws(
        learner,
        lambda generator: learner(learner.draw(count, generator)),
        learner.after_step,
        schedule,
        "fit",
        seed=seed,
        device=place,
        tracker=tracker,
        checkpoint=Checkpoint(checkpoints, job=job),
    )
    images = np.ascontiguousarray(clips.sample(NORM_FRAMES))
    settle_norms(network, images, network)
    shape = demos[0].frame_shape if stack_size == 1 else clips.image_shape
    encoder = LearnedEncoder(
        network,
        shape,
        *standardization(encode_with(network.cpu(), images, None)),
        transposes=stack_size == 1 and channels_first(shape),
        stack_size=stack_size,
        training={"algorithm": name_of(algorithm), **asdict(schedule), "batch_size": count},
    )
    encoder.seen = demos.checksums
    return encoder
