"""The `tt-obs` command. Each command imports its own needs, so that `--help` answers at once."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import tt_obs

if TYPE_CHECKING:
    from tt_obs.tracking import Tracker

app = typer.Typer(
    help="Teach agents from game video, through tensor-train latents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Game = Annotated[str, Argument(help="An Atari game such as Pong, or an environment id.")]
DemoFolder = Annotated[Path, Argument(metavar="DEMOS", help="A folder of demonstrations.")]
NewFolder = Annotated[Path, Option(help="A new folder, or one that this command began.")]
Expert = Annotated[str, Option(help="scripted, zoo, random or an SB3 checkpoint's path.")]
Episodes = Annotated[int, Option(help="Episodes to record.")]
Noise = Annotated[float, Option(help="The chance of a random action; the expert's is stored.")]
MaxSteps = Annotated[int | None, Option(help="Cut games at this many steps.")]
Epsilon = Annotated[float | None, Option(help="The relative error allowed for each batch.")]
LatentSize = Annotated[int | None, Option(help="A latent size, instead of an epsilon.")]
Recipe = Annotated[str, Option(help="default, paper, predictor, imitation or cnn.")]
Epochs = Annotated[int | None, Option(help="Passes over the data.")]
Batches = Annotated[int | None, Option(help="For EIRLI's methods: batches, instead of epochs.")]
Trunk = Annotated[str | None, Option(help="For EIRLI's methods: residual, or small for a CPU.")]
EncoderFile = Annotated[Path, Argument(help="A fitted encoder's file.")]
NewPage = Annotated[Path | None, Option(help="A new HTML file; by default beside ENCODER.")]
Games = Annotated[int, Option(help="Games to score.")]
Seed = Annotated[int, Option(help="The first seed.")]
Device = Annotated[str | None, Option(help="A torch device, such as cuda.")]
Wandb = Annotated[bool, Option("--wandb", help="Also log to Weights & Biases.")]


@app.command()
def run(
    game: Game,
    out: NewFolder,
    expert: Expert = "scripted",
    episodes: Episodes = 4,
    noise: Noise = 0.1,
    max_steps: MaxSteps = None,
    epsilon: Epsilon = None,
    latent_size: LatentSize = None,
    recipe: Recipe = "default",
    epochs: Epochs = None,
    games: Games = 6,
    seed: Seed = 0,
    device: Device = None,
    wandb: Wandb = False,
) -> None:
    """Record, fit, train and play: the main job.

    An epsilon or a latent size asks for one train, in place of the recipe's own encoder.
    """
    print(_scores_text(tt_obs.run(**locals())))
    print(f"Report: {out / 'report.html'}")


@app.command()
def record(
    game: Game,
    out: NewFolder,
    expert: Expert = "scripted",
    episodes: Episodes = 5,
    noise: Noise = 0.0,
    one_life: Annotated[bool, Option("--one-life", help="Stop at the first lost life.")] = False,
    max_steps: MaxSteps = None,
    seed: Seed = 0,
) -> None:
    """Record demonstrations."""
    options: dict[str, Any] = {"one_life": one_life, "max_steps": max_steps, "seed": seed}
    _describe(tt_obs.record(game, expert, episodes=episodes, noise=noise, out=out, **options), out)


@app.command("import")
def import_(
    source: Annotated[Path, Argument(help="A file or a folder.")],
    out: NewFolder,
    env: Annotated[str | None, Option(help="The environment that was played, or none.")] = None,
    episodes: Annotated[int | None, Option(help="Import only the first few.")] = None,
    channels: Annotated[str | None, Option(help="The source's colours: rgb or bgr.")] = None,
    action_set: Annotated[str | None, Option(help="Atari's numbering: minimal or full.")] = None,
    frame_skip: Annotated[int | None, Option(help="Emulator frames to a source frame.")] = None,
    label_delay: Annotated[int, Option(help="Source frames by which actions lag.")] = 0,
) -> None:
    """Read other people's demonstrations.

    SOURCE is an action trace, an .npz, a folder of videos or image folders beside action logs, or
    the files of imitation, Minari, d3rlpy, Atari-HEAD or the Atari Games Dataset.
    """
    options = dict(locals())
    _describe(tt_obs.import_demos(env_id=options.pop("env"), **options), out)


@app.command()
def export(
    demos: DemoFolder, out: Annotated[Path, Option(help="A new folder, named like pong-v0.")]
) -> None:
    """Write demonstrations as a Minari data set, without loss."""
    tt_obs.export_minari(demos, out)
    print(f"Exported: {out}")


@app.command()
def fit(
    demos: DemoFolder,
    out: Annotated[Path, Option(help="A new file.")],
    encoder: Annotated[
        str,
        Option(
            help="The kind: tt, regions, ae, vae or pixels; or EIRLI's dynamics, inverse-dynamics, "
            "simclr, temporal-cpc, eirli-vae, moco, byol, ceb, temporal-vae or action-cpc."
        ),
    ] = "tt",
    episodes: Annotated[int | None, Option(help="Use only the first few.")] = None,
    epsilon: Epsilon = None,
    latent_size: LatentSize = None,
    batch_size: Annotated[int | None, Option(help="Frames in a batch.")] = None,
    tiles: Annotated[tuple[int, int] | None, Option(help="Rows and columns of regions.")] = None,
    start: Annotated[Path | None, Option(help="A tensor train to fit further.")] = None,
    epochs: Epochs = None,
    batches: Batches = None,
    trunk: Trunk = None,
    stack_size: Annotated[int | None, Option(help="Frames to read at once, to fine-tune.")] = None,
    seed: Annotated[int | None, Option(help="Seeds an encoder that is trained.")] = None,
    device: Device = None,
    wandb: Wandb = False,
) -> None:
    """Fit an encoder; by default a tensor train with epsilon 0.01.

    An ae or a vae holds out the last tenth of the episodes to choose among its nine settings.
    Without a latent size, it takes that of a tensor train fitted to the same frames.
    """
    config = dict(locals())
    from tt_obs.checks import checked_count
    from tt_obs.demos.store import as_demos, hold_out
    from tt_obs.fitting import AUTOENCODERS, REPRESENTATIONS, checked_options, fit_encoder
    from tt_obs.resuming import produce, stamped

    options, frames = checked_options(encoder, config), as_demos(demos)
    if episodes is not None:
        frames = frames[: checked_count("--episodes", episodes, most=len(frames))]
    if start:
        options["start"] = tt_obs.load_encoder(start)

    def work(tracker: "Tracker", checkpoints: Path) -> str:
        training = frames
        if encoder in (*AUTOENCODERS, *REPRESENTATIONS):
            options["checkpoints"] = checkpoints
        if encoder in AUTOENCODERS:
            training, options["validation"] = hold_out(frames, f"the {encoder}")
            target = options.pop("epsilon", None)
            options["latent_size"] = latent_size or tt_obs.fit_tt(training, target).latent_size
        with tracker.phase("fit"):
            fitted = fit_encoder(encoder, training, tracker=tracker, **options)
        fitted.save(out)
        tracker.summary(latent_size=fitted.latent_size, ranks=getattr(fitted, "ranks", None))
        tracker.artifact("encoder", out)
        return (
            f"Fitted {fitted.latent_size:,} latent entries in {tracker.seconds['fit']:.1f} s: {out}"
        )

    job = stamped(config, frames.checksums, start and options["start"].fingerprint)
    print(produce(out, job, work, folder=False))


@app.command()
def inspect(encoder: EncoderFile, demos: DemoFolder, out: NewPage = None) -> None:
    """Show what an encoder keeps and loses, moving pixels apart."""
    from tt_obs.reports.inspection import write_inspection

    page, inspection = _page(out, encoder, "inspection"), tt_obs.inspect(encoder, demos)
    write_inspection(page, inspection, encoder.name)
    print(f"{inspection}\nPictures: {page}")


@app.command()
def analyse(encoder: EncoderFile, demos: DemoFolder, out: NewPage = None) -> None:
    """Draw an encoder's saliency maps, and its latents by t-SNE."""
    from tt_obs.reports.analysis import write_analysis

    page = _page(out, encoder, "analysis")
    write_analysis(page, tt_obs.load_encoder(encoder), tt_obs.load_demos(demos), encoder.name)
    print(f"Pictures: {page}")


@app.command()
def train(
    demos: DemoFolder,
    out: NewFolder,
    encoder: Annotated[Path | None, Option(help="A file; by default the recipe fits one.")] = None,
    recipe: Annotated[
        str, Option(help="default, paper, predictor, imitation, cnn, bc or bc-no-aug.")
    ] = "default",
    epochs: Epochs = None,
    batches: Batches = None,
    trunk: Trunk = None,
    joint: Annotated[str | None, Option(help="An algorithm to train beside bc.")] = None,
    seed: Seed = 0,
    device: Device = None,
    wandb: Wandb = False,
) -> None:
    """Train a policy, and save it with its encoder as an agent.

    The recipes bc and bc-no-aug are EIRLI's, on pixels. They fine-tune one of its encoders.
    """
    config = dict(locals())
    from tt_obs.cloning.choosing import trainer_for
    from tt_obs.demos.store import as_demos
    from tt_obs.resuming import produce, stamped

    episodes, fitted = as_demos(demos), encoder and tt_obs.load_encoder(encoder)
    names = "seed", "epochs", "device", "batches", "trunk", "joint"
    trainer = trainer_for(recipe, episodes, **{name: config[name] for name in names})

    def work(tracker: "Tracker", checkpoints: Path) -> str:
        agent = trainer(fitted, tracker=tracker, checkpoints=checkpoints)
        agent.save(out)
        tracker.summary(**agent.training)
        tracker.artifact("agent", out)
        return f"Trained in {sum(tracker.seconds.values()):.1f} s: {out}"

    job = stamped(config, episodes.checksums, fitted and fitted.fingerprint)
    print(produce(out, job, work, folder=True))


@app.command()
def play(
    agent: Annotated[Path, Argument(help="An agent's folder, or a run's.")],
    games: Games = 10,
    seed: Seed = 1_000_000,
    max_steps: MaxSteps = None,
    video: Annotated[Path | None, Option(help="A new MP4 file for the first game.")] = None,
    env: Annotated[str | None, Option(help="The environment, if the agent names none.")] = None,
    variant: Annotated[str | None, Option(help="Procgen's test, or MAGICAL's TestAll.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    wandb: Wandb = False,
) -> None:
    """Score an agent. The video and log go into its folder unless you name a file."""
    config, player = dict(locals()), tt_obs.load_agent(agent)
    from tt_obs.files import unused

    video = unused(video or _numbered(agent, "play", "mp4"), folder=False)
    player.origin.settings(env, None)  # before a log is begun
    with tt_obs.Tracker(f"{video}.jsonl", config, wandb=wandb) as tracker:
        with tracker.phase("play"):
            options: dict[str, Any] = {"seed": seed, "max_steps": max_steps, "video": video}
            options["env_kwargs"] = variant and {"variant": variant}
            scores = tt_obs.play(player, games, env_id=env, **options)
        tracker.summary(score=asdict(scores))
        tracker.media("play", video)
    print(json.dumps(asdict(scores)) if as_json else f"{_scores_text(scores)}\nVideo: {video}")


@app.command()
def study(
    config: Annotated[Path, Argument(help="The study's TOML file.")],
    out: Annotated[Path, Option(help="A new folder, or a study's, to go on with.")],
    workers: Annotated[int, Option(help="Local stages to run at once.")] = 1,
    scheduler: Annotated[str | None, Option(help="A Dask scheduler's address.")] = None,
    wandb: Wandb = False,
) -> None:
    """Run a grid of experiments, reusing every finished stage."""
    cells = tt_obs.run_study(**locals())
    errors = [cell["error"] for cell in cells if "error" in cell]
    print(f"{len(cells) - len(errors)} of {len(cells)} cells finished: {out / 'report.html'}")
    if errors:
        sys.exit("\n".join(["Failed; the same command tries these again:", *dict.fromkeys(errors)]))


def main() -> None:
    """Run the command, and report the errors that a user can mend without a traceback."""
    try:
        app()
    except (ValueError, OSError, ImportError, MemoryError) as error:
        sys.exit(f"Error: {error}")


def _describe(demos: "tt_obs.Demos", out: Path) -> None:
    info, mean = demos.info, sum(demos.scores) / len(demos)
    score = f", mean score {mean:.1f}" if info.rewarded else ""
    print(f"{len(demos)} episodes, {demos.frame_count:,} frames{score}: {out}")
    place = info.env.env_id if info.env else "No environment (name one with --env)"
    print(
        f"{place}; frames {demos[0].frame_shape}; actions {info.action_names or info.action_space}"
    )


def _scores_text(scores: Any) -> str:
    return f"{scores}\n{scores.drift}" if scores.drift else str(scores)


def _page(out: Path | None, encoder: Path, title: str) -> Path:
    from tt_obs.files import unused

    return unused(out or _numbered(encoder.parent, f"{encoder.stem}-{title}", "html"), folder=False)


def _numbered(folder: Path, stem: str, suffix: str) -> Path:
    names = (folder / f"{stem}-{number}.{suffix}" for number in range(1, sys.maxsize))
    return next(name for name in names if not name.exists())
