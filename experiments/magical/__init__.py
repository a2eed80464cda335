"""MAGICAL's three tasks. Importing this registers `MAGICAL/<Task>-v0`."""

import gymnasium as gym

TASKS = ("MoveToRegion", "MoveToCorner", "MatchRegions")

for task in TASKS:
    gym.register(f"MAGICAL/{task}-v0", f"{__name__}.env:MagicalEnv", kwargs={"task": task})
