"""Procgen's easy games, through envpool. Needs the `procgen` extra."""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from tt_obs.checks import checked_choice, require
from tt_obs.envs.registration import PROCGEN_GAMES
from tt_obs.envs.rollout import Player
from tt_obs.suites.procgen_players import PLAYERS

LEVELS, FIRST_LEVELS = 100, {"train": 0, "test": 1000}


class ProcgenEnv(gym.Env[np.ndarray, Any]):
    """A game as colour frames of 64 x 64, on 100 levels: the "train" ones, or the "test" ones."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": []}  # type: ignore[misc]
    test_variants = ("test",)

    def __init__(self, game: str, variant: str = "train") -> None:
        self._game = checked_choice("a game", game, PROCGEN_GAMES)
        self._first = FIRST_LEVELS[checked_choice("a variant", variant, FIRST_LEVELS)]
        self._envpool = _envpool()
        self.observation_space = gym.spaces.Box(0, 255, (64, 64, 3), np.uint8)
        self.action_space = gym.spaces.Discrete(15)
        self._looks: list[dict[str, bool]] = [{}]  # a game runs for each

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, Any]:
        """Start a level."""
        super().reset(seed=seed)
        level = self._first + int(self.np_random.integers(LEVELS))
        name = f"{self._game.capitalize()}Easy-v0"
        common = {"start_level": level, "num_levels": 1, "channel_first": False}
        self._pools = [self._envpool.make(name, "gymnasium", **common | own) for own in self._looks]
        self._frames = [pool.reset()[0][0] for pool in self._pools]
        return self._frames[0], {"level": level}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Take an action. The last frame is shown twice, since Procgen draws the next level's."""
        results = [pool.step(np.array([action]).reshape(1)) for pool in self._pools]
        _, reward, terminated, truncated, _ = results[0]
        if not (terminated[0] or truncated[0]):
            self._frames = [result[0][0] for result in results]
        return self._frames[0].copy(), float(reward[0]), bool(terminated[0]), bool(truncated[0]), {}

    def scripted_player(self) -> Player:
        """Return the demonstrator, which watches a twin of each level in flat colours."""
        flat = {"use_backgrounds": False, "use_monochrome_assets": True, "restrict_themes": True}
        self._looks = [{}, flat]
        return PLAYERS[self._game](lambda: self._frames[1])


def _envpool() -> Any:
    try:
        envpool = require("envpool", "procgen")
        envpool.make_spec("CoinrunEasy-v0")  # loads the games' library
    except (ImportError, OSError) as error:
        if "Qt" not in f"{error} {error.__cause__}":
            raise
        raise ImportError(
            f"Expected Qt 5 for Procgen, got: {error}. On Debian or Ubuntu, run: "
            "apt install libqt5gui5"
        ) from error
    return envpool
