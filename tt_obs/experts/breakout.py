"""A scripted Breakout player that reads the screen."""

import numpy as np
from numpy.typing import NDArray

from tt_obs.experts.screen import RED, extent, first_pixel

FIRE, RIGHT, LEFT = 1, 2, 3

# Between the bricks and the paddle, the ball is the only thing that is not black.
OPEN_ROWS = slice(93, 189)
COURT_COLUMNS = slice(8, 152)
PADDLE_ROW = 190

# Positions are in pixels from the top left corner of that open area; leads are in steps.
COURT_MIDDLE = 72.0
RIGHT_WALL = 143.0
CONTACT_ROW = 92
BALL_HALF_WIDTH = 0.5

MAX_BALL_LEAD = 12.0
PADDLE_LEAD = 0.55
DEAD_ZONE = 5.0
# The forecast of a distant ball is rough, and chasing it makes the paddle oscillate.
DEAD_ZONE_PER_STEP = 2.5
WAITING_DEAD_ZONE = 20.0


class BreakoutPlayer:
    """Plays ``ALE/Breakout-v5`` from the last two frames.

    The player moves to where a falling ball will land and otherwise waits near the middle.
    It stands still with FIRE, which serves a new ball and does nothing during play.
    """

    def __init__(self) -> None:
        """Start with no frame seen."""
        self._ball: tuple[int, int] | None = None
        self._paddle: float | None = None

    def reset(self) -> None:
        """Forget the previous frame."""
        self._ball = None
        self._paddle = None

    def act(self, frame: NDArray[np.uint8]) -> int:
        """Choose an action.

        Args:
            frame: The raw (210, 160, 3) observation.

        Returns:
            The index of FIRE, RIGHT or LEFT in the minimal action set.
        """
        ball = first_pixel(frame[OPEN_ROWS, COURT_COLUMNS, RED] > 0)
        columns = extent(frame[PADDLE_ROW, COURT_COLUMNS, RED] > 0)
        paddle = None if columns is None else sum(columns) / 2
        last_ball, last_paddle = self._ball, self._paddle
        self._ball, self._paddle = ball, paddle
        if paddle is None:
            return FIRE

        target, dead_zone = COURT_MIDDLE, WAITING_DEAD_ZONE
        if ball is not None and last_ball is not None and ball[0] > last_ball[0]:
            target, steps = _forecast(last_ball, ball)
            dead_zone = DEAD_ZONE + DEAD_ZONE_PER_STEP * steps
        paddle_speed = 0.0 if last_paddle is None else paddle - last_paddle
        error = target - (paddle + PADDLE_LEAD * paddle_speed)
        if abs(error) <= dead_zone:
            return FIRE
        return RIGHT if error > 0 else LEFT


def _forecast(last_ball: tuple[int, int], ball: tuple[int, int]) -> tuple[float, float]:
    """Return the column a falling ball is heading for, and the steps until it is there."""
    (last_row, last_column), (row, column) = last_ball, ball
    steps = min(max(CONTACT_ROW - row, 0) / (row - last_row), MAX_BALL_LEAD)
    straight = column + BALL_HALF_WIDTH + steps * (column - last_column)
    return RIGHT_WALL - abs(RIGHT_WALL - abs(straight)), steps
