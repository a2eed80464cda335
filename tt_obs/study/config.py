"""A study's config file."""

import difflib
import math
import tomllib
from dataclasses import asdict, dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from tt_obs.checks import checked_choice
from tt_obs.files import PathLike
from tt_obs.fitting import AUTOENCODERS, KINDS
from tt_obs.optimization import PAPER_DECAYS, PAPER_EPOCHS, PAPER_RATES, Schedule
from tt_obs.reports.tables import METHODS

T = TypeVar("T")
MOST_CELLS = 10_000
OWN = "own"  # as an encoder: the one that each recipe fits for itself


@dataclass(frozen=True)
class DemoConfig:
    """Where episodes come from: `traces/<game>.json` where that exists, and otherwise `expert`."""

    expert: str = "scripted"
    traces: str = ""
    episodes: int = 0  # the pool that seeds draw from; by default just enough for the split
    one_life: bool = False
    noise: float = 0.0
    max_steps: int = 0
    env_kwargs: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class SplitConfig:
    """Episodes held out from training, as in the paper's Table 1."""

    encoder_validation: int = 1
    predictor_validation: int = 1
    test: int = 50

    @property
    def total(self) -> int:
        """All held-out episodes."""
        return self.encoder_validation + self.predictor_validation + self.test


@dataclass(frozen=True)
class AutoencoderConfig:
    """How the AE and the VAE are trained."""

    epochs: int = PAPER_EPOCHS
    learning_rates: tuple[float, ...] = PAPER_RATES
    weight_decays: tuple[float, ...] = PAPER_DECAYS
    batch_size: int = 32


@dataclass(frozen=True)
class PredictorConfig:
    """How the predictor is trained."""

    recipe: tuple[str, ...] = ("paper",)
    epochs: int = 0  # each recipe's own


@dataclass(frozen=True)
class ScheduleConfig:
    """A `Schedule`; a batch size of 0 is the method's own. The defaults are EIRLI's."""

    batches: int = 5000
    batch_size: int = 0
    learning_rate: float = 1e-4
    decays: bool = False

    def options(self) -> dict[str, Any]:
        """Return the fields of the `Schedule`, once checked."""
        size = self.batch_size or None
        return asdict(Schedule(self.batches, size, self.learning_rate, self.decays))


@dataclass(frozen=True)
class CloningConfig(ScheduleConfig):
    """The schedule of cloning end to end."""

    batches: int = 500_000


@dataclass(frozen=True)
class GailConfig:
    """Arguments of `gail`."""

    settings: str = "dmc"
    steps: int = 500_000
    envs: int = 32


@dataclass(frozen=True)
class EirliConfig:
    """EIRLI's comparisons: for each of `methods`, its two baselines and each of `algorithms`."""

    methods: tuple[str, ...] = ()
    algorithms: tuple[str, ...] = ("dynamics", "inverse-dynamics", "simclr", "temporal-cpc", "vae")
    trunk: str = "residual"
    stack_size: int = 4
    random_episodes: int = 0  # that the algorithms learn from, beside the demonstrations
    representation: ScheduleConfig = field(default_factory=ScheduleConfig)
    pretrain: CloningConfig = field(default_factory=CloningConfig)
    joint: CloningConfig = field(default_factory=CloningConfig)
    gail: GailConfig = field(default_factory=GailConfig)


@dataclass(frozen=True)
class Config:
    """A study. Its cells are every combination of the first five lists and the recipes."""

    games: tuple[str, ...] = ()
    encoders: tuple[str, ...] = ("tt",)
    epsilons: tuple[float, ...] = (0.01,)
    episodes: tuple[int, ...] = (5,)
    seeds: tuple[int, ...] = (0,)
    games_played: int = 10
    device: str = "cpu"
    demos: DemoConfig = field(default_factory=DemoConfig)
    split: SplitConfig = field(default_factory=SplitConfig)
    autoencoder: AutoencoderConfig = field(default_factory=AutoencoderConfig)
    predictor: PredictorConfig = field(default_factory=PredictorConfig)
    eirli: EirliConfig = field(default_factory=EirliConfig)

    @property
    def pool(self) -> int:
        """The episodes to record or import for each game."""
        return self.demos.episodes or max(self.episodes) + self.split.total


def read_config(path: PathLike) -> Config:
    """Read a TOML file, with paths taken from its folder, and check its keys and values."""
    path = Path(path).resolve()
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"Expected TOML in UTF-8 in {path}, got: {error}") from error
    config = _parse(Config, table, "")
    demos, named = config.demos, ("scripted", "zoo", "random")
    traces = demos.traces and str(path.parent / demos.traces)
    expert = demos.expert if demos.expert in named else str(path.parent / demos.expert)
    config = replace(config, demos=replace(demos, traces=traces, expert=expert))
    _check(config)
    return config


def _parse(kind: type[T], table: dict[str, Any], prefix: str) -> T:
    types = {entry.name: entry.type for entry in fields(kind)}  # type: ignore[arg-type]
    for key in table.keys() - types.keys():
        close = difflib.get_close_matches(key.lower(), types, n=1)
        hint = f"Did you mean {prefix}{close[0]}?" if close else f"Keys here: {', '.join(types)}."
        raise ValueError(f"Expected a known key in the config, got {prefix}{key}. {hint}")
    return kind(**{key: _value(types[key], value, prefix + key) for key, value in table.items()})


def _value(kind: Any, value: Any, name: str) -> Any:
    if get_origin(kind) is tuple:
        values = value if isinstance(value, list) else [value]
        if not values:
            raise ValueError(f"Expected at least one value for {name} in the config, got none.")
        return tuple(dict.fromkeys(_value(get_args(kind)[0], each, name) for each in values))
    plain: Any = dict if is_dataclass(kind) else get_origin(kind) or kind
    value = float(value) if plain is float and type(value) is int else value
    if type(value) is not plain or (isinstance(value, int | float) and not value >= 0):
        wanted: dict[Any, str] = {
            dict: "a table",
            str: "text",
            bool: "true or false",
            int: "a whole number",
        }
        raise ValueError(
            f"Expected {wanted.get(plain, 'a number')} for {name} in the config, "
            f"got {value!r}. No number may be negative."
        )
    return _parse(kind, value, f"{name}.") if is_dataclass(kind) else value  # type: ignore[arg-type]


def _check(config: Config) -> None:
    if not config.games:
        raise ValueError('Expected games in the config, got none. Add a line: games = ["Pong"]')
    for kind in config.encoders:
        checked_choice("encoders", kind, (*KINDS, OWN))
    for method in config.eirli.methods:
        checked_choice("eirli.methods", method, METHODS)
    learned = bool(set(config.encoders) & set(AUTOENCODERS))
    for name, value, least in (
        ("episodes", min(config.episodes), 1),
        ("games_played", config.games_played, 1),
        ("split.test", config.split.test, 1),
        ("split.predictor_validation", config.split.predictor_validation, 1),
        ("split.encoder_validation", config.split.encoder_validation, int(learned)),
        ("autoencoder.epochs", config.autoencoder.epochs, 1),
        ("autoencoder.batch_size", config.autoencoder.batch_size, 2),
        ("eirli.stack_size", config.eirli.stack_size, 1),
        ("eirli.gail.steps", config.eirli.gail.steps, 1),
        ("eirli.gail.envs", config.eirli.gail.envs, 1),
    ):
        if value < least:
            raise ValueError(f"Expected {name} of at least {least} in the config, got {value}.")
    check_pool(config, config.pool, "demos.episodes")
    methods = len(config.encoders) * len(config.epsilons) * len(config.predictor.recipe)
    methods += len(config.eirli.methods) * (len(config.eirli.algorithms) + 2)
    axes = config.games, config.episodes, config.seeds
    if (cells := methods * math.prod(map(len, axes))) > MOST_CELLS:
        raise ValueError(f"Expected at most {MOST_CELLS:,} cells, got {cells:,}. Split the study.")


def check_pool(config: Config, available: int, source: str) -> None:
    """Raise ValueError unless `available` episodes are enough for the study."""
    training = max(config.episodes)
    if available < max(config.pool, training + config.split.total):
        raise ValueError(
            f"Expected at least {max(config.pool, training + config.split.total)} episodes "
            f"({training} to train on and {config.split.total} held out), got {available} from "
            f"{source}. Lower episodes, demos.episodes or [split], or provide more."
        )
