"""The paper's Atari Games Dataset: a folder of numbered images and an archive for each life."""

import re
from functools import partial
from pathlib import Path

from tt_obs.demos.formats import pictures
from tt_obs.demos.formats.npz import columns
from tt_obs.demos.formats.source import Source, Take, by_number
from tt_obs.envs.settings import EnvSettings

FOLDERS = "*-recorded_images-*"


def read(root: Path) -> Source:
    """Describe one game's folder."""
    takes, names = [], set()
    for folder in by_number(root.glob(FOLDERS)):
        name, _, number = folder.name.rpartition("-recorded_images-")
        archive = root / f"{name}_{number}.npz"
        actions, taken, rewards = columns(
            archive, "model selected actions", "taken actions", "rewards"
        )
        if actions is None:
            raise ValueError(f"Expected 'model selected actions' in {archive}. Copy it again.")
        frames = partial(map, pictures.decode_image, pictures.numbered_images(folder))
        takes.append(Take(str(folder), frames, actions, rewards, taken=taken))
        names.add(re.sub(r"(NoFrameskip)?-v\d+$", "", name))
    if len(names) > 1:
        raise ValueError(f"Expected one game in {root}, got {sorted(names)}. Import each apart.")
    env = EnvSettings.named_by_file(names.pop())
    return Source(
        takes, env, action_set="minimal", frame_skip=4, channels=None, info={"one_life": True}
    )
