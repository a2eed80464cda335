"""A scripted Beam Rider player."""

from tt_obs.experts.sprites import Box, Frame, find_box, find_boxes, shades

NOOP, FIRE, TORPEDO, RIGHT, LEFT = range(5)
PLAYER_RED, SAUCER_RED = 210, 236
SPACE_RED, GRID_RED, LASER_RED = 0, 45, 198
HARMLESS_REDS = shades(SPACE_RED, GRID_RED, LASER_RED)
FIELD_TOP, FIELD_BOTTOM = 52, 164
SHIP_TOP, SHIP_BOTTOM = 168, 180
BEAMS = (-2, -1, 0, 1, 2)
CENTRE_X = 84
SHIP_SPACING = 25.5
# The beams fan out: their spacing grows linearly with the screen row.
SPACING_AT_TOP, SPACING_PER_ROW = 6.2, 0.118
DANGER_Y, SAUCER_DANGER_Y, BLOCKED_Y = 95, 135, 135
ON_BEAM = 0.3
HIT_WIDTH = 0.6
DANGER_COST = 20


def _beam(sprite: Box) -> float:
    return (sprite.x - CENTRE_X) / (SPACING_AT_TOP + SPACING_PER_ROW * sprite.y)


class BeamRiderPlayer:
    """Moves to the beam of the closest saucer and fires, avoiding beams that carry a threat."""

    def reset(self) -> None:
        """Start a game; this player keeps no memory."""

    def act(self, frame: Frame) -> int:
        """Return the action to take on this frame."""
        red = frame[:, :, 0].copy()
        ship = find_box(red[SHIP_TOP:SHIP_BOTTOM] == PLAYER_RED)
        if ship is None:
            return RIGHT
        here = (ship.x - CENTRE_X) / SHIP_SPACING
        field = red[FIELD_TOP:FIELD_BOTTOM]
        white = field == SAUCER_RED
        saucers = find_boxes(white, FIELD_TOP)
        others = find_boxes(~(HARMLESS_REDS.take(field) | white), FIELD_TOP)
        threats = [(_beam(b), b.y) for b in others if b.y > DANGER_Y]
        threats += [(_beam(b), b.y) for b in saucers if b.y > SAUCER_DANGER_Y]
        targets = [_beam(b) for b in saucers if b.y <= SAUCER_DANGER_Y]
        wish = targets[-1] if targets else 0.0

        def cost(beam: int) -> float:
            total = abs(beam - wish) + abs(beam - here) / 2
            for place, y in threats:
                crossed = min(here, beam) < place < max(here, beam)
                if abs(place - beam) < HIT_WIDTH:
                    total += DANGER_COST * y / FIELD_BOTTOM
                elif crossed and y > BLOCKED_Y and abs(place - here) > HIT_WIDTH:
                    total += DANGER_COST
            return total

        offset = min(BEAMS, key=cost) - here
        if abs(offset) > ON_BEAM:
            return RIGHT if offset > 0 else LEFT
        return FIRE if any(abs(t - here) < HIT_WIDTH for t in targets) else NOOP
