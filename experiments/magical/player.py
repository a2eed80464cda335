"""One scripted demonstrator for MAGICAL's three tasks. Places are complex numbers."""

import cmath
from typing import Any

FORWARD, BACKWARD, LEFT, RIGHT, CLOSE = 1, 2, 3, 6, 9  # an action is their sum
CORNER = complex(-0.8, 0.8)


class MagicalPlayer:
    """Drives to the goal region, or fetches each block that belongs in it or in the corner."""

    GRIP = 0.33  # from the robot's centre to a block between its fingers

    def __init__(self, game: Any) -> None:
        self._game = game

    def reset(self) -> None:
        """Do nothing: it acts on the present state alone."""

    def act(self, frame: Any) -> int:
        """Return the next action."""
        entities = self._game._entities
        regions = [entity for entity in entities if hasattr(entity, "goal_body")]
        blocks = [entity for entity in entities if hasattr(entity, "shape_body")]
        goal = complex(*regions[0].goal_body.position) if regions else CORNER
        if not blocks:
            return self._drive(goal) if abs(self._seen(goal)) > 0.15 else 0
        if regions:
            blocks = [block for block in blocks if block.colour_name == regions[0].colour_name]
        places = [complex(*block.shape_body.position) for block in blocks]
        if not (waiting := [place for place in places if abs(place - goal) > 0.25]):
            return 0
        block = min(waiting, key=lambda place: abs(self._seen(place)))
        if abs(self._seen(block) - self.GRIP) < 0.11:
            return CLOSE + self._drive(goal)
        if any(abs(self._seen(place) - self.GRIP) < 0.2 for place in {*places} - {*waiting}):
            return BACKWARD  # let go of one that has arrived
        return self._drive(block)

    def _seen(self, place: complex) -> complex:
        """Return a place as the robot sees it: real is ahead, and imaginary is to the left."""
        body = self._game._robot.robot_body
        return (place - complex(*body.position)) / cmath.rect(1, body.angle + cmath.pi / 2)

    def _drive(self, place: complex) -> int:
        bearing = cmath.phase(self._seen(place))
        turn = bearing - 0.15 * self._game._robot.robot_body.angular_velocity
        steering = 0 if abs(turn) < 0.15 else LEFT if turn > 0 else RIGHT
        return steering + FORWARD * (abs(bearing) < 0.5)
