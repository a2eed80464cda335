"""A small pixel game with every kind of observation and action: steer a square onto a goal."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

ID = "Toy-v0"
SIZE, CELLS = (23, 29), (3, 3)
ACTIONS = {
    "discrete": spaces.Discrete(9),
    "multi-discrete": spaces.MultiDiscrete([3, 3]),
    "multi-binary": spaces.MultiBinary(4),
    "continuous": spaces.Box(-2, 2, (2,)),
}


class Toy(gym.Env):
    """With `looks="dict"`, the goal is not drawn: only the state, in odd units, tells it."""

    def __init__(self, actions="discrete", looks="colour"):
        self.actions, self.looks = actions, looks
        self.action_space = ACTIONS[actions]
        shape = {"grey": SIZE, "first": (3, *SIZE)}.get(looks, (*SIZE, 3))
        self.observation_space = spaces.Box(0, 255, shape, np.uint8)
        if looks == "dict":
            goal = spaces.Box(0, 1e5, (2,))
            self.observation_space = spaces.Dict({"screen": self.observation_space, "goal": goal})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.goal = self.np_random.integers(0, CELLS, (2, 2))
        return self._observe(), {}

    def step(self, action):
        move = {
            "discrete": lambda: np.subtract(divmod(action, 3), 1),
            "multi-discrete": lambda: np.subtract(action, 1),
            "multi-binary": lambda: np.subtract(action[:2], action[2:], dtype=int),
            "continuous": lambda: np.rint(np.clip(action, -2, 2) / 2).astype(int),
        }[self.actions]()
        self.place = np.clip(self.place + move, 0, np.subtract(CELLS, 1))
        reached = np.array_equal(self.place, self.goal)
        if reached:
            self.goal = self.np_random.integers(0, CELLS, 2)
        return self._observe(), float(reached), False, False, {}

    def _observe(self):
        frame = np.full((*SIZE, 3), (10, 20, 90), np.uint8)
        squares = [(self.goal, 5, (20, 120, 20))] * (self.looks != "dict") + [(self.place, 3, 255)]
        for (row, column), side, colour in squares:
            frame[7 * row : 7 * row + side, 7 * column : 7 * column + side] = colour
        if self.looks == "dict":
            return {"screen": frame, "goal": (5e4 + 100 * self.goal).astype(np.float32)}
        layouts = {"grey": frame[..., 1], "first": frame.transpose(2, 0, 1)}
        return layouts.get(self.looks, frame).copy()


def expert(actions="discrete", looks="colour"):
    def act(observation):
        frame = observation["screen"] if looks == "dict" else observation
        green = frame if looks == "grey" else frame[1] if looks == "first" else frame[..., 1]
        if looks == "dict":
            goal = (observation["goal"] - 5e4) / 100
        else:
            goal = np.argwhere(green == 120)[0] // 7
        move = np.sign(goal - np.argwhere(green == 255)[0] // 7).astype(int)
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
