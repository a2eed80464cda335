"""Atari-HEAD (Zhang et al., 2020): human play, as a text file and an archive of images a trial."""

import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from tt_obs.demos.formats.pictures import decode_image
from tt_obs.demos.formats.source import Source, Take
from tt_obs.envs.settings import EnvSettings

ARCHIVE = ".tar.bz2"
LARGEST_IMAGE = 1 << 20  # bytes; an Atari frame takes a few thousand


def read(archives: list[Path], stack: ExitStack) -> Source:
    """Describe trials, given their archives. The folder's name may give the game."""
    images, takes = _Images(stack), []
    for archive in archives:
        labels = archive.with_name(archive.name.removesuffix(ARCHIVE) + ".txt")
        for episode, group in groupby(_rows(labels), key=lambda row: row[0]):
            _, names, rewards, actions = zip(*group, strict=True)
            frames = partial(images.frames, archive, names)
            takes.append(
                Take(f"episode {episode} of {labels}", frames, np.array(actions), np.array(rewards))
            )
    env = EnvSettings.named_by_file(
        archives[0].resolve().parent.name, {"repeat_action_probability": 0.0}
    )
    return Source(takes, env if env and env.game else None, action_set="full", frame_skip=1)


def _rows(path: Path) -> Iterator[tuple[str, str, float, int]]:
    """Yield each frame's episode, name, reward and action. A null repeats the last known value."""
    episode, action = "0", 0
    with path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            cells = [cell.strip() for cell in line.split(",", 6)[:6]]
            if not any(cells) or cells[0] == "frame_id":
                continue
            try:
                name, own_episode, _, _, reward, own_action = cells
                episode = episode if own_episode == "null" else own_episode
                action = action if own_action == "null" else int(own_action)
                yield episode, name, 0.0 if reward == "null" else float(reward), action
            except ValueError as error:
                raise ValueError(
                    "Expected frame, episode, score, duration, reward and action on line "
                    f"{number} of {path}, got {line[:80]!r}. Copy the file again."
                ) from error


class _Images:
    """The latest trial's images. An archive has them in any order, so they wait in a file."""

    def __init__(self, stack: ExitStack) -> None:
        self._file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._archive: Path | None = None
        self._places: dict[str, tuple[int, int]] = {}

    def frames(self, archive: Path, names: tuple[str, ...]) -> Iterator[np.ndarray]:
        if archive != self._archive:
            self._unpack(archive)
        for name in names:
            if name not in self._places:
                raise ValueError(f"Expected {name}.png in {archive}, got none. Copy it again.")
            start, size = self._places[name]
            self._file.seek(start)
            yield decode_image(self._file.read(size))

    def _unpack(self, archive: Path) -> None:
        self._archive, self._places = archive, {}
        self._file.seek(0)
        with tarfile.open(archive, "r:bz2") as tar:
            for member in tar:
                if member.size > LARGEST_IMAGE:
                    raise ValueError(
                        f"Expected images of at most {LARGEST_IMAGE:,} bytes in {archive}, got "
                        f"{member.name!r} of {member.size:,}. Check the file."
                    )
                if member.isfile() and (image := tar.extractfile(member)):
                    self._places[Path(member.name).stem] = self._file.tell(), member.size
                    self._file.write(image.read())
