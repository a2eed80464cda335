"""SB3 Atari checkpoints as demonstrators: they see their own 84 x 84 view of the raw game."""

import io
import json
import pickle
import re
import zipfile
from collections import deque
from pathlib import Path
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.torch_layers import NatureCNN
from torch import nn

from tt_obs.actions import output_count
from tt_obs.checks import require
from tt_obs.envs.settings import EnvSettings
from tt_obs.files import FormatError

SIDE = 84
LARGEST_MEMBER = 1 << 30  # bytes
# For each algorithm: its features, its hidden layers, its output layer if apart, their activation.
LAYOUTS = (
    ("q_net.features_extractor.", "q_net.q_net.", None, "ReLU"),
    ("pi_features_extractor.", "mlp_extractor.policy_net.", "action_net.", "Tanh"),
    ("features_extractor.", "mlp_extractor.policy_net.", "action_net.", "Tanh"),
)


def zoo_checkpoint(game: str) -> Path:
    """Download the RL Zoo's DQN for an Atari game, or find it in Hugging Face's cache."""
    hub, name = require("huggingface_hub", "zoo"), f"dqn-{game}NoFrameskip-v4"
    try:
        return Path(hub.hf_hub_download(f"sb3/{name}", f"{name}.zip"))
    except Exception as error:  # the hub's errors share no base with its HTTP client's
        raise ConnectionError(
            f"Expected to download sb3/{name} from huggingface.co, got {type(error).__name__}. "
            "Check the connection and that the zoo has this game, or pass a checkpoint's path."
        ) from error


def read_network(path: Path) -> tuple[nn.Module, int, int]:
    """Return the network of a DQN, PPO or A2C checkpoint, its stack size and its actions.

    Only weights and plain JSON are read. The pickled parts could run code, and break across
    versions.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            if max(member.file_size for member in archive.infolist()) > LARGEST_MEMBER:
                raise ValueError("a part of it is over 1 GiB")
            state = torch.load(io.BytesIO(archive.read("policy.pth")), "cpu", weights_only=True)
            options = json.loads(archive.read("data")).get("policy_kwargs", {})
        return _assemble(state, options)
    except (
        zipfile.BadZipFile,
        pickle.UnpicklingError,
        LookupError,
        RuntimeError,
        ValueError,
    ) as error:
        raise FormatError(
            f"Expected an SB3 DQN, PPO or A2C checkpoint with a CnnPolicy for 84 x 84 frames at "
            f"{path}, got something else ({str(error).splitlines()[0]}). For other models, load "
            "the model yourself and pass it, or a function, as the expert."
        ) from error


class PooledFrames(gym.Wrapper[Any, Any, Any, Any]):
    """Skips frames exactly as ALE does, and keeps the maximum of the last two for the expert."""

    def __init__(self, settings: EnvSettings) -> None:
        self._skip = settings.kwargs.get("frameskip")
        if not isinstance(self._skip, int) or settings.kwargs.get("obs_type", "rgb") != "rgb":
            raise ValueError(
                f"Expected an Atari game with colour frames and a fixed frame skip for a "
                f"checkpoint, got {settings.env_id} with {dict(settings.kwargs)}."
            )
        super().__init__(settings.make(frameskip=1))

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        """Reset the game."""
        self.pooled, self.info = self.env.reset(**arguments)
        return self.pooled, self.info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Repeat the action, and return the last frame unchanged."""
        total, frame = 0.0, None
        for _ in range(self._skip or 1):
            before = frame
            frame, reward, terminated, truncated, self.info = self.env.step(action)
            total += float(reward)
        assert frame is not None
        self.pooled = frame if before is None else np.maximum(before, frame)
        return frame, total, terminated, truncated, self.info


class CheckpointPlayer:
    """Plays as SB3's `AtariWrapper` and `VecFrameStack` would have the network play.

    Attributes:
        env: The game that it must be played in.
    """

    def __init__(self, path: Path, settings: EnvSettings) -> None:
        self._cv2 = require("cv2", "zoo")
        self._network, depth, actions = read_network(path)
        self.env = PooledFrames(settings)
        if actions != output_count(self.env.action_space):
            raise ValueError(
                f"Expected a checkpoint with the {output_count(self.env.action_space)} actions of "
                f"{settings.env_id}, got {actions} in {path}. Check the game."
            )
        atari: Any = self.env.unwrapped
        self._opening = [1, 2] if "FIRE" in atari.get_action_meanings() else []
        self._stack = np.zeros((1, depth, SIDE, SIDE), np.float32)
        self._forced: deque[int] = deque()
        self._lives = 0

    def reset(self) -> None:
        """Start a game."""
        self._start_life(self._opening)

    def act(self, frame: np.ndarray) -> int:
        """Return the network's best action on the pooled frame that `env` holds."""
        if 0 < self.env.info["lives"] < self._lives:
            self._start_life([0, *self._opening])
        self._lives = self.env.info["lives"]
        if self._forced:
            return self._forced.popleft()
        grey = self._cv2.cvtColor(self.env.pooled, self._cv2.COLOR_RGB2GRAY)
        self._stack[0, :-1] = self._stack[0, 1:]
        self._stack[0, -1] = self._cv2.resize(
            grey, (SIDE, SIDE), interpolation=self._cv2.INTER_AREA
        )
        with torch.no_grad():
            return int(self._network(torch.from_numpy(self._stack / 255)).argmax())

    def _start_life(self, forced: list[int]) -> None:
        self._forced, self._lives, self._stack[:] = deque(forced), 0, 0


def _assemble(
    state: dict[str, torch.Tensor], options: dict[str, Any]
) -> tuple[nn.Module, int, int]:
    def under(prefix: str) -> dict[str, torch.Tensor]:
        return {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}

    layouts = [layout for layout in LAYOUTS if f"{layout[0]}cnn.0.weight" in state]
    if not layouts or under("lstm_actor."):
        raise ValueError("its network is not a plain NatureCNN")
    features, hidden, output, activation = layouts[0]
    if named := re.search(r"torch\.nn\.[\w.]*\.(\w+)'", str(options.get("activation_fn"))):
        activation = named[1]
    depth, width = under(features)["cnn.0.weight"].shape[1], len(under(features)["linear.0.bias"])
    network = nn.Sequential(NatureCNN(gym.spaces.Box(0, 255, (depth, SIDE, SIDE), np.uint8), width))
    network[0].load_state_dict(under(features))
    layers = [under(f"{hidden}{2 * i}.") for i in range(len(under(hidden)) // 2)]
    for index, weights in enumerate(layers + ([under(output)] if output else [])):
        if index:
            network.append(vars(nn.modules.activation)[activation]())
        actions, inputs = weights["weight"].shape
        network.append(nn.Linear(inputs, actions))
        network[-1].load_state_dict(weights)
    return network.eval(), depth, actions
