"""Write this folder's files with the libraries whose pins keep them out of our environments.

pip install --no-deps --target d3 d3rlpy==2.8.1 gym gym-notices structlog colorama
    pip install --target d3 dataclasses-json
PYTHONPATH=d3 python -m tests.foreign.write d3rlpy
pip install --no-deps --target old imitation==0.3.2
PYTHONPATH=old python -m tests.foreign.write imitation
"""

import sys
from pathlib import Path

import numpy as np

from tests import plain

HERE = Path(__file__).parent


def episodes():
    """Return two episodes' T + 1 frames, actions and rewards."""
    return [
        (plain.sprites(n + 1, (10, 12, 3), seed=n), np.arange(n) % 3, np.arange(n) / 2)
        for n in (4, 6)
    ]


def d3rlpy():
    from d3rlpy.dataset import MDPDataset

    frames, actions, rewards = zip(*episodes(), strict=True)
    ends = np.arange(10) == 3, np.arange(10) == 9
    frames = np.concatenate([f[:-1] for f in frames]).transpose(0, 3, 1, 2)
    with (HERE / "d3rlpy.h5").open("w+b") as file:
        MDPDataset(frames, np.concatenate(actions), np.concatenate(rewards), *ends).dump(file)


def imitation():
    from imitation.data import types

    trajectories = [
        types.TrajectoryWithRew(frames, actions, None, len(actions) == 4, rewards)
        for frames, actions, rewards in episodes()
    ]
    types.save(HERE / "imitation.npz", trajectories)


if __name__ == "__main__":
    {"d3rlpy": d3rlpy, "imitation": imitation}[sys.argv[1]]()
