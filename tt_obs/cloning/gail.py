"""GAIL (Ho and Ermon, 2016) on pixels, through `imitation`, with EIRLI's settings."""

import math
import tempfile
import warnings
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

from tt_obs.checks import checked_choice, checked_count, require
from tt_obs.cloning.agent import Agent
from tt_obs.cloning.end_to_end import new_policy, pixel_agent
from tt_obs.demos.store import Demos, as_demos
from tt_obs.devices import checked_device
from tt_obs.encoders.base import Encoder
from tt_obs.encoders.learned import as_learned
from tt_obs.encoders.neural import NORM_FRAMES, settle_norms
from tt_obs.files import PathLike
from tt_obs.observations import in_layout
from tt_obs.progress import progress
from tt_obs.representation import Affine, Augmentation, Blur, ColourJitter, Erase, Flip, Noise
from tt_obs.representation.clips import Clips
from tt_obs.tracking import Tracker, phase

DEMO_BATCH = 48


@dataclass(frozen=True)
class GailSettings:
    """How policy and discriminator train.

    Attributes:
        ppo: Arguments of SB3's PPO.
        ppo_rate: Its first learning rate, which falls linearly to zero.
        discriminator_rate: Adam's learning rate for the discriminator.
        discriminator_updates: Its batches after each of PPO's rollouts.
        augmentation: Changes to the frames that it trains on.
    """

    ppo: dict[str, Any]
    ppo_rate: float
    discriminator_rate: float
    discriminator_updates: int
    augmentation: tuple[Augmentation, ...]


def _ppo(*values: float) -> dict[str, Any]:
    names = "n_steps", "n_epochs", "batch_size", "gamma", "gae_lambda", "clip_range", "ent_coef"
    return dict(zip(names, values, strict=True)) | {"max_grad_norm": 1.0}


_TURN, _COMMON = Affine(translate=0), (Blur(), Noise())
SETTINGS = {
    "dmc": GailSettings(
        _ppo(8, 12, 64, 0.99, 0.8, 0.02, 1e-8), 1e-4, 1e-3, 6, (_TURN, *_COMMON, Erase())
    ),
    "procgen": GailSettings(
        _ppo(10, 9, 48, 0.6, 0.6, 0.01, 5e-6),
        1e-4,
        2.5e-3,
        2,
        (Affine(), *_COMMON, ColourJitter(), Flip()),
    ),
    "magical": GailSettings(
        _ppo(7, 7, 48, 0.985, 0.765, 0.006, 4.5e-8),
        2.5e-4,
        5.7e-4,
        2,
        (_TURN, *_COMMON, ColourJitter(), Flip(), Erase()),
    ),
}


def checked_settings(settings: str | GailSettings) -> GailSettings:
    """Return GAIL's settings, given them or their name, if GAIL can run here."""
    if not isinstance(settings, GailSettings):
        settings = SETTINGS[checked_choice("GAIL settings", settings, SETTINGS)]
    require("imitation", "imitation")
    return settings


def gail(
    demos: Demos | PathLike,
    pretrained: Encoder | PathLike | None = None,
    *,
    settings: str | GailSettings = "dmc",
    augment: bool = True,
    steps: int = 500_000,
    envs: int = 32,
    trunk: str | None = None,
    stack_size: int | None = None,
    seed: int = 0,
    device: str | None = None,
    tracker: Tracker | None = None,
) -> Agent:
    """Train an agent by GAIL, in the environment that `demos` were played in.

    Every episode lasts as long as the longest demonstration, and a game that ends sooner starts
    again within it: otherwise its length would leak reward.

    Args:
        demos: Demonstrations, or their folder.
        pretrained: An encoder from `learn_representation`, or its file. Policy and discriminator
            each start from a copy.
        settings: EIRLI's for "dmc", "procgen" or "magical"; or a `GailSettings`.
        augment: Whether the discriminator trains on augmented frames. The policy never does.
        steps: Steps to play, rounded up to whole rollouts.
        envs: Environments that play side by side.
        trunk: As for `clone_end_to_end`.
        stack_size: As for `clone_end_to_end`.
        seed: Decides the initial weights and the games. As in SB3, it seeds the global generators.
        device: A torch device to train on.
        tracker: Receives the discriminator's curves, and the seconds spent reading and training.
    """
    own, demos, place = checked_settings(settings), as_demos(demos), checked_device(device)
    from imitation.algorithms.adversarial.gail import GAIL
    from imitation.util.logger import configure
    from imitation.util.networks import training

    from tt_obs.cloning.discriminator import Discriminator, SmallRewards

    start = None if pretrained is None else as_learned(pretrained)
    rollout = checked_count("envs", envs, most=1024) * own.ppo["n_steps"]
    rounds, done = math.ceil(checked_count("steps", steps) / rollout), 0
    with phase(tracker, "encode"):
        policy, clips = new_policy(demos, start, trunk, stack_size, seed)
    network = policy.features_extractor.trunk
    settle_norms(network, clips.sample(NORM_FRAMES), network)  # PPO leaves them as they are
    summary = {"recipe": "gail", "augmented": augment, "steps": rounds * rollout, "seed": seed}
    agent = pixel_agent(policy, demos, clips.stack_size, start, summary)
    games = DummyVecEnv([lambda: _fixed_horizon(agent, max(map(len, demos)))] * envs)
    with closing(games), tempfile.TemporaryDirectory() as logs, phase(tracker, "train"):
        options = own.ppo | {"batch_size": min(own.ppo["batch_size"], rollout)}
        options["learning_rate"] = lambda _: own.ppo_rate * (1 - done / rounds)
        with warnings.catch_warnings():  # EIRLI's batch sizes do not divide its rollouts
            warnings.filterwarnings("ignore", "You have specified a mini-batch size")
            learner = PPO(agent.tunable, games, seed=seed, device=place, **options)  # type: ignore[arg-type]
        trainer = GAIL(
            demonstrations=None,  # batches are made as they are needed
            demo_batch_size=DEMO_BATCH,
            venv=games,
            gen_algo=learner,
            reward_net=Discriminator(policy, own.augmentation if augment else ()),
            disc_opt_kwargs={"lr": own.discriminator_rate},
            log_dir=logs,
            custom_logger=configure(logs, []),
        )
        learner.set_env(SmallRewards(trainer.venv_train, norm_obs=False, gamma=learner.gamma))
        generator = np.random.default_rng(seed)
        with progress("Training by GAIL", rounds, "rounds") as bar:
            for done in range(rounds):
                trainer.train_gen()
                with training(trainer.reward_train):
                    for _ in range(own.discriminator_updates):
                        batch = _demo_batch(clips, demos[0].frame_shape, generator)
                        seen = trainer.train_disc(expert_samples=batch)
                if tracker:
                    step = (done + 1) * rollout
                    tracker.log("gail", step, loss=seen["disc_loss"], accuracy=seen["disc_acc"])
                bar.update()
    agent.policy.cpu()
    return agent


def _fixed_horizon(agent: Agent, horizon: int) -> gym.Env[Any, Any]:
    from seals.util import AutoResetWrapper

    game = agent.origin.settings(None, None).make()
    endless = AutoResetWrapper(game, discard_terminal_observation=False)
    return agent.wrap(gym.wrappers.TimeLimit(endless, horizon))


def _demo_batch(
    clips: Clips, frame_shape: tuple[int, ...], generator: np.random.Generator
) -> dict[str, np.ndarray]:
    """Return transitions as the wrapper shows them. The discriminator reads no next observation."""
    steps = generator.integers(len(clips), size=DEMO_BATCH)
    planes = clips.planes(steps)
    frames = in_layout(planes.reshape(-1, *planes.shape[2:]).transpose(0, 2, 3, 1), frame_shape)
    parts = frames.reshape(len(steps), -1), clips.states[clips.rows(steps)[:, -1]]
    seen = np.concatenate(parts, 1, dtype=np.float32)
    dones = np.zeros(len(steps), bool)
    return {"obs": seen, "acts": clips.actions[steps], "next_obs": seen, "dones": dones}
