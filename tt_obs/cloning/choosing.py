"""Cloning by the name of a recipe, for the command line and studies."""

from collections.abc import Callable
from functools import partial
from typing import Any

from tt_obs.checks import checked_choice
from tt_obs.cloning.agent import Agent
from tt_obs.cloning.end_to_end import BATCH_SIZE, clone_end_to_end
from tt_obs.cloning.recipes import RECIPES, checked_recipe, clone
from tt_obs.demos.store import Demos
from tt_obs.fitting import scheduled
from tt_obs.representation import STANDARD

END_TO_END = {"bc": STANDARD, "bc-no-aug": ()}


def trainer_for(recipe: str, demos: Demos, **options: Any) -> Callable[..., Agent]:
    """Return a function of an encoder, or None, that trains an agent. Options of None are unset."""
    options = {name: value for name, value in options.items() if value is not None}
    if checked_choice("a recipe", recipe, (*RECIPES, *END_TO_END)) in END_TO_END:
        options = scheduled(options, sum(map(len, demos)), BATCH_SIZE)
        return partial(clone_end_to_end, demos, augmentation=END_TO_END[recipe], **options)
    for name in options.keys() & {"batches", "trunk", "joint"}:
        raise ValueError(f"Expected the recipe bc or bc-no-aug for {name}, got {recipe}.")
    return partial(clone, demos, recipe=checked_recipe(recipe), **options)
