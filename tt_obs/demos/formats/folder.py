"""A folder of episodes: each a video or a folder of images, beside an action log of its name."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from tt_obs.demos.formats import pictures
from tt_obs.demos.formats.action_log import LOGS, read_log
from tt_obs.demos.formats.source import Source, Take, by_number


def read(paths: list[Path]) -> Source:
    """Pair videos and image folders with logs. Other files are passed over."""
    parts: dict[str, tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
    for path in by_number(paths):
        if path.is_dir() and any(p.suffix.lower() in pictures.IMAGES for p in path.iterdir()):
            parts[path.name.lower()][0].append(path)
        elif path.suffix.lower() in (*pictures.VIDEOS, *LOGS):
            parts[path.stem.lower()][path.suffix.lower() in LOGS].append(path)
    takes, lossy = [], False
    for footage, logs in parts.values():
        if len(footage) != 1 or len(logs) != 1:
            raise ValueError(
                "Expected one video or folder of images, and one action log, of each name, got "
                f"only {' and '.join(map(str, footage + logs))}. Add or move out a file."
            )
        (path,), log, rate = footage, read_log(logs[0]), None
        frames: Callable[[], Iterable[Any]]
        if path.is_dir():
            images = pictures.numbered_images(path)
            frames = partial(map, pictures.decode_image, images)
            loses = images[0].suffix.lower() in (".jpg", ".jpeg")
        else:
            frames, (rate, loses) = partial(pictures.video_frames, path), pictures.video_facts(path)
        takes.append(
            Take(str(path), frames, log.actions, log.rewards, doubt=log.doubt, frame_rate=rate)
        )
        lossy |= loses
    return Source(takes, info={"lossy": lossy})
