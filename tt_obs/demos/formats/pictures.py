"""Decoding images and video, a frame at a time."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

from tt_obs.checks import check_frame_size
from tt_obs.demos.formats.source import by_number, first_gap

IMAGES = (".png", ".jpg", ".jpeg", ".bmp")
VIDEOS = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi")
# Named, because other formats run programs (EPS) or open further files and hosts (playlists).
_IMAGE_FORMATS, _VIDEO_FORMATS = ("PNG", "JPEG", "BMP"), "mov,matroska,avi"
_LOSSLESS = ("ffv1", "png", "rawvideo", "huffyuv", "ffvhuff", "utvideo", "qtrle", "zmbv")


def decode_image(image: Path | bytes) -> np.ndarray:
    """Return a picture as uint8 (H, W, 3), or (H, W) if it is grey."""
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        try:
            file = io.BytesIO(image) if isinstance(image, bytes) else image
            opened = Image.open(file, formats=_IMAGE_FORMATS)
        except Image.DecompressionBombError as error:
            raise ValueError(f"Expected a picture of at most 4K, got: {error}") from error
    with opened:
        check_frame_size((opened.height, opened.width, 3))
        if opened.mode.startswith(("I", "F")):
            raise ValueError(f"Expected 8 bits a channel, got mode {opened.mode}. Convert it.")
        return np.asarray(opened if opened.mode in ("L", "RGB") else opened.convert("RGB"))


def numbered_images(folder: Path) -> list[Path]:
    """Return a folder's images in the order of their numbers, which must have no gap."""
    paths = by_number(path for path in folder.iterdir() if path.suffix.lower() in IMAGES)
    unnumbered = [path.name for path in paths if not re.search(r"\d", path.stem)]
    if unnumbered or not paths:
        got = unnumbered[0] if paths else "none"
        raise ValueError(f"Expected numbered images in {folder}, got {got}. Move others out.")
    if (gap := first_gap([int(re.findall(r"\d+", path.stem)[-1]) for path in paths])) is not None:
        raise ValueError(
            f"Expected evenly numbered images in {folder}, got {paths[gap + 1].name} after "
            f"{paths[gap].name}. Restore the missing frame, or split the episode there."
        )
    return paths


def video_frames(path: Path) -> Iterator[np.ndarray]:
    """Yield a video's frames as uint8 (H, W, 3)."""
    with _video(path) as stream:
        stream.codec_context.thread_type = "AUTO"
        for frame in stream.container.decode(stream):
            check_frame_size((frame.height, frame.width, 3))
            yield frame.to_ndarray(format="rgb24")


def video_facts(path: Path) -> tuple[float | None, bool]:
    """Return a video's frames a second, and whether its codec can lose detail."""
    with _video(path) as stream:
        rate = stream.average_rate
        return float(rate) if rate else None, stream.codec_context.name not in _LOSSLESS


@contextmanager
def _video(path: Path) -> Iterator[Any]:
    try:
        with av.open(str(path.resolve()), options={"format_whitelist": _VIDEO_FORMATS}) as video:
            stream = video.streams.video[0]
            check_frame_size((stream.codec_context.height, stream.codec_context.width, 3))
            yield stream
    except (av.FFmpegError, IndexError) as error:
        raise ValueError(
            f"Expected a whole MP4, Matroska or AVI video at {path}, got: {error}. Copy it again."
        ) from error
