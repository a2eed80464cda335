"""Clocks, memory readings and fresh processes."""

import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

import gymnasium as gym
import numpy as np

T = TypeVar("T")
Result = dict[str, Any]


def timed(function: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """Return the median seconds of `repeats` calls, and the last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def seconds_each(function: Callable[[Any], object], items: Any, repeats: int = 3) -> float:
    """Return the mean seconds of a call on each item, in the median pass."""

    def one_pass() -> None:
        for item in items:
            function(item)

    return timed(one_pass, repeats)[0] / len(items)


def isolated(function: Callable[..., T], *arguments: Any) -> T:
    """Call `function` in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_bytes() -> int:
    """Return this process's peak resident memory, mapped files included."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


class Playback(gym.Env[np.ndarray, Any]):
    """Serves recorded frames in a loop, so that a wrapper can be timed without an emulator."""

    def __init__(self, frames: np.ndarray) -> None:
        self.observation_space = gym.spaces.Box(0, 255, frames.shape[1:], np.uint8)
        self.action_space = gym.spaces.Discrete(2)
        self._frames, self._time = frames, 0

    def reset(self, **_: Any) -> tuple[np.ndarray, dict[str, Any]]:
        """Return to the first frame."""
        self._time = 0
        return self._frames[0], {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Serve the next frame."""
        self._time += 1
        return self._frames[self._time % len(self._frames)], 0.0, False, False, {}
