"""Foreseeing that a fit will not fit in memory."""

import bisect
import math
from pathlib import Path

import psutil

from tt_obs.tt.ice import IncrementalFit
from tt_obs.tt.sized import CEILING, SHORTEST_PIECE, SizedFit
from tt_obs.tt.table import LARGEST_TABLE

CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")
DAMPING = 0.5  # of the growth exponent so far: ranks level off as a game's screens are seen
SAFETY = 0.6  # of the limit is what a suggested size is expected to take


def usable_memory() -> int:
    """Return the bytes that this process could still take, inside its container if it has one."""
    free = int(psutil.virtual_memory().available)
    if CGROUP_LIMIT.exists() and (limit := CGROUP_LIMIT.read_text().strip()).isdigit():
        return min(free, int(limit) - int(psutil.Process().memory_info().rss))
    return free


class MemoryForecast:
    """Extrapolates a fit's ranks to its last frame, and stops it as soon as they look too large.

    Args:
        fit: The fit to watch.
        frame_count: All its frames, if known. Otherwise the forecast looks one batch ahead.
        limit: The bytes that it may take; by default, what is free now.
    """

    def __init__(self, fit: IncrementalFit, frame_count: int | None, limit: float | None) -> None:
        self._fit, self._frame_count = fit, frame_count
        self._limit = usable_memory() if limit is None else limit
        self._history: list[tuple[int, int]] = []

    def check(self, length: int) -> None:
        """Raise MemoryError unless the fit can go on to its end, with `length` frames next."""
        fit = self._fit
        if not fit.frame_count or not fit.latent_size:
            return
        self._history.append((fit.frame_count, fit.latent_size))
        end = self._frame_count or fit.frame_count + length
        size = int(fit.latent_size * (end / fit.frame_count) ** (DAMPING * self._exponent()))
        if isinstance(fit, SizedFit) and (fit.exact or size > fit.size):
            size, need = fit.size, self._sized_need(fit.size, length)
        else:
            need = self._need(size, length)
        if need <= self._limit:
            return
        fitting = bisect.bisect(
            range(1, size), SAFETY * self._limit, key=lambda n: self._sized_need(n, length)
        )
        remedy = f"latent_size={fitting} would fit" if fitting else "A smaller batch_size may fit"
        raise MemoryError(
            f"Expected the fit to stay within {self._limit / 1e9:.2f} GB, but after "
            f"{fit.frame_count:,} frames it is heading for a latent of {size:,} entries and "
            f"{need / 1e9:.2f} GB. {remedy}; a larger epsilon or tiles also need less."
        )

    def _exponent(self) -> float:
        frames, size = self._history[-1]
        earlier = [point for point in self._history if 2 * point[0] <= frames + 1]
        if not earlier:
            return 0.5
        # A jump, as after a title screen, is not a trend: a frame adds one direction at most.
        return min(1.0, math.log(size / earlier[-1][1]) / math.log(frames / earlier[-1][0] + 1e-9))

    def _sized_need(self, size: int, length: int) -> float:
        length = min(length, max(SHORTEST_PIECE, size))
        most = CEILING * size + length
        return self._need(most, length) + 16 * most**2 / len(self._fit.trains)

    def _need(self, size: float, length: int) -> float:
        """Estimate the peak bytes at a latent `size`, with batches of `length` frames."""
        fit, values = self._fit, math.prod(self._fit.tiling.shape)
        growth, need = size / fit.latent_size, length * values * (2.0 if fit.grouped else 20.0)
        for train in fit.trains:
            (rows, rank), channels = train.inner_shape, train.modes[-1]
            width, groups = growth * train.last.rank, rows or rank
            # Growing a core copies it, and the table is half its size again.
            if fit.grouped:
                groups = min(groups * max(growth, 1) ** 0.3, math.prod(train.modes[:-1]))
                short_side = min(length, channels * groups)
                need += 10 * channels * groups * width + 16 * length * (width + short_side)
            else:
                rank = int(min(growth * rank, rows))
                need += 8 * rank * (rows + channels * width) + min(
                    2 * values * width / len(fit.trains), LARGEST_TABLE
                )
        return need
