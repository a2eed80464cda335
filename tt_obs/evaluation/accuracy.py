"""How often an agent chooses the demonstrated action."""

import numpy as np
from gymnasium import spaces

from tt_obs.cloning.agent import Agent
from tt_obs.demos.store import Demos, as_demos
from tt_obs.files import PathLike

TOLERANCE = 0.05  # of an axis's range, within which a continuous action is the same


def action_accuracy(agent: Agent, demos: Demos | PathLike) -> float:
    """Return the share of steps in `demos` whose action is `agent`'s likeliest."""
    demos, matches = as_demos(demos), 0
    space, tolerance = demos.info.action_space, np.zeros(())
    if isinstance(space, spaces.Box):
        widths = space.high.astype(float) - space.low
        tolerance = TOLERANCE * np.where(np.isfinite(widths), widths, 2)
    for index, episode in enumerate(demos):
        agent.reset()
        pairs = zip(episode.actions, demos.observations(index), strict=False)
        chosen = np.array([agent.act(seen, deterministic=True) for _, seen in pairs])
        same = np.abs(chosen - episode.actions) <= tolerance
        matches += int(same.reshape(len(episode), -1).all(1).sum())
    return matches / sum(map(len, demos))
