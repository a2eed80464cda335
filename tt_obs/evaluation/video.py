"""Writing gameplay as MP4."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

import av
import numpy as np

from tt_obs import files
from tt_obs.observations import channels_last

FRAMES_PER_SECOND = 30  # twice Atari's speed at frame skip 4
LONGEST = 5400  # frames: three minutes


def as_rgb(frame: np.ndarray) -> np.ndarray:
    """Return a frame as uint8 (H, W, 3), whatever its channels."""
    frame = channels_last(np.clip(frame, 0, 255).astype(np.uint8)[None])[0, ...]
    return frame[..., :3] if frame.shape[2] >= 3 else frame[..., :1].repeat(3, axis=2)


@contextmanager
def video_writer(path: files.PathLike) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that appends a frame to a new video, up to `LONGEST` of them."""
    with (
        files.replacing(files.unused(path, folder=False)) as draft,
        av.open(draft, "w", "mp4") as out,
    ):
        stream = out.add_stream("h264", FRAMES_PER_SECOND, {"preset": "ultrafast"})
        codec, numbers = stream.codec_context, count()

        def append(frame: np.ndarray) -> None:
            if (number := next(numbers)) >= LONGEST:
                return
            picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(as_rgb(frame)), "rgb24")
            if not number:  # doubled, because H.264 halves the colour resolution
                codec.width, codec.height = 2 * picture.width, 2 * picture.height
            size = codec.width, codec.height
            out.mux(stream.encode(picture.reformat(*size, "yuv420p", interpolation="POINT")))

        yield append
        out.mux(stream.encode())
