"""The container of every stored file: safetensors with a version, settings and a checksum."""

import glob
import json
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

PathLike = str | os.PathLike[str]
VERSIONS = {"encoder": 1, "policy": 2, "episode": 2, "demos": 2, "checkpoint": 1}
LOCK = ".lock"
DRAFT = ".????????????.{}"  # the pattern of the folder in which a file or folder is drafted
_DTYPES = {"BOOL": "?"} | {
    f"{kind.upper()}{8 * size}": f"<{kind}{size}" for kind in "fiu" for size in (1, 2, 4, 8)
}

_NONSENSE = (
    *(SafetensorError, ValueError, LookupError, TypeError, AttributeError),
    *(ArithmeticError, RecursionError),
)


class FormatError(ValueError):
    """A file is damaged, or is not what it was opened as."""


@dataclass(frozen=True)
class Stored:
    """A file's settings, and its tensors as read-only views that processes share."""

    settings: dict[str, Any]
    tensors: dict[str, np.ndarray]
    checksum: str | None = None


def digest(settings: Mapping[str, Any], tensors: Mapping[str, np.ndarray]) -> str:
    """Return a 128-bit hash of settings and tensors. It guards against accidents, not forgery."""
    layout = [(name, tensors[name].dtype.str, tensors[name].shape) for name in sorted(tensors)]
    state = xxhash.xxh3_128(json.dumps([settings, layout], sort_keys=True).encode())
    for name in sorted(tensors):
        state.update(np.ascontiguousarray(tensors[name]).reshape(-1).view(np.uint8).data)
    return state.hexdigest()


def content_digest(path: PathLike) -> str:
    """Return a hash of a file's bytes."""
    return digest({}, {"bytes": np.fromfile(path, np.uint8)})


def write(
    path: PathLike, kind: str, settings: Mapping[str, Any], tensors: Mapping[str, np.ndarray]
) -> None:
    """Write a file of `kind` atomically, replacing any at `path`."""
    tensors = {name: np.require(tensor, requirements="C") for name, tensor in tensors.items()}
    metadata = {
        "format": f"tt-obs {kind}",
        "version": str(VERSIONS[kind]),
        "settings": json.dumps(settings),
        "checksum": digest(settings, tensors),
    }
    with replacing(path) as draft:
        draft.touch()
        mode = draft.stat().st_mode  # safetensors would leave the file private to its owner
        try:
            save_file(tensors, draft, metadata)
        except SafetensorError as error:
            raise OSError(f"Could not write {path}: {error}") from error
        draft.chmod(mode)


def read(path: PathLike, kind: str, verified: str | None = None) -> Stored:
    """Map a file of `kind`, and check that it is whole, unless it has the `verified` checksum."""
    path = Path(path)
    if not path.is_file():
        got = "a folder" if path.is_dir() else "nothing there"
        raise FileNotFoundError(f"Expected a tt-obs {kind} file at {path}, got {got}.")
    with parsing(path, kind):
        with safe_open(path, "numpy") as opened:  # validates the header and every offset
            metadata = opened.metadata() or {}
        check_version(path, kind, metadata)
        # The library hands out copies; views of one mapping let worker processes share memory.
        data = np.asarray(np.memmap(path, np.uint8, "r"))
        start = 8 + int(data[:8].view("<u8")[0])
        header = json.loads(data[8:start].tobytes())
        tensors = {
            name: data[start:][slice(*entry["data_offsets"])]
            .view(_DTYPES[entry["dtype"]])
            .reshape(entry["shape"])
            for name, entry in header.items()
            if name != "__metadata__"
        }
        settings = json.loads(metadata["settings"])
        if (verified or digest(settings, tensors)) != metadata["checksum"]:
            raise ValueError("its checksum does not match")
    return Stored(settings, tensors, metadata["checksum"])


def check_version(path: Path, kind: str, header: Mapping[str, Any]) -> None:
    """Raise FormatError unless `header` names `kind`, in a version that this release reads."""
    if (found := header.get("format")) != f"tt-obs {kind}":
        got = f"a {found} file" if str(found).startswith("tt-obs") else "another program's file"
        raise FormatError(f"Expected a tt-obs {kind} file at {path}, got {got}. Check the path.")
    if not 1 <= int(header["version"]) <= VERSIONS[kind]:
        raise FormatError(
            f"Expected {kind} format version {VERSIONS[kind]} or older at {path}, got "
            f"{header['version']}. Upgrade tt-obs."
        )


@contextmanager
def parsing(path: PathLike, kind: str) -> Iterator[None]:
    """Turn any failure to make sense of a file into a FormatError that names it."""
    try:
        yield
    except FormatError:
        raise
    except _NONSENSE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise FormatError(
            f"Expected a whole tt-obs {kind} file at {path}, got a truncated, damaged or foreign "
            f"one ({cause}). Check the path, or copy or make the file again."
        ) from error


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a draft path; the file or folder made there becomes `path` in one step, or vanishes."""
    path = Path(path).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    # A folder of its own also catches the temporary files of the libraries that write there.
    desk = path.with_name(f".{uuid.uuid4().hex[:12]}.{path.name}")
    desk.mkdir()
    try:
        yield (draft := desk / path.name)
        if draft.is_file():
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        shutil.rmtree(desk, ignore_errors=True)


def discard_drafts(folder: Path, name: str | None = None) -> None:
    """Remove what killed writers left in `folder`: the drafts of `name`, or all."""
    for desk in folder.glob(DRAFT.format("*" if name is None else glob.escape(name))):
        if set(desk.name[1:13]) <= set("0123456789abcdef"):
            shutil.rmtree(desk, ignore_errors=True)


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Be the only writer to `folder`, which is made if need be. A kill ends the claim."""
    new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout as error:
        raise FileExistsError(
            f"Expected {folder} to be idle, but another job is running there. Wait for it to end."
        ) from error
    try:
        with lock:
            discard_drafts(folder)
            try:
                yield
            finally:
                with suppress(OSError):  # Windows keeps a file that is open
                    (folder / LOCK).unlink()
    finally:
        if new:
            with suppress(OSError):  # only an empty folder goes
                folder.rmdir()


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def write_json(path: PathLike, value: object) -> None:
    """Write JSON atomically."""
    write_text(path, json.dumps(value, indent=2) + "\n")


def unused(path: PathLike, *, folder: bool) -> Path:
    """Return `path` if writing there loses nothing: it is absent, or the wanted empty folder."""
    path = Path(path)
    empty = folder and path.is_dir()
    empty = empty and all(p.name == LOCK or p.match(DRAFT.format("*")) for p in path.iterdir())
    if path.exists() and not empty:
        raise FileExistsError(
            f"Expected a new {'or empty folder' if folder else 'file'} at {path}, but something "
            "is already there. Choose another path, or remove it first."
        )
    return path
