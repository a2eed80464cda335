"""A folder of episodes."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import overload

import numpy as np

from tt_obs import files
from tt_obs.demos.episode import Episode, EpisodeWriter
from tt_obs.envs.settings import EnvSettings

HEADER = "demos.json"


@dataclass(frozen=True)
class DemoInfo:
    """What all episodes of a folder have in common.

    Attributes:
        env: The settings that they were played under.
        action_count: The number of discrete actions.
        source: Who or what played.
        one_life: Whether an episode ends at the first lost life instead of with the game.
        noise: The chance that a random action was taken in place of the player's.
    """

    env: EnvSettings
    action_count: int
    source: str
    one_life: bool = False
    noise: float = 0.0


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
        return f"Demos({self.info.env.env_id}, {len(self)} episodes, {self.frame_count:,} frames)"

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


class DemoWriter:
    """Fills a new folder, one whole episode at a time."""

    def __init__(self, folder: files.PathLike, info: DemoInfo) -> None:
        self._folder, self._info = files.unused(folder, folder=True), info
        self._count = 0

    def add(self, episode: EpisodeWriter, *, terminated: bool, seed: int | None) -> None:
        """Store a finished episode."""
        if not self._count:  # not sooner, so that a failed start leaves nothing in the way
            header = {"format": "tt-obs demos", "version": files.VERSIONS["demos"]}
            files.unused(self._folder, folder=True).mkdir(parents=True, exist_ok=True)
            with (self._folder / HEADER).open("x", encoding="utf-8") as file:  # one writer wins
                json.dump(header | asdict(self._info), file, indent=2)
        path = self._folder / f"episode-{self._count:06d}.safetensors"
        episode.finish(path, terminated=terminated, seed=seed)
        self._count += 1


def load_demos(folder: files.PathLike) -> Demos:
    """Open a folder that `record` or `import_trace` filled."""
    path = Path(folder) / HEADER
    if not path.is_file():
        raise FileNotFoundError(
            f"Expected demonstrations in {folder}, but it has no {HEADER}. "
            "Make some with `tt-obs record` or `tt-obs import`."
        )
    with files.parsing(path, "demos"):
        header = json.loads(path.read_bytes())
        files.check_version(path, "demos", header)
        env = EnvSettings(**header["env"])
        others = {name: header[name] for name in ("source", "one_life", "noise")}
        info = DemoInfo(env, int(header["action_count"]), **others)
    episodes = [Episode(path) for path in sorted(Path(folder).glob("episode-*.safetensors"))]
    for episode in episodes:
        known = np.all((episode.actions >= 0) & (episode.actions < info.action_count))
        if episode.frame_shape != episodes[0].frame_shape or not known:
            raise files.FormatError(
                f"Expected {episodes[0].frame_shape} frames and {info.action_count} actions in "
                f"{episode.path}, like the rest of its folder. Move that episode out."
            )
    return Demos(info, episodes)


def as_demos(demos: Demos | files.PathLike) -> Demos:
    """Return at least one episode, given demonstrations or their folder."""
    demos = demos if isinstance(demos, Demos) else load_demos(demos)
    if not len(demos):
        raise ValueError("Expected at least one episode, got none. Record or import some first.")
    return demos


def hold_out(demos: Demos, user: str) -> tuple[Demos, Demos]:
    """Split off the last tenth of the episodes, and at least one."""
    if len(demos) < 2:
        raise ValueError(
            f"Expected at least 2 episodes, since {user} holds some out, got {len(demos)}. "
            "Record more."
        )
    count = max(1, len(demos) // 10)
    return demos[:-count], demos[-count:]
