"""A scripted Ms. Pac-Man player."""

import numpy as np

from tt_obs.experts.sprites import Frame, Mask, find_box, shades

NOOP, UP, RIGHT, LEFT, DOWN = range(5)
PLAYER_RED = 210
GHOST_REDS = shades(200, 198, 84, 180)
EDIBLE_GHOST_RED = 66
MAZE_BOTTOM = 170
# Every maze is a grid whose cells are each all wall or all corridor; these are the centres.
CELL_X = np.array([*range(9, 74, 8), *range(85, 150, 8)])
CELL_Y = np.arange(7, MAZE_BOTTOM, 12)
# Two rows per cell: one alone would miss a ghost that is between cells.
GHOST_Y = np.concatenate([CELL_Y - 3, CELL_Y + 3])
WALL_Y = CELL_Y - 5
# A set of cells is an integer with a bit per cell; the padding of each row stops wrap-around.
STRIDE = 24
MOVES = {UP: -STRIDE, RIGHT: 1, LEFT: -1, DOWN: STRIDE}
SAFE_STEPS = 7
SEARCH_STEPS = 40


def _cells(grid: Mask) -> int:
    return int.from_bytes(np.packbits(grid, axis=1, bitorder="little").tobytes(), "little")


def _spread(cells: int) -> int:
    return cells | cells << 1 | cells >> 1 | cells << STRIDE | cells >> STRIDE


def _rate(reach: int, corridors: int, ghosts: int, food: int) -> tuple[int, int]:
    """Rate a first step by how long it outruns the ghosts, then by how soon it finds food."""
    distance = SEARCH_STEPS
    for step in range(SEARCH_STEPS):
        if step < SAFE_STEPS:
            ghosts = _spread(ghosts) & corridors
            reach &= ~ghosts
            if not reach:
                return step, -distance
        if reach & food:
            distance = min(distance, step)
        if step >= max(distance, SAFE_STEPS):
            break
        reach = _spread(reach) & corridors & ~ghosts
    return SAFE_STEPS, -distance


class MsPacmanPlayer:
    """Heads for the nearest pellet or edible ghost by a way that no ghost can cut off."""

    def __init__(self) -> None:
        """Create a player that is ready for a game."""
        self._earlier_ghosts = (0, 0)

    def reset(self) -> None:
        """Forget where the ghosts were."""
        self._earlier_ghosts = (0, 0)

    def act(self, frame: Frame) -> int:
        """Return the action to take on this frame."""
        red = frame[:MAZE_BOTTOM, :, 0].copy()
        player = find_box(red == PLAYER_RED)
        if player is None:
            return NOOP
        row = int(np.abs(CELL_Y + 0.5 - player.y).argmin())
        column = int(np.abs(CELL_X + 0.5 - player.x).argmin())
        here = row * STRIDE + column

        columns, wall = red[:, CELL_X], red[1, 0]
        corridors = _cells(columns[WALL_Y] != wall)
        probes = columns[GHOST_Y].reshape(2, len(CELL_Y), -1)
        seen = _cells(GHOST_REDS.take(probes).any(axis=0))
        # Ghosts that are level with each other take turns to be drawn.
        last, before_last = self._earlier_ghosts
        ghosts, self._earlier_ghosts = seen | last | before_last, (seen, last)
        edible = (probes == EDIBLE_GHOST_RED).any(axis=0)
        food = _cells((columns[CELL_Y] == wall) | edible) & corridors

        ratings = {
            action: _rate(1 << here + offset, corridors, ghosts, food)
            for action, offset in MOVES.items()
            if here + offset >= 0 and corridors >> here + offset & 1
        }
        return max(ratings, key=ratings.__getitem__, default=NOOP)
