"""Importing other people's demonstrations."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from tt_obs import files
from tt_obs.actions import ActionSpace
from tt_obs.checks import LONGEST_EPISODE, checked_choice, checked_count
from tt_obs.demos.action_sets import ACTION_SETS, ActionReading, read_actions
from tt_obs.demos.conforming import CHANNEL_ORDERS, Split, conformer
from tt_obs.demos.formats.detection import open_source, reading
from tt_obs.demos.formats.source import Take
from tt_obs.demos.store import DemoInfo, Demos
from tt_obs.demos.traces import import_trace
from tt_obs.demos.writing import DemoWriter, demo_writer
from tt_obs.envs.settings import EnvSettings
from tt_obs.progress import progress

EMULATOR_RATE = 50  # frames a second from which a video may hold every emulator frame


@dataclass(frozen=True)
class _Timing:
    """Every `stride`-th frame is kept, with the action from `delay` frames later."""

    stride: int
    delay: int


def import_demos(
    source: files.PathLike,
    out: files.PathLike,
    *,
    env_id: str | None = None,
    episodes: int | None = None,
    channels: str | None = None,
    action_set: str | None = None,
    action_space: ActionSpace | None = None,
    frame_skip: int | None = None,
    label_delay: int = 0,
) -> Demos:
    """Read demonstrations in any supported format into a folder, a frame at a time.

    Args:
        source: A file or a folder; its format is told from its files.
        out: A new or empty folder, or one that the same call began to fill.
        env_id: The environment, where the source names none or another; "none" for none. Frames
            and actions are checked against it and brought to its form.
        episodes: Import only this many, from the first.
        channels: "rgb" or "bgr", the order of the source's colours.
        action_set: "minimal" or "full" (all 18), the set that Atari action numbers count in.
        action_space: The space of the actions, where there is no environment to ask.
        frame_skip: For Atari, the emulator frames from one of the source's frames to the next.
        label_delay: Label each frame with the action this many of the source's frames later, since
            people react late.
    """
    path = Path(source)
    checked_choice("channels", channels, (*CHANNEL_ORDERS, None))
    checked_choice("action_set", action_set, (*ACTION_SETS, None))
    checked_count("label_delay", label_delay, least=0)
    if path.suffix.lower() == ".json":
        if channels or action_set or action_space or frame_skip or label_delay:
            raise ValueError(f"Expected no conversions for {path}: a trace is replayed as it is.")
        return import_trace(path, out, env_id=env_id, episodes=episodes)
    with ExitStack() as stack:
        with reading(path):
            found = open_source(path, stack)
            takes = _chosen(found.takes, episodes, path)
            sample = list(islice(takes[0].frames(), 8))
        if not sample:
            raise ValueError(f"Expected frames in {takes[0].name}, got none. Move it out.")
        env = found.env if env_id is None else _named_env(env_id, found.env)
        meaning = read_actions(
            [take.actions for take in takes],
            env,
            action_space or found.action_space,
            action_set or found.action_set,
        )
        takes = [_converted(take, meaning) for take in takes]
        known_skip = found.frame_skip if frame_skip is None else frame_skip
        env, stride = _pace(takes, meaning.env, known_skip, stated=frame_skip is not None)
        layout, split = conformer(sample, env, channels, found.channels)
        details: dict[str, Any] = {
            "source": path.resolve().name,
            "action_names": None if env else meaning.names,
            "rewarded": all(take.rewards is not None for take in takes),
        }
        info = DemoInfo(env, meaning.space, layout=layout, **details | found.info)
        writer = stack.enter_context(demo_writer(out, info))
        with progress("Importing", len(takes), "episodes") as bar:
            for take in takes:
                with reading(take.name):
                    _store(writer, take, split, _Timing(stride, label_delay))
                bar.update()
        return writer.demos()


def _chosen(takes: list[Take], episodes: int | None, path: Path) -> list[Take]:
    if not takes:
        raise ValueError(f"Expected episodes in {path}, got none. Check the path.")
    if episodes is not None:
        takes = takes[: checked_count("episodes", episodes, most=len(takes))]
    for take in takes:
        steps = len(take.actions)
        if not (take.actions.size and steps <= LONGEST_EPISODE):
            raise ValueError(
                f"Expected 1 to {LONGEST_EPISODE:,} actions in {take.name}, got {steps:,}."
            )
        if take.rewards is not None and not (
            take.rewards.size == steps and np.isfinite(take.rewards).all()
        ):
            raise ValueError(
                f"Expected {steps:,} finite rewards in {take.name}, one for each action, got an "
                f"array of shape {take.rewards.shape}. Mend them, or leave them out."
            )
    return takes


def _named_env(name: str, own: EnvSettings | None) -> EnvSettings | None:
    if name.lower() == "none":
        return None
    named = EnvSettings.of(name)
    return own if own and own.env_id == named.env_id else named  # the source knows its settings


def _converted(take: Take, meaning: ActionReading) -> Take:
    actions = meaning.convert(take.actions, take.name)
    whole = take.taken is not None and len(take.taken) == len(actions)
    taken = meaning.convert(np.asarray(take.taken), take.name) if whole else actions
    return replace(take, actions=actions, taken=taken)


def _pace(
    takes: list[Take], env: EnvSettings | None, skip: int | None, *, stated: bool
) -> tuple[EnvSettings | None, int]:
    """Return the environment to play in, and how many source frames make one of its steps."""
    wanted = env.kwargs.get("frameskip") if env else None
    if env is None or not isinstance(wanted, int):
        if stated or skip == 1:
            raise ValueError(
                "Expected an Atari game to match the source's frame skip to, got none. "
                "Name it with --env."
            )
        return env, 1
    if skip is not None:
        stride, rest = divmod(wanted, checked_count("frame_skip", skip))
        return (
            (replace(env, kwargs={**env.kwargs, "frameskip": skip}), 1) if rest else (env, stride)
        )
    changes = [np.flatnonzero(np.diff(take.actions)) for take in takes]
    gaps = np.concatenate([np.diff(steps) for steps in changes])
    held = len(gaps) >= 30 and not np.any(gaps % wanted)
    fast = any((take.frame_rate or 0) >= EMULATOR_RATE for take in takes)
    if wanted > 1 and (held or fast):
        sign = f"actions last multiples of {wanted} frames" if held else "video runs at full speed"
        raise ValueError(
            f"Expected a frame for each step of {env.env_id}, which is {wanted} emulator frames, "
            f"but the source's {sign}. Pass --frame-skip 1 if it holds every emulator frame, and "
            f"otherwise --frame-skip {wanted}."
        )
    return env, 1


def _store(writer: DemoWriter, take: Take, split: Split, timing: _Timing) -> None:
    steps = len(take.actions)
    times = np.arange(0, steps - timing.delay, timing.stride)
    if not len(times):
        raise ValueError(f"Expected a label delay under the {steps} steps of {take.name}.")
    rewards = np.zeros(steps) if take.rewards is None else take.rewards.ravel().astype(float)
    actions, taken = take.actions[times + timing.delay], np.asarray(take.taken)[times]
    rewards = np.add.reduceat(rewards, times)
    kept = map(split, _kept_frames(take, timing.stride, len(times)))
    first = next(kept)
    stamp = files.digest({}, {"first": first[0], "actions": actions, "rewards": rewards})
    if writer.has(stamp):
        return
    with writer.new_episode() as frames:
        for frame, state in chain([first], kept):
            frames.add(frame, state)
        ending = {"terminated": take.terminated, "seed": take.seed, "stamp": stamp}
        writer.add(frames, actions, rewards, taken, **ending)


def _kept_frames(take: Take, stride: int, count: int) -> Iterator[Any]:
    """Yield `count` + 1 frames. If none follows the last action, the last one is repeated."""
    steps, seen, frame = len(take.actions), 0, None
    for seen, frame in enumerate(islice(take.frames(), steps + 2), 1):
        if (seen - 1) % stride == 0 and seen - 1 <= count * stride:
            yield frame
    if seen not in (steps, steps + 1):
        raise ValueError(
            f"Expected {steps:,} or {steps + 1:,} frames in {take.name}, for {steps:,} actions, "
            f"got {'more' if seen > steps else f'{seen:,}'}. Give each frame a row."
        )
    if seen > steps and take.doubt:
        raise ValueError(f"Expected an action for each frame of {take.name}, but {take.doubt}.")
    if seen - 1 < count * stride:
        yield frame
