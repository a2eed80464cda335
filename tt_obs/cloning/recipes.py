"""Ways to train an agent on demonstrations."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from gymnasium import spaces

from tt_obs.actions import output_count
from tt_obs.checkpoints import Checkpoint
from tt_obs.checks import checked_choice, checked_count, require
from tt_obs.cloning.agent import Agent
from tt_obs.cloning.bridge import train_with_bc
from tt_obs.cloning.design import PREDICTOR, Design
from tt_obs.cloning.origin import Origin
from tt_obs.cloning.policy import LatentPolicy, policy_on_views, viewer_for
from tt_obs.cloning.sweep import initial_weights, train_sweep
from tt_obs.cloning.trainers import Outcome, Trainer, train_directly, train_each
from tt_obs.cloning.weights import PAPER_HIDDEN, Weights, for_raw_state, hidden_sizes
from tt_obs.demos.latents import Latents
from tt_obs.demos.store import Demos, as_demos, checked_steps, hold_out
from tt_obs.devices import checked_device
from tt_obs.encoders.base import Encoder
from tt_obs.encoders.loading import as_encoder
from tt_obs.files import PathLike, digest
from tt_obs.fitting import fit_encoder
from tt_obs.optimization import PAPER_EPOCHS, PAPER_SETTINGS, Setting
from tt_obs.tracking import Tracker, phase
from tt_obs.training import Run, seeded

_Data = tuple[Demos, Demos | None]  # episodes to train on, and held-out ones
MOST_EPOCHS = 40  # that an effort comes to
LEAST_KNOWN = 1e-3  # smaller errors are rounding
KNOWN_FRAMES = 200  # of the training frames, whose error says what the encoder knows


@dataclass(frozen=True)
class Recipe:
    """How to train.

    Attributes:
        name: What agents record.
        settings: With several, held-out episodes choose among them.
        epochs: Passes over the data; 0 leaves them to `effort`.
        hidden: The widths of the predictor's layers.
        batch_size: Steps in a batch.
        trainer: What trains one setting. By default, predictors train side by side.
        network: See `Design`.
        restless: See `Design`.
        effort: Training takes this many examples times the root of the number of steps.
        encoder: The kind of encoder that it fits when it is given none.
        warmup: The share of training over which the learning rate first rises.
        augments: Whether a network on views trains on views that are partly hidden, or shifted.
    """

    name: str
    settings: Sequence[Setting]
    epochs: int = 0
    hidden: Sequence[int] = PAPER_HIDDEN
    batch_size: int = 256
    trainer: Trainer | None = None
    network: str = PREDICTOR
    restless: bool = False
    effort: float = 1000
    encoder: str = "tt"
    warmup: float = 0
    augments: bool = True

    def epochs_for(self, steps: int) -> int:
        """Return how many passes to make over `steps` steps."""
        return self.epochs or min(max(1, round(self.effort / math.sqrt(steps))), MOST_EPOCHS)


_PREDICTOR = Recipe(PREDICTOR, [Setting(1e-2, 0.3)], epochs=20, restless=True)
_DEFAULT = Recipe(
    "default",
    [Setting(3e-3, 0.1)],
    batch_size=64,
    network="screen",
    restless=True,
    encoder="regions",
)
RECIPES = {
    recipe.name: recipe
    for recipe in (
        _DEFAULT,
        Recipe("paper", PAPER_SETTINGS, PAPER_EPOCHS, batch_size=128),
        replace(_PREDICTOR, name="imitation", trainer=train_with_bc),
        _PREDICTOR,
        replace(
            _DEFAULT,
            name="cnn",
            settings=[Setting(1.5e-3, 0.1)],
            network="nature",
            effort=3000,
            encoder="pixels",
            warmup=0.05,
        ),
    )
}


def checked_recipe(recipe: str | Recipe) -> Recipe:
    """Return a recipe, given it or its name, if it can run here."""
    if not isinstance(recipe, Recipe):
        recipe = RECIPES[checked_choice("a recipe", recipe, RECIPES)]
    if recipe.trainer is train_with_bc:
        require("imitation", "imitation")
    return recipe


def clone(
    demos: Demos | PathLike,
    encoder: Encoder | PathLike | None = None,
    recipe: str | Recipe = "default",
    *,
    seed: int = 0,
    epochs: int | None = None,
    stack_size: int = 4,
    validation: Demos | None = None,
    start: Agent | None = None,
    device: str | None = None,
    tracker: Tracker | None = None,
    checkpoints: PathLike | None = None,
) -> Agent:
    """Train an agent to choose the actions in `demos`.

    Args:
        demos: Demonstrations, or their folder.
        encoder: An encoder, or its file. Without one, the recipe fits its own.
        recipe: "default", a small convolutional network on a view of each latent; "paper", its
            predictor under nine AdamW settings; "predictor", that under one; "imitation", the same
            through `imitation.algorithms.bc.BC`; "cnn", NatureCNN on pixels. Or a `Recipe`.
        seed: Decides the initial weights and the order of batches.
        epochs: Passes over the data, instead of the recipe's number.
        stack_size: Frames in an observation.
        validation: Held-out episodes. Without them, "paper" holds out the last tenth of `demos`.
        start: An agent to train further, on its own encoder. It is unchanged.
        device: A torch device to train on.
        tracker: Receives loss curves, and the seconds spent fitting, encoding and training.
        checkpoints: A folder to keep progress in. The same call goes on from there.
    """
    recipe, place, demos = checked_recipe(recipe), checked_device(device), as_demos(demos)
    seed, origin = checked_count("seed", seed, least=0), Origin.of(demos)
    if epochs is not None:
        checked_count("epochs", epochs)
    if validation is None and len(recipe.settings) > 1:
        demos, validation = hold_out(demos, f'recipe "{recipe.name}"')
    steps = checked_steps(demos)
    if encoder is None and start:
        encoder = start.encoder
    if encoder is None:
        with phase(tracker, "fit"):
            encoder = fit_encoder(recipe.encoder, demos, tracker=tracker)
    encoder = as_encoder(encoder)
    if encoder.stack_size > 1:
        raise ValueError(
            f"Expected an encoder of single frames, got one of stacks of {encoder.stack_size}. "
            "Fine-tune it with clone_end_to_end (the recipe bc), or learn one with stack_size=1."
        )
    recipe = _suited(recipe, encoder)
    design = Design(recipe.network, stack_size, recipe.restless)
    if start and (start.encoder, start.design) != (encoder, design):
        raise ValueError(
            f"Expected an agent to start from with this encoder and {design}, got {start.design}. "
            "Use its recipe, and `agent.widened(encoder)` for an encoder that was fitted further."
        )
    weights = start.weights if start else None
    epochs, batch_size = epochs or recipe.epochs_for(steps), min(recipe.batch_size, steps)
    job = (demos.checksums, encoder.fingerprint, design, recipe.settings, recipe.hidden)
    checkpoint = Checkpoint(
        checkpoints, job=(*job, epochs, batch_size, seed, digest({}, weights or {}))
    )
    if recipe.warmup or not recipe.augments:  # stored checkpoints' names leave the defaults out
        checkpoint = checkpoint.part(warmup=recipe.warmup, augments=recipe.augments)
    run = Run(epochs, batch_size, seed, place, tracker, checkpoint, warmup=recipe.warmup)
    train = _train_predictor if recipe.network == PREDICTOR else _train_on_views
    best = min(train(recipe, encoder, stack_size, (demos, validation), weights, run), key=_rank)
    summary: dict[str, Any] = {"recipe": recipe.name, "epochs": epochs, "seed": seed}
    summary |= asdict(best.setting) | {"validation_loss": best.validation_loss}
    with phase(tracker, "encode"):
        summary["known_error"] = known_error(encoder, demos)
    return Agent(encoder, best.weights, design, origin, summary)


def known_error(encoder: Encoder, demos: Demos) -> float | None:
    """Return the error that 19 in 20 frames stay under; None for encoders that cannot drift."""
    if not encoder.decodes or encoder.kind == "pixels":
        return None
    stream, stride, errors = encoder.stream(), 1 + demos.frame_count // KNOWN_FRAMES, []
    for episode in demos[:: 1 + len(demos) // KNOWN_FRAMES]:
        times = np.arange(min(stride, len(episode)) // 2, len(episode) + 1, stride)
        errors += [encoder.frame_error(f, stream.encode(f)) for f in episode.frames_at(times)]
    return max(float(np.quantile(errors, 0.95)), LEAST_KNOWN)


def _suited(recipe: Recipe, encoder: Encoder) -> Recipe:
    """Return the recipe to use. Views need a linear encoder, so the default has a stand-in."""
    if recipe.network == PREDICTOR or encoder.linear:
        return recipe
    if recipe is _DEFAULT:
        return _PREDICTOR
    raise ValueError(
        f'Expected a tensor train or pixels for the recipe "{recipe.name}", got an encoder of the '
        f"kind {encoder.kind}. Leave the encoder out."
    )


def _train_predictor(
    recipe: Recipe, encoder: Encoder, stack_size: int, data: _Data, start: Weights | None, run: Run
) -> list[Outcome]:
    with phase(run.tracker, "encode"):
        training = Latents(data[0], encoder, stack_size)
        validation = Latents(data[1], encoder, stack_size) if data[1] else None
    center, scale = training.state_standardization()
    for latents in filter(None, (training, validation)):
        latents.states = (latents.states - center) / scale
    inputs, actions = training.observation_size, training.action_space
    if start is None:
        start = initial_weights(inputs, recipe.hidden, output_count(actions), run.seed)
    else:  # the reverse of the change at the end, and without the heads that only SB3 trains
        start = for_raw_state(start, -center / scale, 1 / scale)
        start = {n: a for n, a in start.items() if not n.startswith(("value.", "log_std"))}
    with phase(run.tracker, "train"):
        if recipe.trainer is None:
            outcomes = train_sweep(start, recipe.settings, training, validation, run)
        else:
            space = spaces.Box(-np.inf, np.inf, (inputs,))
            policy = LatentPolicy(space, actions, hidden=hidden_sizes(start))
            policy.load_weights(start)
            outcomes = train_each(
                policy, recipe.trainer, recipe.settings, training, validation, run
            )
    return [replace(each, weights=for_raw_state(each.weights, center, scale)) for each in outcomes]


def _train_on_views(
    recipe: Recipe, encoder: Encoder, stack_size: int, data: _Data, start: Weights | None, run: Run
) -> list[Outcome]:
    with phase(run.tracker, "encode"):
        viewer = viewer_for(recipe.network, encoder)
        training = viewer.windows(data[0], stack_size)
        validation = viewer.windows(data[1], stack_size) if data[1] else None
    with phase(run.tracker, "train"), seeded(run.seed):
        sizes = stack_size, training.states.shape[1]
        policy = policy_on_views(recipe.network, training.action_space, *sizes)
        network = policy.features_extractor.network
        network.augments = recipe.augments
        if start is None:
            network.calibrate(training)
        policy.load_weights(start or {})
        trainer = recipe.trainer or train_directly
        return train_each(policy, trainer, recipe.settings, training, validation, run)


def _rank(outcome: Outcome) -> float:
    loss = outcome.validation_loss
    return math.inf if loss is None or math.isnan(loss) else loss
