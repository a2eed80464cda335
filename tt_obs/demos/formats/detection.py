"""Telling a source's format from its files."""

import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from errno import EINVAL
from pathlib import Path
from tokenize import TokenError

from tt_obs.demos.formats import (
    atari_games,
    atari_head,
    d3rlpy,
    folder,
    imitation,
    minari,
    npz,
    pictures,
)
from tt_obs.demos.formats.action_log import LOGS
from tt_obs.demos.formats.source import Source, by_number

_OURS = (FileExistsError, FileNotFoundError)
_DAMAGE = (
    *(LookupError, TypeError, AttributeError, ArithmeticError, RuntimeError, EOFError),
    *(SyntaxError, TokenError, zipfile.BadZipFile, tarfile.TarError, zlib.error),
)


def open_source(path: Path, stack: ExitStack) -> Source:
    """Describe the demonstrations at `path`; their files stay open until `stack` closes."""
    if not path.exists():
        raise FileNotFoundError(f"Expected demonstrations at {path}, got nothing there.")
    if (path / imitation.STATE).is_file():
        return imitation.read(path)
    for data in (path / "data", path, path.parent):
        is_data = (data / "main_data.hdf5").is_file() or (data / "0" / minari.METADATA).is_file()
        if is_data and (data != path.parent or path.name == "main_data.hdf5"):
            return minari.read(data, stack)
    if any(path.glob(atari_games.FOLDERS)):
        return atari_games.read(path)
    if path.suffix.lower() in (".h5", ".hdf5"):
        return d3rlpy.read(path, stack)
    paths = by_number(path.iterdir()) if path.is_dir() else _with_companions(path)
    if archives := [p for p in paths if p.name.endswith(atari_head.ARCHIVE)]:
        return atari_head.read(archives, stack)
    if any(p.suffix.lower() in (*LOGS, *pictures.VIDEOS) for p in paths):
        return folder.read(paths)
    if archives := [p for p in paths if p.suffix.lower() == ".npz"]:
        return npz.read(archives, stack)
    raise ValueError(
        "Expected an action trace, an .npz, videos or image folders beside action logs, or the "
        f"files of imitation, Minari, d3rlpy, Atari-HEAD or the Atari Games Dataset at {path}, got "
        "none of these. Name the folder that holds the episodes themselves."
    )


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Turn the many ways in which a library fails on a damaged file into one error."""
    try:
        yield
    except (*_DAMAGE, OSError) as error:
        # Libraries raise OSError for bad data too; the system's own have another number.
        if isinstance(error, OSError) and (
            type(error) in _OURS or error.errno not in (None, EINVAL)
        ):
            raise
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(
            f"Expected whole demonstrations in {name}, got damaged or foreign data ({cause}). "
            "Check the path, or copy the files again."
        ) from error


def _with_companions(path: Path) -> list[Path]:
    """Return a file, with the rest of its episode or trial if it is only half of one."""
    if path.suffix.lower() in (*LOGS, *pictures.VIDEOS):
        return [p for p in path.parent.iterdir() if p.stem.lower() == path.stem.lower()]
    trial = path.with_suffix(atari_head.ARCHIVE)
    return [trial if path.suffix == ".txt" and trial.exists() else path]
