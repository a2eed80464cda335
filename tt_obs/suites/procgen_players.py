"""Demonstrators for Procgen. They read a picture in which each kind of thing has one colour."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.ndimage

Cell = tuple[int, int]  # row and column
EMPTY, PLAYER, PINK, BLUE, OLIVE, CYAN = 0, 0x7FFF7F, 0xFFBFBF, 0x7F7FFF, 0xBFBF3F, 0x3FBFFF
MOVES = ((0, 1), (0, -1), (-1, 0), (1, 0))


class _FlatPlayer(ABC):
    def __init__(self, picture: Callable[[], np.ndarray]) -> None:
        self._picture = picture

    def reset(self) -> None:
        self._time, self._before = 0, 32.0

    def act(self, frame: Any) -> int:
        self._time += 1
        right, up = self._move(self._picture() @ np.array([1 << 16, 1 << 8, 1]))
        return int(3 * (right + 1) + up + 1)

    @abstractmethod
    def _move(self, colours: np.ndarray) -> tuple[int, int]:
        """Return -1, 0 or 1 for right, and for up."""


class CoinRunPlayer(_FlatPlayer):
    """Runs right, and jumps at walls, pits and hazards. It stands at rows 29-34, columns 30-33."""

    WALLS, CRATE, SELF = (0x7F3F3F, 0xBFFF7F), 0xBF3F7F, 0xFFBF7F

    def _move(self, colours: np.ndarray) -> tuple[int, int]:
        solid = np.isin(colours, self.WALLS)
        ground = solid | (colours == self.CRATE)
        deadly = ~ground & ~np.isin(colours, (EMPTY, PINK, self.SELF))
        rows, columns = np.nonzero(colours == PINK)
        standing = ground[35:37, 30:34].any()
        if len(rows) and columns.mean() < 36 and rows.mean() > 26:  # the coin is below or behind
            return int(np.sign(round((columns.mean() - 33) / 4))), -1
        if standing:
            pit = not ground[35:, 36].any() or deadly[35:52, 34:42].any()
            return 1, int(solid[29:35, 34:41].any() or deadly[27:35, 34:42].any() or pit)
        floor = 35 + ground[35:].argmax(0)  # of each column
        safe = [not deadly[35 : floor[x], x].any() and ground[35:, x].any() for x in range(30, 46)]
        lands_here = all(safe[:7]) and floor[32] < 48
        return -1 if lands_here and not all(safe[7:]) else 1, 0


class FruitBotPlayer(_FlatPlayer):
    """Plans a path up the screen, by dynamic programming over bands of three rows."""

    FOOD, REACH = 0x7F3F7F, 4  # columns that it counts on moving in a band

    def _move(self, colours: np.ndarray) -> tuple[int, int]:
        columns = np.nonzero(colours == PLAYER)[1]
        place = columns.mean() if len(columns) else self._before
        speed, self._before = (place - self._before) * (self._time > 1), place
        near = scipy.ndimage.maximum_filter
        gains = (colours == OLIVE) - 3.0 * near(colours == self.FOOD, 7)
        gains = gains - 100 * near(colours == PINK, (7, 9))
        values = np.zeros(64)
        for row in range(1, 56, 3):
            values = gains[row] + 0.97 * near(values, 2 * self.REACH + 1)
        ends = np.rint(place + speed + 5.4 * np.array([0, -1, 1])).clip(2, 61).astype(int)
        return (0, -1, 1)[int(values[ends].argmax())], 0


class JumperPlayer(_FlatPlayer):
    """Heads through the visible cave for the point that the compass shows, hopping as needed."""

    NEEDLE, DIAL, BAR_SCALE = 0xFCBA03, (9.0, 54.5), 9.4

    def _move(self, colours: np.ndarray) -> tuple[int, int]:
        needle = np.argwhere(colours[:17] == self.NEEDLE).mean(0) - self.DIAL
        distance = self.BAR_SCALE * (1 + (colours[17:21] == self.NEEDLE).sum(1).max())
        goal = 32 + distance * needle / (np.hypot(*needle) or 1)
        if (colours == PINK).any():
            goal = np.argwhere(colours == PINK).mean(0)
        free = np.isin(colours, (EMPTY, PLAYER, PINK))[2::3, 2::3]
        ways = _ways((10, 10), lambda _, to: bool(free[to]), len(free))
        path = ways[min(ways, key=lambda cell: float(np.hypot(*(3 * np.array(cell) + 2 - goal))))]
        if len(path) < 3 and distance > 20:  # a dead end, so sweep to and fro
            return (1, -1)[self._time // 25 % 2], 1
        down, right = np.subtract(path[min(3, len(path) - 1)], 10)
        spikes = (colours[28:42, 24:41] == BLUE).any()
        return int(np.sign(right)), int(down < 0 or spikes)


class MinerPlayer(_FlatPlayer):
    """Digs to the nearest diamond, and at last to the exit, clear of what may fall."""

    def _move(self, colours: np.ndarray) -> tuple[int, int]:
        middles = (6.4 * np.arange(10) + 3).astype(int)
        grid = colours[np.ix_(middles, middles)]
        loose = np.pad(np.isin(grid, (PINK, BLUE)), ((2, 0), (0, 0)))  # row r + 2 is row r
        empty = np.pad(grid == EMPTY, ((1, 0), (0, 0)))
        struck = (loose[1:-1] & empty[1:]) | (loose[:-2] & empty[:-1])

        def safe(start: Cell, to: Cell) -> bool:
            followed = to[0] > start[0] and loose[start[0] + 1, start[1]]
            return bool(grid[to] != PINK and not struck[to] and not followed)

        for row, column in np.argwhere(grid == PLAYER)[:1]:
            wanted = BLUE if (grid == BLUE).any() else CYAN
            for cell, path in _ways((row, column), safe, 10).items():
                if grid[cell] == wanted:
                    return path[1][1] - column, row - path[1][0]
        return MOVES[self._time * 7 // 5 % 4]  # walled in, or hidden by the exit: push about


def _ways(start: Cell, allowed: Callable[[Cell, Cell], bool], size: int) -> dict[Cell, list[Cell]]:
    """Return a shortest path to each cell that can be reached, the nearest first."""
    paths, queue = {start: [start]}, deque([start])
    while queue:
        cell = queue.popleft()
        for down, right in MOVES:
            to = cell[0] + down, cell[1] + right
            if to not in paths and min(to) >= 0 and max(to) < size and allowed(cell, to):
                paths[to] = [*paths[cell], to]
                queue.append(to)
    return paths


PLAYERS: dict[str, Callable[[Callable[[], np.ndarray]], _FlatPlayer]] = {
    "coinrun": CoinRunPlayer,
    "fruitbot": FruitBotPlayer,
    "jumper": JumperPlayer,
    "miner": MinerPlayer,
}
