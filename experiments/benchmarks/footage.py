"""Episodes as people keep them: videos, images and action logs."""

from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image


def write_images(folder: Path, frames: np.ndarray, suffix: str = "png") -> None:
    """Write a numbered image for each frame."""
    folder.mkdir(parents=True)
    for number, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / f"{number}.{suffix}")


def write_video(
    path: Path, frames: np.ndarray, codec: str = "h264", pixels: str = "yuv420p", rate: int = 15
) -> None:
    """Write a video at the codec's default quality."""
    with av.open(path, "w") as video:
        stream: Any = video.add_stream(codec, rate, pix_fmt=pixels)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        for frame in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        video.mux(stream.encode())


def write_log(path: Path, actions: Any, rewards: Any = None) -> None:
    """Write a CSV action log."""
    path.parent.mkdir(parents=True, exist_ok=True)
    columns = {"action": actions} | ({} if rewards is None else {"reward": rewards})
    rows = [columns, *zip(*columns.values(), strict=True)]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
