"""Filling a folder of demonstrations, so that a job which was cut short can go on."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from gymnasium import spaces

from tt_obs import files
from tt_obs.demos.episode import Episode, EpisodeWriter
from tt_obs.demos.store import EPISODE, HEADER, DemoInfo, Demos, load_demos, write_header


class DemoWriter:
    """Takes a job's episodes in order: each is either found in the folder, or added to it."""

    def __init__(self, folder: Path, info: DemoInfo) -> None:
        self._folder, self._info, self._count = folder, info, 0
        self.episodes: list[Episode] = []
        if (folder / HEADER).exists():
            found = load_demos(folder)
            self.episodes = list(found)
            if self.episodes and found.info != info:
                self.refuse("other settings")
        else:
            files.unused(folder, folder=True)

    def has(self, stamp: str) -> bool:
        """Say whether the next episode is stored already, and if so pass it."""
        if self._count == len(self.episodes):
            return False
        if self.episodes[self._count].stamp != stamp:
            self.refuse(f"another episode {self._count}")
        self._count += 1
        return True

    def new_episode(self) -> EpisodeWriter:
        """Return a writer for the next episode's frames."""
        return EpisodeWriter(self._folder)

    def add(
        self, frames: EpisodeWriter, actions: Any, rewards: Any, taken: Any, **settings: object
    ) -> None:
        """Store the next episode, with its `terminated`, `seed` and `stamp`."""
        space = self._info.action_space
        dtype = space.dtype if isinstance(space, spaces.Box) else np.int64
        tensors = {"actions": np.array(actions, dtype), "rewards": np.array(rewards, np.float64)}
        if not np.array_equal(taken, actions):
            tensors["taken"] = np.array(taken, dtype)
        if not self.episodes:  # not sooner, so that a failed start leaves nothing in the way
            write_header(self._folder, self._info)
        path = self._folder / EPISODE.format(f"{self._count:06d}")
        frames.finish(files.unused(path, folder=False), tensors, **settings)
        self.episodes.append(Episode(path))
        self._count += 1

    def demos(self) -> Demos:
        """Return the job's result."""
        if self._count < len(self.episodes):
            self.refuse(f"{len(self.episodes)} episodes")
        return Demos(self._info, self.episodes)

    def refuse(self, found: str) -> NoReturn:
        """Raise FileExistsError for a folder that another job filled."""
        raise FileExistsError(
            f"Expected {self._folder} to be new or to hold this job's episodes, but something with "
            f"{found} is already there. Choose another path, or remove it first."
        )


@contextmanager
def demo_writer(folder: files.PathLike, info: DemoInfo) -> Iterator[DemoWriter]:
    """Yield the only writer of `folder`."""
    folder = Path(folder)
    if not (folder / HEADER).exists():
        files.unused(folder, folder=True)  # before the lock, which would touch a stranger's folder
    with files.claimed(folder):
        yield DemoWriter(folder, info)
