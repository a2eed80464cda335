"""A small pixel game with every kind of observation and action: steer a square onto a goal."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

ID = "Toy-v0"
SIZE = (23, 29)
ACTIONS = {
    "discrete": spaces.Discrete(9),
    "multi-discrete": spaces.MultiDiscrete([3, 3]),
    "multi-binary": spaces.MultiBinary(4),
    "continuous": spaces.Box(-2, 2, (2,)),
}


class Toy(gym.Env):
    """With `looks="dict"`, the goal is not drawn: only the state, in odd units, tells it."""

    def __init__(self, actions="discrete", looks="colour", speed=1):
        self.actions, self.looks, self.speed = actions, looks, speed
        self.action_space = ACTIONS[actions]
        shape = {"grey": SIZE, "first": (3, *SIZE)}.get(looks, (*SIZE, 3))
        self.observation_space = spaces.Box(0, 255, shape, np.uint8)
        if looks == "dict":
            goal = spaces.Dict({"goal": spaces.Box(0, 1e5, (2,))})
            self.observation_space = spaces.Dict({"screen": self.observation_space, "task": goal})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.goal = self.np_random.integers(0, np.subtract(SIZE, 3), (2, 2))
        return self._observe(), {}

    def step(self, action):
        move = {
            "discrete": lambda: np.subtract(divmod(action, 3), 1),
            "multi-discrete": lambda: np.subtract(action, 1),
            "multi-binary": lambda: np.subtract(action[:2], action[2:], dtype=int),
            "continuous": lambda: np.rint(np.clip(action, -2, 2) / 2).astype(int),
        }[self.actions]()
        before = np.abs(self.goal - self.place).sum()
        self.place = np.clip(self.place + self.speed * move, 0, np.subtract(SIZE, 3))
        return (
            self._observe(),
            float(before - np.abs(self.goal - self.place).sum()),
            False,
            False,
            {},
        )

    def _observe(self):
        frame = np.full((*SIZE, 3), (10, 20, 90), np.uint8)
        if self.looks != "dict":
            frame[self.goal[0] : self.goal[0] + 3, self.goal[1] : self.goal[1] + 3] = (20, 120, 20)
        frame[self.place[0] : self.place[0] + 3, self.place[1] : self.place[1] + 3] = 255
        if self.looks == "dict":
            return {"screen": frame, "task": {"goal": (5e4 + 100 * self.goal).astype(np.float32)}}
        return {"grey": frame[..., 1], "first": frame.transpose(2, 0, 1)}.get(
            self.looks, frame
        ).copy()


def expert(actions="discrete", looks="colour"):
    def act(observation):
        frame = observation["screen"] if looks == "dict" else observation
        green = frame if looks == "grey" else frame[1] if looks == "first" else frame[..., 1]
        place = np.argwhere(green == 255).mean(0)
        if looks == "dict":
            goal = (observation["task"]["goal"] - 5e4) / 100 + 1
        else:
            goal = np.argwhere(green == 120).mean(0) if np.any(green == 120) else place
        move = np.sign(np.rint(goal - place)).astype(int)
        return {
            "discrete": 3 * move[0] + move[1] + 4,
            "multi-discrete": move + 1,
            "multi-binary": np.concatenate([move > 0, move < 0]),
            "continuous": 2.0 * move,
        }[actions]

    return act


def record(out, actions="discrete", looks="colour", **options):
    import tt_obs

    kwargs = {"actions": actions, "looks": looks}
    return tt_obs.record(ID, expert(**kwargs), out=out, env_kwargs=kwargs, **options)


if ID not in gym.registry:
    gym.register(ID, f"{__name__}:Toy", max_episode_steps=16)
