"""A scripted Space Invaders player.

Bombs are drawn on alternate frames, which a frame skip of four hides, so they cannot be dodged
by sight. They fall straight down from a column, though, so just ahead of a marching column is
a safe place from which a shot still clips it.
"""

import numpy as np

from tt_obs.experts.sprites import Frame, find_box, runs

NOOP, FIRE, RIGHT, LEFT, RIGHT_FIRE, LEFT_FIRE = range(6)
MOVE = {0: NOOP, 1: RIGHT, -1: LEFT}
MOVE_AND_FIRE = {0: FIRE, 1: RIGHT_FIRE, -1: LEFT_FIRE}
PLAYER_RED, ALIEN_RED = 50, 134
SKY_TOP, PLAYER_TOP, GROUND = 26, 185, 195
MIN_X, MAX_X = 37, 119
FIRST_ROW_BOTTOM, ROW_PITCH, DROP = 40, 18, 10
# The aliens drop each time they turn, so their height tells which way they march.
HEADINGS = {(FIRST_ROW_BOTTOM + DROP * turns) % ROW_PITCH: (-1) ** turns for turns in range(9)}
ALIEN_PIXELS = 35
# Pixels marched per row that a shot climbs, by the most aliens left at which it applies.
LEADS = ((1, 0.3), (2, 0.2), (4, 0.12), (7, 0.07), (21, 0.03), (36, 0.016))
STAND_OFF = 3.0
MUZZLE = 1
AIM_TOLERANCE, FIRE_TOLERANCE = 1.5, 2.5
LOW_ALIEN_Y = 150


class SpaceInvadersPlayer:
    """Stands just ahead of the nearest column of aliens and shoots its leading edge."""

    def reset(self) -> None:
        """Start a game; this player keeps no memory."""

    def act(self, frame: Frame) -> int:
        """Return the action to take on this frame."""
        red = frame[:GROUND, :, 0].copy()
        player = find_box(red[PLAYER_TOP:] == PLAYER_RED)
        aliens = red == ALIEN_RED
        aliens[:SKY_TOP] = False
        rows = runs(aliens.any(axis=1), gap=2)
        if player is None or not rows:
            return NOOP
        top, bottom = rows[-1]
        heading = HEADINGS.get(bottom % ROW_PITCH, 1)
        count = round(np.count_nonzero(aliens) / ALIEN_PIXELS)
        lead = next((lead for most, lead in LEADS if count <= most), 0.0)

        # The game ends when an alien lands, so a low row comes first.
        targets = aliens[top:] if bottom > LOW_ALIEN_Y else aliens
        spots = []
        for left, right in runs(targets.any(axis=0), gap=3):
            climb = int(aliens[::-1, left : right + 1].any(axis=1).argmax())
            spots.append((left + right) / 2 - MUZZLE + heading * (STAND_OFF + lead * climb))
        reachable = [x for x in spots if MIN_X <= x <= MAX_X] or spots
        offset = min((x - player.x for x in reachable), key=abs)
        move = (offset > AIM_TOLERANCE) - (offset < -AIM_TOLERANCE)
        return (MOVE_AND_FIRE if abs(offset) <= FIRE_TOLERANCE else MOVE)[move]
