"""Episodes as people keep them: videos, images and action logs."""

import av
from PIL import Image


def write_images(folder, frames, suffix="png"):
    folder.mkdir(parents=True)
    for number, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / f"{number}.{suffix}")


def write_video(path, frames, codec="h264", pixels="yuv420p", rate=15):
    with av.open(path, "w") as video:
        stream = video.add_stream(codec, rate, pix_fmt=pixels)
        stream.height, stream.width = frames[0].shape[:2]
        for frame in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        video.mux(stream.encode())


def write_log(path, actions, rewards=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    columns = {"action": actions} | ({} if rewards is None else {"reward": rewards})
    rows = [columns, *zip(*columns.values(), strict=True)]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
