"""A scripted Q*bert player."""

from tt_obs.experts.sprites import Box, Frame, find_box, find_boxes

NOOP, FIRE, UP, RIGHT, LEFT, DOWN = range(6)
PLAYER_RED = 181
ENEMY_RED = 146
SCORE = (slice(6, 13), slice(33, 42))
ROW_Y = (36, 64, 93, 122, 151, 180)
ROW_X = (
    (77,),
    (65, 93),
    (53, 77, 105),
    (41, 65, 93, 117),
    (29, 53, 77, 105, 129),
    (17, 41, 65, 93, 117, 141),
)
# The centre of each cube's top, by row and place in the row.
CUBES = {(r, c): (x, ROW_Y[r]) for r, xs in enumerate(ROW_X) for c, x in enumerate(xs)}
HOPS = {DOWN: (1, 0), RIGHT: (1, 1), LEFT: (-1, -1), UP: (-1, 0)}
SPRITE_LIFT = 9
TOP_SIDE = 5  # Far enough from the centre that a sprite's feet do not hide the colour.
DANGER_COST = (100, 50)  # By hops from an enemy.
BOTTOM_BONUS = 0.1

Cube = tuple[int, int]


def _cube_under(sprite: Box) -> Cube:
    row = min(range(len(ROW_Y)), key=lambda r: abs(ROW_Y[r] - SPRITE_LIFT - sprite.y))
    return row, min(range(row + 1), key=lambda c: abs(ROW_X[row][c] - sprite.x))


def _hops(a: Cube, b: Cube) -> int:
    return abs(a[1] - b[1]) + abs(a[0] - a[1] - b[0] + b[1])


class QbertPlayer:
    """Hops to the nearest cube that lacks the goal colour, keeping clear of purple enemies."""

    def __init__(self) -> None:
        """Create a player that is ready for a game."""
        self._goal = 0

    def reset(self) -> None:
        """Forget the goal colour."""
        self._goal = 0

    def act(self, frame: Frame) -> int:
        """Return the action to take on this frame."""
        red = frame[:, :, 0].copy()
        # The score is drawn in the goal colour, but it blinks.
        self._goal = int(red[SCORE].max()) or self._goal
        player = find_box(red == PLAYER_RED)
        if player is None:
            return NOOP
        here = _cube_under(player)
        enemies = [_cube_under(box) for box in find_boxes(red == ENEMY_RED)]
        todo = [
            cube
            for cube, (x, y) in CUBES.items()
            if cube != here and red.item(y, x - TOP_SIDE) != self._goal
        ]

        costs: dict[int, float] = {}
        for action, (down, right) in HOPS.items():
            cube = (here[0] + down, here[1] + right)
            if cube in CUBES:
                gaps = [_hops(cube, enemy) for enemy in enemies]
                danger = sum(DANGER_COST[gap] for gap in gaps if gap < len(DANGER_COST))
                work = min((_hops(cube, t) - BOTTOM_BONUS * t[0] for t in todo), default=0)
                costs[action] = danger + work
        return min(costs, key=costs.__getitem__)
