"""NumPy archives: plain ones of `obs` and `actions`, and imitation's older trajectories."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from tt_obs.demos.formats.source import MOST_EPISODES, Source, Take, check_declared, rows_of

NAMES = {
    "obs": ("obs", "observations", "frames"),
    "actions": ("actions", "acts", "action"),
    "rewards": ("rewards", "rews", "reward"),
    "starts": ("episode_starts",),
    "ends": ("dones", "done", "terminals", "terminated", "terminations"),
    "cuts": ("timeouts", "truncated", "truncations"),
}


class Member:
    """An array in an archive. Slices are read from disk; going forward is cheap."""

    def __init__(self, archive: zipfile.ZipFile, name: str, label: str, *, whole: bool) -> None:
        self._file, self._label = archive.open(name), label
        version = npy.read_magic(self._file)
        read_header = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
        self.shape, self.by_column, self.dtype = read_header(self._file)
        check_declared(label, self.shape, self.dtype, whole=whole)
        self._start, self._row = self._file.tell(), math.prod(self.shape[1:]) * self.dtype.itemsize
        size = archive.getinfo(name).file_size - self._start
        if size != math.prod(self.shape) * self.dtype.itemsize:
            raise ValueError(f"Expected {label} to hold the {self.shape} that it claims. Check it.")
        if self.by_column and not whole:
            raise ValueError(
                f"Expected {label} in C order, got Fortran's. Save np.ascontiguousarray of it."
            )

    def __getitem__(self, span: slice) -> np.ndarray:
        self._file.seek(self._start + span.start * self._row)
        data = self._file.read((span.stop - span.start) * self._row)
        return np.frombuffer(data, self.dtype).reshape(-1, *self.shape[1:])

    def whole(self) -> np.ndarray:
        """Return the array."""
        flat = np.frombuffer(self._file.read(), self.dtype)
        return flat.reshape(self.shape or 1, order="F" if self.by_column else "C")


def columns(path: Path, *names: str | tuple[str, ...]) -> list[np.ndarray | None]:
    """Return each named array, or the first of several names; None for one that is absent."""
    with zipfile.ZipFile(path) as archive:
        members = [_member(archive, path, options, whole=True) for options in names]
        return [member.whole() if member else None for member in members]


def read(paths: list[Path], stack: ExitStack) -> Source:
    """Describe archives that each hold one episode or several."""
    reader = _Reader(stack)
    return Source([take for path in paths for take in _takes(path, reader)])


class _Reader:
    """Keeps the latest archive's frames open, so that its episodes are read in one pass."""

    def __init__(self, stack: ExitStack) -> None:
        self._open = stack.enter_context(ExitStack())
        self._latest: tuple[Path, Member] | None = None

    def frames(self, path: Path) -> Member:
        if self._latest is None or self._latest[0] != path:
            self._open.close()
            archive = self._open.enter_context(zipfile.ZipFile(path))
            member = _member(archive, path, NAMES["obs"], whole=False)
            if member is None:
                raise _lacks(path, "obs")
            self._latest = path, member
        return self._latest[1]

    def rows(self, path: Path, start: int, stop: int) -> Iterator[np.ndarray]:
        return rows_of(self.frames(path), start, stop)


def _takes(path: Path, reader: _Reader) -> list[Take]:
    wanted = (NAMES[name] for name in ("actions", "rewards", "starts", "ends", "cuts"))
    actions, rewards, starts, ends, cuts, splits, terminal = columns(
        path, *wanted, "indices", "terminal"
    )
    if actions is None:
        raise _lacks(path, "actions")
    steps, frames = len(actions), reader.frames(path).shape[0]
    if splits is None:
        last = np.zeros(steps, bool)
        for marks, offset in ((ends, 0), (cuts, 0), (starts, 1)):
            if marks is not None and marks.size != steps:
                raise ValueError(
                    f"Expected {steps:,} episode marks in {path}, one for each action, got "
                    f"{marks.size:,}. Check the file."
                )
            if marks is not None:
                last[: steps - offset] |= marks.ravel()[offset:] != 0
        splits = np.flatnonzero(last[:-1]) + 1
    bounds = [0, *splits[:MOST_EPISODES].tolist(), steps]
    count, ordered = len(bounds) - 1, all(a < b for a, b in pairwise(bounds))
    if not ordered or count > MOST_EPISODES or frames not in (steps, steps + count):
        raise ValueError(
            f"Expected a frame for each of the {steps:,} actions in {path}, and at most one more "
            f"for each of its {count:,} episodes, got {frames:,}. Mark where episodes end with a "
            "`dones` or an `episode_starts` array."
        )
    if terminal is None or len(terminal) != count:
        lasts = np.array(bounds[1:]) - 1
        terminal = np.ones(count, bool) if ends is None else ends.ravel()[lasts] != 0
    extra = frames > steps
    return [
        Take(
            f"episode {k} of {path}",
            partial(reader.rows, path, a + k * extra, b + (k + 1) * extra),
            actions[a:b],
            None if rewards is None else rewards[a:b],
            bool(terminal[k]),
        )
        for k, (a, b) in enumerate(pairwise(bounds))
    ]


def _member(
    archive: zipfile.ZipFile, path: Path, names: str | tuple[str, ...], *, whole: bool
) -> Member | None:
    held = {name.lower().removesuffix(".npy"): name for name in archive.namelist()}
    for name in [names] if isinstance(names, str) else names:
        if name in held:
            return Member(archive, held[name], f"{name} of {path}", whole=whole)
    return None


def _lacks(path: Path, name: str) -> ValueError:
    with zipfile.ZipFile(path) as archive:
        held = ", ".join(member.removesuffix(".npy") for member in archive.namelist())
    return ValueError(f"Expected an array named {name} in {path}, got {held}. Rename it.")
