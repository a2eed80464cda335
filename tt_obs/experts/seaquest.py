"""A scripted Seaquest player."""

from tt_obs.experts.sprites import Box, Frame, find_boxes, shades

NOOP = 0
# Each action fires while it moves by (right, down).
ACTIONS = {
    (0, 0): 1,
    (0, -1): 10,
    (1, 0): 11,
    (-1, 0): 12,
    (0, 1): 13,
    (1, -1): 14,
    (-1, -1): 15,
    (1, 1): 16,
    (-1, 1): 17,
}
PLAYER_RED, DIVER_RED, WATER_RED, OXYGEN_RED = 187, 66, 0, 214
HARMLESS_REDS = shades(PLAYER_RED, DIVER_RED, WATER_RED)
SURFACE, SEA_TOP, SEA_BOTTOM = 46, 58, 153
OXYGEN_LOW = (172, 62)  # A pixel about a fifth of the way along the gauge.
HOME_X, HOME_Y = 84, 110
HULL_DROP = 2  # Torpedoes leave from below the sprite's centre.
AIM_TOLERANCE, HOME_TOLERANCE = 3, 8
FIRING_RANGE = 40
CLEAR_X, CLEAR_Y = 17, 12
LOOKAHEAD = 6
OVERLAP_COST = 3
DEPTH_COST = 3  # Torpedoes cover horizontal distance, but depth has to be travelled.


def _sign(value: float, tolerance: float) -> int:
    return (value > tolerance) - (value < -tolerance)


def _attack(player: Box, enemies: list[Box]) -> tuple[int, int]:
    """Return the move that lines up on the enemy that is quickest to reach."""
    if not enemies:
        return _sign(HOME_X - player.x, HOME_TOLERANCE), _sign(HOME_Y - player.y, HOME_TOLERANCE)
    target = min(enemies, key=lambda e: DEPTH_COST * abs(e.y - player.y) + abs(e.x - player.x))
    ahead, below = target.x - player.x, target.y - player.y - HULL_DROP
    down = _sign(below, AIM_TOLERANCE)
    if abs(below) > CLEAR_Y and abs(ahead) < FIRING_RANGE:
        return _sign(HOME_X - player.x, HOME_TOLERANCE), down
    return _sign(ahead, 0), down


class SeaquestPlayer:
    """Shoots the nearest enemy, avoids collisions and surfaces when oxygen runs low."""

    def reset(self) -> None:
        """Start a game; this player keeps no memory."""

    def act(self, frame: Frame) -> int:
        """Return the action to take on this frame."""
        red = frame[:, :, 0].copy()
        hulls = find_boxes(red[SURFACE:SEA_BOTTOM] == PLAYER_RED, SURFACE)
        player = max(hulls, key=lambda box: box.width, default=None)
        if player is None:
            return NOOP
        enemies = find_boxes(~HARMLESS_REDS.take(red[SEA_TOP:SEA_BOTTOM]), SEA_TOP)
        wish = _attack(player, enemies) if red[OXYGEN_LOW] == OXYGEN_RED else (0, -1)
        near = [
            (e.x - player.x, e.y - player.y)
            for e in enemies
            if abs(e.x - player.x) < CLEAR_X + LOOKAHEAD
            and abs(e.y - player.y) < CLEAR_Y + LOOKAHEAD
        ]

        def cost(move: tuple[int, int]) -> float:
            dx, dy = move[0] * LOOKAHEAD, move[1] * LOOKAHEAD
            overlap = sum(
                max(0, min(CLEAR_X - abs(x - dx), CLEAR_Y - abs(y - dy))) for x, y in near
            )
            return OVERLAP_COST * overlap + abs(move[0] - wish[0]) + abs(move[1] - wish[1])

        return ACTIONS[min(ACTIONS, key=cost)]
