"""How often an agent chooses the demonstrated action."""

from tt_obs.cloning.agent import Agent
from tt_obs.demos.store import Demos, as_demos
from tt_obs.files import PathLike


def action_accuracy(agent: Agent, demos: Demos | PathLike) -> float:
    """Return the share of steps in `demos` at which `agent` acts as the demonstrator did."""
    demos, matches = as_demos(demos), 0
    for episode in demos:
        agent.reset()
        frames = (frame for chunk in episode.chunks() for frame in chunk)
        pairs = zip(episode.actions.tolist(), frames, strict=False)
        matches += sum(agent.act(frame) == action for action, frame in pairs)
    return matches / sum(map(len, demos))
