"""A scripted Pong player that reads the screen."""

import numpy as np
from numpy.typing import NDArray

from tt_obs.experts.screen import RED, extent, first_pixel

NOOP, UP, DOWN = 0, 2, 3

COURT_ROWS = slice(34, 194)
COURT_MIDDLE = 80.0
BALL_RED = 236
BALL_HALF_HEIGHT = 1.5
PADDLE_RED = 92
PADDLE_COLUMN = 141
PADDLE_HALF_HEIGHT = 7.5

# Distances are in pixels and leads in steps.
BALL_LEAD = 1.45
PADDLE_LEAD = 0.7
DEAD_ZONE = 12.0
AIM_OFFSET = -1.2
# Overshooting towards the nearer wall meets the ball with the paddle's inner edge, which
# sends it steeply across the court, where the opponent cannot keep up.
AIM_GAIN = 0.05


class PongPlayer:
    """Plays ``ALE/Pong-v5`` by thresholding a linear function of the last two frames.

    The player follows the ball in both directions and does not predict bounces. Players that
    wait for the ball or predict bounces score more, but are much harder to clone.
    """

    def __init__(self) -> None:
        """Start with no frame seen."""
        self._ball: float | None = None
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
            The index of NOOP, up or down in the minimal action set.
        """
        court = frame[COURT_ROWS, :, RED]
        ball, paddle = _ball_height(court), _paddle_height(court)
        last_ball, last_paddle = self._ball, self._paddle
        self._ball, self._paddle = ball, paddle
        if paddle is None:
            return NOOP

        target = COURT_MIDDLE
        if ball is not None and last_ball is not None:
            aim = AIM_OFFSET + AIM_GAIN * (ball - COURT_MIDDLE)
            target = ball + BALL_LEAD * (ball - last_ball) + aim
        paddle_speed = 0.0 if last_paddle is None else paddle - last_paddle
        error = target - (paddle + PADDLE_LEAD * paddle_speed)
        if abs(error) <= DEAD_ZONE:
            return NOOP
        return DOWN if error > 0 else UP


def _ball_height(court: NDArray[np.uint8]) -> float | None:
    """Return the row of the ball's centre, or None between points."""
    pixel = first_pixel(court == BALL_RED)
    return None if pixel is None else pixel[0] + BALL_HALF_HEIGHT


def _paddle_height(court: NDArray[np.uint8]) -> float | None:
    """Return the row of the paddle's centre, or None before it is drawn."""
    rows = extent(court[:, PADDLE_COLUMN] == PADDLE_RED)
    if rows is None:
        return None
    top, bottom = rows
    # The paddle can slide partly behind a wall, so measure from an end that is visible.
    return bottom - PADDLE_HALF_HEIGHT if top == 0 else top + PADDLE_HALF_HEIGHT
