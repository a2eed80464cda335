"""d3rlpy's replay buffers, as `ReplayBuffer.dump` writes them."""

from contextlib import ExitStack
from functools import partial
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from tt_obs.checks import checked_count
from tt_obs.demos.formats import hdf5
from tt_obs.demos.formats.source import MOST_EPISODES, Source, Take


def read(path: Path, stack: ExitStack) -> Source:
    """Describe a file."""
    file = hdf5.open_file(path, stack)
    episodes = checked_count(
        "episodes", hdf5.whole(file, "num_episodes").item(), most=MOST_EPISODES
    )
    return Source(
        [
            Take(
                f"episode {i} of {path}",
                partial(_observations, file, f"observations_{i}"),
                hdf5.whole(file, f"actions_{i}"),
                hdf5.whole(file, f"rewards_{i}"),
                bool(hdf5.whole(file, f"terminated_{i}")),
            )
            for i in range(episodes)
        ]
    )


def _observations(file: Any, name: str) -> Any:
    """Return an episode's frames. Tuple observations become dictionaries, keyed by position."""
    parts = list(takewhile(file.__contains__, (f"{name}_{j}" for j in count())))
    if not parts:
        return hdf5.rows(file, name)
    tuples = zip(*(hdf5.rows(file, part) for part in parts), strict=True)
    return ({str(j): value for j, value in enumerate(values)} for values in tuples)
