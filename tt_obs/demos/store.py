"""A folder of episodes."""

import json
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, overload

import numpy as np

from tt_obs import files
from tt_obs.actions import ActionSpace, space_from_json, space_to_json, valid_actions
from tt_obs.demos.episode import Episode
from tt_obs.envs.settings import EnvSettings
from tt_obs.observations import Layout, Observation

HEADER, EPISODE = "demos.json", "episode-{}.safetensors"
_FLAGS = ("one_life", "noise", "lossy")


@dataclass(frozen=True)
class DemoInfo:
    """What all episodes of a folder have in common.

    Attributes:
        env: The settings that they were played under, if known.
        action_space: What their actions are drawn from.
        source: Who or what played.
        one_life: Whether an episode ends at the first lost life instead of with the game.
        noise: The chance that a random action was taken in place of the player's.
        layout: The entries of dictionary observations.
        action_names: What each action number stood for in a source that had no environment.
        rewarded: False where the source had no rewards; they are then stored as zeros.
        lossy: Whether the source had compressed its frames with loss, as JPEG and video do.
    """

    env: EnvSettings | None
    action_space: ActionSpace
    source: str
    one_life: bool = False
    noise: float = 0.0
    layout: Layout = field(default_factory=Layout)
    action_names: list[str] | None = None
    rewarded: bool = True
    lossy: bool = False

    def to_json(self) -> dict[str, Any]:
        """Return this as JSON values."""
        return asdict(self) | {"action_space": space_to_json(self.action_space)}

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> "DemoInfo":
        """Undo `to_json`."""
        return cls(**entry | parsed_settings(entry))


def parsed_settings(entry: dict[str, Any]) -> dict[str, Any]:
    """Return the environment, action space and layout that stored JSON describes."""
    return {
        "env": entry["env"] and EnvSettings(**entry["env"]),
        "action_space": space_from_json(entry["action_space"]),
        "layout": Layout(**entry.get("layout", {})),
    }


class Demos(Sequence[Episode]):
    """Episodes whose frames stay on disk until asked for. A slice is a `Demos` too."""

    def __init__(self, info: DemoInfo, episodes: Sequence[Episode]) -> None:
        self.info, self._episodes = info, list(episodes)

    def __len__(self) -> int:
        return len(self._episodes)

    @overload
    def __getitem__(self, index: int) -> Episode: ...
    @overload
    def __getitem__(self, index: slice) -> "Demos": ...
    def __getitem__(self, index: int | slice) -> "Episode | Demos":
        if isinstance(index, slice):
            return Demos(self.info, self._episodes[index])
        return self._episodes[index]

    def __repr__(self) -> str:
        name = self.info.env.env_id if self.info.env else self.info.source
        return f"Demos({name}, {len(self)} episodes, {self.frame_count:,} frames)"

    def __add__(self, other: "Demos") -> "Demos":
        for name in ("env", "action_space", "layout", "action_names"):
            if (ours := getattr(self.info, name)) != (theirs := getattr(other.info, name)):
                raise ValueError(f"Expected demonstrations with {name} {ours}, got {theirs}.")
        # The flags say what may be true of any episode.
        flags = {n: max(getattr(d.info, n) for d in (self, other)) for n in _FLAGS}
        rewarded = self.info.rewarded and other.info.rewarded
        return Demos(replace(self.info, rewarded=rewarded, **flags), [*self, *other])

    @property
    def frame_count(self) -> int:
        """The number of frames, each episode's last included."""
        return sum(len(episode) + 1 for episode in self)

    @property
    def scores(self) -> list[float]:
        """Each episode's score."""
        return [episode.score for episode in self]

    @property
    def checksums(self) -> tuple[str, ...]:
        """Each episode's checksum, by which an encoder knows what it has seen."""
        return tuple(episode.checksum for episode in self)

    @property
    def lossy(self) -> bool:
        """Whether the frames carry the noise of JPEG or video compression."""
        return self.info.lossy

    def observations(self, index: int) -> Iterator[Observation]:
        """Yield an episode's T + 1 observations, as the environment gave them."""
        frames = (frame for chunk in self[index].chunks() for frame in chunk)
        return map(self.info.layout.join, frames, self[index].states)

    def pools(self, size: int, generator: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield all frames once, in pools of about `size` bytes of randomly chosen chunks."""
        chunks = [(episode, times) for episode in self for times in episode.chunk_times()]
        count = math.ceil(self.frame_count * math.prod(self[0].frame_shape) / size)
        for pool in np.array_split(generator.permutation(len(chunks)), min(count, len(chunks))):
            yield np.concatenate([chunks[i][0].frames_at(chunks[i][1]) for i in pool])

    def batches(self, size: int) -> Iterator[np.ndarray]:
        """Yield all frames in order, `size` at a time; batches run across episodes."""
        left, filled = self.frame_count, 0
        for chunk in (chunk for episode in self for chunk in episode.chunks()):
            rest = chunk
            while len(rest):
                if not filled:
                    batch = np.empty((min(size, left), *rest.shape[1:]), np.uint8)
                count = min(len(rest), len(batch) - filled)
                batch[filled : filled + count], rest = rest[:count], rest[count:]
                filled, left = (filled + count) % len(batch), left - count
                if not filled:
                    yield batch
                    del batch


def load_demos(folder: files.PathLike) -> Demos:
    """Open a folder that `record` or `import_demos` filled."""
    path = Path(folder) / HEADER
    if not path.is_file():
        raise FileNotFoundError(
            f"Expected demonstrations in {folder}, but it has no {HEADER}. "
            "Make some with `tt-obs record` or `tt-obs import`."
        )
    info = _read_header(path)
    episodes = [Episode(path) for path in sorted(Path(folder).glob(EPISODE.format("*")))]
    for episode in episodes:
        known = valid_actions(info.action_space, episode.actions).all()
        known &= episode.states.shape[1:] == (info.layout.state_size,)
        if episode.frame_shape != episodes[0].frame_shape or not known:
            raise files.FormatError(
                f"Expected {episodes[0].frame_shape} frames and actions of {info.action_space} in "
                f"{episode.path}, like the rest of its folder. Move that episode out."
            )
    return Demos(info, episodes)


def write_header(folder: Path, info: DemoInfo) -> None:
    """Write what `load_demos` reads first."""
    entry = info.to_json()
    header = {"format": "tt-obs demos", "version": files.VERSIONS["demos"]}
    files.write_json(folder / HEADER, header | entry | {"checksum": files.digest(entry, {})})


def _read_header(path: Path) -> DemoInfo:
    with files.parsing(path, "demos"):
        header = json.loads(path.read_bytes())
        files.check_version(path, "demos", header)
        del header["format"]
        if header.pop("version") == 1:
            header["action_space"] = {"type": "Discrete", "n": header.pop("action_count")}
        elif header.pop("checksum") != files.digest(header, {}):
            raise ValueError("its checksum does not match")
        return DemoInfo.from_json(header)


def as_demos(demos: Demos | files.PathLike) -> Demos:
    """Return at least one episode, given demonstrations or their folder."""
    if not isinstance(demos, Demos | str | os.PathLike):
        raise TypeError(
            f"Expected demonstrations or their folder, got {type(demos).__name__}. Save arrays as "
            "an .npz of obs and actions, and read it with tt_obs.import_demos."
        )
    demos = demos if isinstance(demos, Demos) else load_demos(demos)
    if not len(demos):
        raise ValueError("Expected at least one episode, got none. Record or import some first.")
    return demos


def checked_steps(demos: Demos) -> int:
    """Return the number of steps, if there are enough for batch norm to train on."""
    if (steps := sum(map(len, demos))) < 2:
        raise ValueError(
            f"Expected at least 2 steps to train on, got {steps}. Record longer episodes."
        )
    return steps


def hold_out(demos: Demos, user: str) -> tuple[Demos, Demos]:
    """Split off the last tenth of the episodes, and at least one."""
    if len(demos) < 2:
        raise ValueError(
            f"Expected at least 2 episodes, since {user} holds some out, got {len(demos)}. "
            "Record more."
        )
    count = max(1, len(demos) // 10)
    return demos[:-count], demos[-count:]
