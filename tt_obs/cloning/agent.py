"""An encoder and a policy that play together from raw frames."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces

from tt_obs import files
from tt_obs.cloning.weights import Weights, affine_layers, hidden_sizes, logits_after
from tt_obs.demos.store import Demos
from tt_obs.encoders.base import Encoder
from tt_obs.encoders.loading import check_fingerprint, load_encoder
from tt_obs.envs.settings import EnvSettings
from tt_obs.wrappers.stacker import latent_space

if TYPE_CHECKING:
    from tt_obs.cloning.policy import LatentPolicy

ENCODER_FILE, POLICY_FILE = "encoder.safetensors", "policy.safetensors"


@dataclass(frozen=True)
class Origin:
    """What an agent learned from.

    Attributes:
        env: The settings that its demonstrations were played under.
        source: Who or what played them.
        demonstrator_score: Their mean score; None where noise or single lives would understate it.
        max_steps: The length at which they were cut, if any was.
    """

    env: EnvSettings
    source: str
    demonstrator_score: float | None
    max_steps: int | None

    @classmethod
    def of(cls, demos: Demos) -> "Origin":
        """Describe `demos`."""
        info = demos.info
        cut = not info.one_life and not all(episode.terminated for episode in demos)
        score = None if info.one_life or info.noise else float(np.mean(demos.scores))
        return cls(info.env, info.source, score, max(map(len, demos)) if cut else None)


class Agent:
    """Plays from raw frames: call `reset` at the start of a game, then `act` on each frame.

    Attributes:
        encoder: Its encoder.
        stack_size: Frames in an observation.
        origin: What it learned from.
        training: The recipe, and the setting that it chose.
    """

    def __init__(
        self, encoder: Encoder, weights: Weights, origin: Origin, training: dict[str, Any]
    ) -> None:
        self.stack_size, extra = divmod(weights["0.weight"].shape[1], encoder.latent_size)
        if extra:
            raise ValueError(
                f"Expected a policy for stacks of {encoder.latent_size} latent entries, got one "
                f"with {weights['0.weight'].shape[1]} inputs. Pass the encoder it was trained on."
            )
        self.encoder, self.origin, self.training = encoder, origin, training
        self._weights = weights
        self._policy: LatentPolicy | None = None
        self._actor: _Actor | None = None

    @classmethod
    def from_policy(cls, policy: "LatentPolicy", encoder: Encoder, demos: Demos) -> "Agent":
        """Make an agent of a `LatentPolicy` that was trained elsewhere, on `demos`."""
        if not hasattr(policy, "load_weights"):
            raise TypeError(
                f"Expected a tt_obs.LatentPolicy, got {type(policy).__name__}. Other policies play "
                "in the wrapped environment, as usual in SB3."
            )
        return cls(encoder, policy.weights(), Origin.of(demos), {"recipe": "custom"})

    @property
    def action_count(self) -> int:
        """The number of actions to choose from."""
        return len(self._weights["action.bias"])

    @property
    def policy(self) -> "LatentPolicy":
        """An SB3 policy for the wrapped environment. Changes to it count from the next `reset`."""
        if self._policy is None:
            from tt_obs.cloning.policy import LatentPolicy

            space, hidden = latent_space(self.encoder, self.stack_size), hidden_sizes(self._weights)
            self._policy = LatentPolicy(space, spaces.Discrete(self.action_count), hidden=hidden)
            self._policy.load_weights(self._weights)
        return self._policy

    def reset(self) -> None:
        """Start a new game."""
        self._refresh()
        if self._actor is not None:
            self._actor.reset()

    def act(self, frame: np.ndarray) -> int:
        """Return the likeliest action after the game's next frame."""
        if self._actor is None:
            self._actor = _Actor(self.encoder, self._weights)
        return int(self._actor.logits(frame).argmax())

    def save(self, folder: files.PathLike) -> None:
        """Write the policy and a copy of the encoder to a new folder, atomically."""
        self._refresh()
        settings = {"encoder": self.encoder.fingerprint, "training": self.training}
        with files.replacing(files.unused(folder, folder=True)) as draft:
            self.encoder.write(draft / ENCODER_FILE)
            settings["origin"] = asdict(self.origin)
            files.write(draft / POLICY_FILE, "policy", settings, self._weights)

    def _refresh(self) -> None:
        if self._policy is not None:
            now = self._policy.weights()
            if not all(np.array_equal(now[name], old) for name, old in self._weights.items()):
                self._actor = None
            self._weights = now

    def __reduce__(self) -> tuple[Any, ...]:
        self._refresh()
        return Agent, (self.encoder, self._weights, self.origin, self.training)


def load_agent(folder: files.PathLike, *, module: Any = None) -> Agent:
    """Open a folder that `Agent.save` wrote, or one that holds it as `agent`.

    `module` is passed to `load_encoder`.
    """
    folder = Path(folder)
    if (folder / "agent" / POLICY_FILE).is_file():
        folder /= "agent"
    stored = files.read(folder / POLICY_FILE, "policy")
    encoder = load_encoder(folder / ENCODER_FILE, module=module)
    with files.parsing(folder / POLICY_FILE, "policy"):
        fingerprint, origin = stored.settings["encoder"], stored.settings["origin"]
        origin = Origin(**origin | {"env": EnvSettings(**origin["env"])})
    check_fingerprint(encoder, fingerprint, f"the agent in {folder}")
    with files.parsing(folder / POLICY_FILE, "policy"):
        return Agent(encoder, stored.tensors, origin, stored.settings["training"])


class _Actor:
    """The policy with its first layer folded into the encoder.

    A frame's latent is never formed. The stream returns what the frame adds to the first layer
    from each place in the stack, and those are summed as the frame ages.
    """

    def __init__(self, encoder: Encoder, weights: Weights) -> None:
        self._layers = affine_layers(weights)
        matrix, bias = self._layers[0]
        places = matrix.reshape(len(bias), -1, encoder.latent_size)[:, ::-1] / np.float32(
            encoder.scale
        )
        self._bias = bias - (places @ encoder.center.astype(np.float64)).sum(1).astype(np.float32)
        self._stream = encoder.stream(places.transpose(2, 1, 0).reshape(encoder.latent_size, -1))
        self._shape = places.shape[1], len(bias)
        self._due: np.ndarray | None = None  # row k: what past frames add, k steps from now

    def reset(self) -> None:
        self._stream.reset()
        self._due = None

    def logits(self, frame: np.ndarray) -> np.ndarray:
        due = self._stream.encode(frame).reshape(self._shape)
        if self._due is None:  # the first frame fills the stack
            due = np.cumsum(due[::-1], axis=0)[::-1]
        else:
            due[:-1] += self._due[1:]
        self._due = due
        return logits_after(self._layers, due[0] + self._bias)
