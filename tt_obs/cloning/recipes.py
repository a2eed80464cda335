"""Ways to train a predictor on demonstrations."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from tt_obs.checks import checked_count, require
from tt_obs.cloning.agent import Agent, Origin
from tt_obs.cloning.bridge import train_with_bc
from tt_obs.cloning.sweep import Outcome, initial_weights, train_sweep
from tt_obs.cloning.weights import PAPER_HIDDEN
from tt_obs.demos.latents import Latents
from tt_obs.demos.store import Demos, as_demos, hold_out
from tt_obs.devices import checked_device
from tt_obs.encoders.base import Encoder
from tt_obs.encoders.loading import as_encoder
from tt_obs.files import PathLike
from tt_obs.optimization import PAPER_EPOCHS, PAPER_SETTINGS, Setting
from tt_obs.tracking import Tracker, phase


@dataclass(frozen=True)
class Recipe:
    """How to train. With several settings, held-out episodes choose among them."""

    name: str
    settings: Sequence[Setting]
    epochs: int
    hidden: Sequence[int] = PAPER_HIDDEN
    batch_size: int = 256
    trainer: Callable[..., list[Outcome]] = train_sweep


RECIPES = {
    recipe.name: recipe
    for recipe in (
        Recipe("default", [Setting(1e-2, 0.3)], epochs=20),
        Recipe("paper", PAPER_SETTINGS, PAPER_EPOCHS, batch_size=128),
        Recipe("imitation", [Setting(1e-2, 0.3)], epochs=20, trainer=train_with_bc),
    )
}


def checked_recipe(name: str) -> Recipe:
    """Return the recipe called `name`, if it can run here."""
    if name not in RECIPES:
        raise ValueError(f"Expected a recipe among {', '.join(RECIPES)}, got {name!r}.")
    if name == "imitation":
        require("imitation", "imitation")
    return RECIPES[name]


def clone(
    demos: Demos | PathLike,
    encoder: Encoder | PathLike,
    recipe: str | Recipe = "default",
    *,
    seed: int = 0,
    epochs: int | None = None,
    stack_size: int = 4,
    validation: Demos | None = None,
    device: str | None = None,
    tracker: Tracker | None = None,
) -> Agent:
    """Train an agent to choose the actions in `demos`.

    Args:
        demos: Demonstrations, or their folder.
        encoder: An encoder, or its file.
        recipe: "default"; "paper" for its nine AdamW settings, chosen by held-out cross-entropy;
            or "imitation" to train with `imitation.algorithms.bc.BC`. Or a `Recipe`.
        seed: Decides the initial weights and the order of batches.
        epochs: Passes over the data, instead of the recipe's number.
        stack_size: Frames in an observation.
        validation: Held-out episodes. Without them, "paper" holds out the last tenth of `demos`.
        device: A torch device to train on.
        tracker: Receives loss curves, and the seconds spent encoding and training.
    """
    method = recipe if isinstance(recipe, Recipe) else checked_recipe(recipe)
    place, recipe = checked_device(device), method.name
    epochs = checked_count("epochs", method.epochs if epochs is None else epochs)
    seed = checked_count("seed", seed, least=0)
    demos, encoder = as_demos(demos), as_encoder(encoder)
    origin = Origin.of(demos)
    if validation is None and len(method.settings) > 1:
        demos, validation = hold_out(demos, f'recipe "{recipe}"')
    if sum(map(len, demos)) < 2:
        raise ValueError("Expected at least 2 steps to train on, got 1. Record longer episodes.")
    with phase(tracker, "encode"):
        training = Latents(demos, encoder, stack_size)
        held_out = Latents(validation, encoder, stack_size) if validation else None
    inputs = stack_size * encoder.latent_size
    with phase(tracker, "train"):
        outcomes = method.trainer(
            initial_weights(inputs, method.hidden, demos.info.action_count, seed),
            method.settings,
            training,
            held_out,
            epochs=epochs,
            batch_size=min(method.batch_size, len(training)),
            seed=seed,
            device=place,
            tracker=tracker,
        )
    best = min(outcomes, key=_rank)
    summary: dict[str, Any] = {"recipe": recipe, "epochs": epochs, "seed": seed}
    summary |= asdict(best.setting) | {"validation_loss": best.validation_loss}
    return Agent(encoder, best.weights, origin, summary)


def _rank(outcome: Outcome) -> float:
    loss = outcome.validation_loss
    return math.inf if loss is None or math.isnan(loss) else loss
