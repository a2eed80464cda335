"""Importing action traces: seeds and actions that replay to frames bit for bit."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium as gym

from tt_obs import files
from tt_obs.actions import checked_space, output_count
from tt_obs.checks import checked_count
from tt_obs.demos.recording import store_game
from tt_obs.demos.store import DemoInfo, Demos
from tt_obs.demos.writing import demo_writer
from tt_obs.envs.rollout import Step
from tt_obs.envs.settings import EnvSettings
from tt_obs.observations import Layout
from tt_obs.progress import progress


@dataclass(frozen=True)
class TracedGame:
    """One episode of a trace."""

    seed: int
    actions: list[int]
    last_frame_sha256: str | None


@dataclass(frozen=True)
class Trace:
    """A trace file's content."""

    env: EnvSettings
    source: str
    games: list[TracedGame]


def read_trace(path: files.PathLike, env_id: str | None = None) -> Trace:
    """Read and check a trace without replaying it."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"Expected an action trace (a JSON file) at {path}, got no file.")
    with files.parsing(path, "action trace"):
        record = json.loads(Path(path).read_bytes())
        games = [
            TracedGame(
                checked_count("each seed", game["seed"], least=0, most=2**63),
                list(game["actions"]),
                game.get("last_frame_sha256"),
            )
            for game in record["episodes"]
        ]
        # Only the caller may name a module to import, never the file.
        named = str(record.get("env_id", "")).rpartition(":")[2]
        kwargs = dict(record.get("env_kwargs", {}))
    if not (env_id or named):
        raise ValueError(
            f"Expected an env_id in {path}, got none. Name the environment with --env."
        )
    if not games or not all(game.actions for game in games):
        raise ValueError(f"Expected episodes, each with actions, in {path}. Remove empty ones.")
    source = str(record.get("source", Path(path).name))
    return Trace(EnvSettings.of(env_id or named, kwargs), source, games)


def import_trace(
    path: files.PathLike,
    out: files.PathLike,
    *,
    env_id: str | None = None,
    episodes: int | None = None,
    max_steps: int | None = None,
) -> Demos:
    """Replay an action trace into a folder of demonstrations.

    Args:
        path: JSON with `env_id`, `env_kwargs`, `source` and `episodes`, each with a `seed`,
            `actions` and, optionally, `last_frame_sha256`, against which the replay is checked.
        out: A new or empty folder, or one that the same call began to fill.
        env_id: The environment, where the trace names none or another.
        episodes: Import only this many, from the first.
        max_steps: Cut episodes at this length; a cut one cannot be checked against its hash.
    """
    trace = read_trace(path, env_id)
    games = trace.games
    if episodes is not None:
        games = games[: checked_count("episodes", episodes, most=len(games))]
    if max_steps is not None:
        limit = checked_count("max_steps", max_steps)
        games = [
            g if len(g.actions) <= limit else TracedGame(g.seed, g.actions[:limit], None)
            for g in games
        ]
    with trace.env.make() as env, progress("Replaying", len(games), "episodes") as bar:
        choices = output_count(checked_space(env.action_space))
        for number, game in enumerate(games):
            for action in game.actions:
                if type(action) is not int or not 0 <= action < choices:
                    raise ValueError(
                        f"Expected actions from 0 to {choices - 1} in episode {number} of {path}, "
                        f"got {action!r}. Check the game, and full_action_space in env_kwargs."
                    )
        info = DemoInfo(
            trace.env, env.action_space, trace.source, layout=Layout.of(env.observation_space)
        )
        with demo_writer(out, info) as writer:
            for number, game in enumerate(games):
                stamp = files.digest({"seed": game.seed, "actions": game.actions}, {})
                if not writer.has(stamp):
                    first, _ = env.reset(seed=game.seed)
                    replay = _replay(env, game, f"episode {number} of {path}")
                    store_game(writer, info.layout, first, replay, seed=game.seed, stamp=stamp)
                bar.update()
    return writer.demos()


def _replay(env: gym.Env[Any, Any], game: TracedGame, name: str) -> Iterator[Step]:
    terminated, faithful = False, True
    for action in game.actions:
        faithful &= not terminated
        frame, reward, terminated, _, _ = env.step(action)
        yield Step(action, action, float(reward), frame, bool(terminated))
    expected = game.last_frame_sha256
    if not faithful or (expected and expected != hashlib.sha256(frame.tobytes()).hexdigest()):
        raise ValueError(
            f"Expected {name} to replay to its recorded end, got another. Check that the game, "
            "env_kwargs and emulator are those it was played on."
        )
