"""A study as stages. A stage's folder is named by a hash of all that decides its result."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from tt_obs import files
from tt_obs.cloning.recipes import checked_recipe
from tt_obs.demos.traces import read_trace
from tt_obs.envs.settings import EnvSettings
from tt_obs.fitting import AUTOENCODERS, REPRESENTATIONS
from tt_obs.representation.algorithms import checked_algorithm
from tt_obs.study.config import OWN, Config, check_pool

ROLLOUT_SEED = 500_000  # apart from the seeds of demonstrations and of scored games


@dataclass(frozen=True)
class Stage:
    """One step of work.

    Attributes:
        kind: "demos", "rollouts", "encoder", "agent" or "cell".
        label: A name for people.
        inputs: Its settings, as JSON values.
        needs: The stages whose folders it reads, by role.
    """

    kind: str
    label: str
    inputs: dict[str, Any]
    needs: dict[str, "Stage"] = field(default_factory=dict)

    @cached_property
    def name(self) -> str:
        """Its folder, relative to the study's."""
        inputs = {key: value for key, value in self.inputs.items() if key not in ("path", "place")}
        needs = {role: stage.name for role, stage in self.needs.items()}
        return (
            f"{self.kind.removesuffix('s')}s/{self.label}-{files.digest(inputs | needs, {})[:10]}"
        )

    def with_ancestors(self) -> dict[str, "Stage"]:
        """Return this stage and all that it needs, by name, in an order that they can run in."""
        found: dict[str, Stage] = {}
        for need in self.needs.values():
            found |= need.with_ancestors()
        return found | {self.name: self}


def plan(config: Config) -> list[Stage]:
    """Return the study's cells. An encoder that takes no epsilon has one cell for all of them."""
    found = []
    for game in config.games:
        demos = _demos(config, game)
        grid = config.seeds, config.epsilons, config.encoders, config.predictor.recipe
        for episodes, seed, epsilon, kind, recipe in product(config.episodes, *grid):
            kind = checked_recipe(recipe).encoder if kind == OWN else kind
            own = epsilon if kind in ("tt", *AUTOENCODERS) else None
            found.append(_cell(config, demos, episodes, own, seed, kind, recipe))
        columns = *config.eirli.algorithms, "augmented", "plain"
        for place in product(config.episodes, config.seeds, config.eirli.methods, columns):
            found.append(_eirli_cell(config, demos, *place))
    return list({str(cell.inputs["place"]): cell for cell in found}.values())


def split_episodes(config: Config, episodes: int, seed: int) -> dict[str, list[int]]:
    """Return the paper's four sets. All seeds share the test set; larger training sets nest."""
    split, shuffled = config.split, config.pool - config.split.test
    order = np.random.default_rng(seed).permutation(shuffled).tolist()
    held = split.encoder_validation + split.predictor_validation
    return {
        "encoder_validation": order[: split.encoder_validation],
        "predictor_validation": order[split.encoder_validation : held],
        "train": order[held : held + episodes],
        "test": list(range(shuffled, config.pool)),
    }


def _demos(config: Config, game: str) -> Stage:
    source, settings = config.demos, EnvSettings.of(game, config.demos.env_kwargs)
    label = settings.game or settings.env_id.replace("/", "-")
    inputs: dict[str, Any] = {"episodes": config.pool, "baselines": config.games_played}
    if source.traces and not Path(source.traces).is_dir():
        raise FileNotFoundError(f"Expected a folder of traces at {source.traces}, got none.")
    if source.traces and (path := Path(source.traces) / f"{label}.json").is_file():
        check_pool(config, len(read_trace(path).games), str(path))
        inputs |= {
            "trace": files.content_digest(path),
            "path": str(path),
            "max_steps": source.max_steps,
        }
        return Stage("demos", label, inputs)
    inputs |= {name: getattr(source, name) for name in ("one_life", "noise", "max_steps", "expert")}
    if (path := Path(source.expert)).is_absolute() and path.is_file():
        inputs |= {"expert": files.content_digest(path), "path": str(path)}
    return Stage("demos", label, inputs | {"env": game, "env_kwargs": dict(settings.kwargs)})


def _cell(
    config: Config,
    demos: Stage,
    episodes: int,
    epsilon: float | None,
    seed: int,
    kind: str,
    recipe: str,
) -> Stage:
    sets = split_episodes(config, episodes, seed)

    def label(kind: str) -> str:
        return f"{demos.label}-{kind}-{f'e{epsilon:g}-' if epsilon else ''}n{episodes}-s{seed}"

    common = _training(config, episodes, seed)
    first = "tt" if kind in AUTOENCODERS else kind
    inputs = common | {"kind": first, "epsilon": epsilon}
    encoder = Stage("encoder", label(first), inputs, {"demos": demos})
    if kind in REPRESENTATIONS:
        encoder = _representation(config, demos, episodes, seed, kind, stack_size=1)
    if kind in AUTOENCODERS:  # its latent size is the tensor train's
        own = {"kind": kind, "seed": seed, "validation": sets["encoder_validation"]}
        inputs = common | own | asdict(config.autoencoder)
        encoder = Stage("encoder", label(kind), inputs, {"demos": demos, "match": encoder})
    inputs = common | {"seed": seed, "validation": sets["predictor_validation"]}
    needs = {"demos": demos, "encoder": encoder}
    agent = Stage(
        "agent", label(kind), inputs | {"recipe": recipe, "epochs": config.predictor.epochs}, needs
    )
    return _scoring(config, agent, encoder=kind, recipe=recipe, epsilon=epsilon)


def _eirli_cell(
    config: Config, demos: Stage, episodes: int, seed: int, method: str, column: str
) -> Stage:
    """Return a cell of one of EIRLI's tables. Baselines that train alike are one stage."""
    eirli, baseline = config.eirli, column in ("augmented", "plain")
    options: dict[str, Any] = {"trunk": eirli.trunk, "stack_size": eirli.stack_size}
    if method == "gail":
        recipe, options = "gail", options | asdict(eirli.gail) | {"augment": column != "plain"}
    else:
        recipe = "bc-no-aug" if column == "plain" else "bc"
        options |= getattr(eirli, method).options()
    needs = {"demos": demos}
    if not baseline:
        checked_algorithm(column)
        if method == "joint":
            options |= {"joint": column}
            options["joint_batch_size"] = eirli.representation.options()["batch_size"]
            needs |= _rollouts(config, demos)
        else:
            kind = "eirli-vae" if column == "vae" else column
            needs["encoder"] = _representation(
                config, demos, episodes, seed, kind, eirli.stack_size
            )
    inputs = _training(config, episodes, seed)
    inputs |= {"seed": seed, "recipe": recipe, "options": options}
    label = f"{demos.label}-{recipe if baseline else method}-{column}-n{episodes}-s{seed}"
    agent = Stage("agent", label, inputs, needs)
    return _scoring(config, agent, encoder=column, recipe=method, epsilon=None)


def _representation(
    config: Config, demos: Stage, episodes: int, seed: int, kind: str, stack_size: int
) -> Stage:
    options = {"trunk": config.eirli.trunk, "stack_size": stack_size, "seed": seed}
    inputs = _training(config, episodes, seed)
    inputs |= {"kind": kind, "options": options | config.eirli.representation.options()}
    label = f"{demos.label}-{kind}-n{episodes}-s{seed}"
    return Stage("encoder", label, inputs, {"demos": demos} | _rollouts(config, demos))


def _training(config: Config, episodes: int, seed: int) -> dict[str, Any]:
    return {"train": split_episodes(config, episodes, seed)["train"], "device": config.device}


def _rollouts(config: Config, demos: Stage) -> dict[str, Stage]:
    """Return the stage of random play in the demonstrations' game, if the study asks for any."""
    if not config.eirli.random_episodes:
        return {}
    inputs = {"episodes": config.eirli.random_episodes, "max_steps": config.demos.max_steps}
    inputs["seed"] = ROLLOUT_SEED
    return {"rollouts": Stage("rollouts", demos.label, inputs, {"demos": demos})}


def _scoring(config: Config, agent: Stage, **place: Any) -> Stage:
    episodes, seed = len(agent.inputs["train"]), agent.inputs["seed"]
    place = {"game": agent.needs["demos"].label, **place, "episodes": episodes, "seed": seed}
    test = split_episodes(config, episodes, seed)["test"]
    inputs = {"place": place, "test": test, "games": config.games_played}
    return Stage("cell", agent.label, inputs, agent.needs | {"agent": agent})
