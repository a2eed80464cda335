"""The kinds of policy that an agent can hold."""

from dataclasses import dataclass

from tt_obs.checks import checked_choice
from tt_obs.wrappers.stacker import checked_stack_size

PREDICTOR, ON_VIEWS, ON_PIXELS = "predictor", ("screen", "nature"), ("residual", "small")


@dataclass(frozen=True)
class Design:
    """What kind of policy an agent's weights are for.

    Attributes:
        network: "predictor", the paper's on latents; "screen" or "nature", on views; or
            "residual" or "small", a trunk on whole frames.
        stack_size: Frames in an observation.
        restless: Whether it draws discrete actions by chance while the game shows nothing new.
    """

    network: str = PREDICTOR
    stack_size: int = 4
    restless: bool = False

    def __post_init__(self) -> None:
        checked_choice("a network", self.network, (PREDICTOR, *ON_VIEWS, *ON_PIXELS))
        checked_stack_size(self.stack_size)
