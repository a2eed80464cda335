"""Threads for compiled loops that release the GIL."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numba

T = TypeVar("T")
R = TypeVar("R")


def thread_count() -> int:
    """Return the usable cores, or `NUMBA_NUM_THREADS` where that is set."""
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def in_threads(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Map `function` over `items` on every core.

    Plain threads, unlike numba's own pool, survive a fork and calls from several threads.
    """
    items = list(items)
    if min(len(items), thread_count()) <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(function, items))


def shares(count: int, *, at_least: int) -> list[slice]:
    """Cut `range(count)` into a slice for each thread, none shorter than `at_least`."""
    parts = max(1, min(thread_count(), count // at_least))
    return [slice(*ends) for ends in pairwise(count * i // parts for i in range(parts + 1))]
