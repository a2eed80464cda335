"""Bringing a source's frames to what the live environment shows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tt_obs.envs.settings import EnvSettings
from tt_obs.observations import Layout, channels_last, image_shape, in_layout

CHANNEL_ORDERS = ("rgb", "bgr")
DECISIVE = 4  # times nearer to the live game than the other channel order is
Split = Callable[[Any], tuple[np.ndarray, np.ndarray]]


def conformer(
    sample: list[Any], env: EnvSettings | None, channels: str | None, default: str | None
) -> tuple[Layout, Split]:
    """Return the layout to store, and a function from an observation to its frame and state.

    Args:
        sample: The source's first few observations.
        env: The environment, whose frames decide the order of axes and show that of colours.
        channels: The order of colours that the user stated.
        default: That which the format implies.
    """
    layout = Layout.of(sample[0])
    frames = np.stack([_as_uint8(layout.split(observation)[0]) for observation in sample])
    shape = frames.shape[1:]
    if len(shape) not in (2, 3):
        raise ValueError(f"Expected images as observations, got arrays of shape {shape}.")
    if env is not None:
        live_layout, live = _live_frame(env)
        same_image = live.ndim in (2, 3) and image_shape(live.shape) == image_shape(shape)
        if live_layout != layout or not same_image:
            raise ValueError(
                f"Expected the observations of {env.env_id}, {live_layout.images or live.shape}, "
                f"got {layout.images or shape}. If they were resized, stacked or made grey, pass "
                "--env none, and give the agent such frames yourself."
            )
        shape = live.shape
        channels = channels or _order_seen(channels_last(frames), channels_last(live[None]))
    channels = channels or default
    colour = image_shape(shape)[2] == 3
    if colour and channels is None:
        raise ValueError(
            "Expected to tell the order of the colours, but this format has red and blue either "
            "way round, and the game's screen does not settle it. Pass --channels rgb or bgr."
        )
    own, order = frames.shape[1:], -1 if colour and channels == "bgr" else 1

    def split(observation: Any) -> tuple[np.ndarray, np.ndarray]:
        frame, state = layout.split(observation)
        if frame.shape != own:
            raise ValueError(f"Expected frames of shape {own}, like the first, got {frame.shape}.")
        return in_layout(channels_last(_as_uint8(frame)[None])[..., ::order], shape)[0], state

    return layout, split


def _live_frame(settings: EnvSettings) -> tuple[Layout, np.ndarray]:
    with settings.make() as env:
        observation, _ = env.reset(seed=0)
        if hasattr(env.unwrapped, "ale"):  # some games start in other colours
            observation = [env.step(0)[0] for _ in range(8)][-1]
    layout = Layout.of(observation)
    return layout, np.asarray(layout.split(observation)[0])


def _order_seen(images: np.ndarray, live: np.ndarray) -> str | None:
    """Compare where the live frame's red and blue differ; return an order that clearly wins."""
    live = live[0].astype(int)
    telling = np.abs(live[..., 0] - live[..., -1]) > 32
    if live.shape[2] != 3 or telling.sum() < 50:
        return None
    rgb, bgr = (
        np.abs(images[:, telling][..., ::order] - live[telling]).mean((1, 2)).min()
        for order in (1, -1)
    )
    return "rgb" if DECISIVE * rgb < bgr else "bgr" if DECISIVE * bgr < rgb else None


def _as_uint8(frame: np.ndarray) -> np.ndarray:
    if frame.dtype == np.uint8:
        return frame
    with np.errstate(invalid="ignore"):
        narrow = frame.astype(np.uint8)
    if frame.dtype.kind not in "iuf" or not np.array_equal(narrow, frame):
        raise ValueError(
            f"Expected frames of whole numbers from 0 to 255, got {frame.dtype} from "
            f"{frame.min():g} to {frame.max():g}. Save the raw frames, before any scaling."
        )
    return narrow
