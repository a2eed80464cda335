"""An encoder and a policy that play together from raw frames."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from tt_obs import files
from tt_obs.actions import Action, choices, decide
from tt_obs.cloning.actors import PredictorActor, Restlessness, StackActor
from tt_obs.cloning.design import PREDICTOR, Design
from tt_obs.cloning.origin import Origin
from tt_obs.cloning.weights import Weights, widened
from tt_obs.demos.store import Demos
from tt_obs.encoders.base import Encoder
from tt_obs.encoders.loading import check_fingerprint, load_encoder
from tt_obs.encoders.tt import TTEncoder
from tt_obs.observations import Observation
from tt_obs.wrappers.single import LatentObservation
from tt_obs.wrappers.stacker import checked_layout

if TYPE_CHECKING:
    from tt_obs.cloning.policy import LatentPolicy, StoredPolicy

ENCODER_FILE, POLICY_FILE = "encoder.safetensors", "policy.safetensors"


class Agent:
    """Plays from raw frames: call `reset` at the start of a game, then `act` on each frame.

    Attributes:
        encoder: Its encoder.
        design: Its kind of policy.
        origin: What it learned from.
        training: The recipe, the setting that it chose, and the error of the frames it knows.
    """

    def __init__(
        self,
        encoder: Encoder,
        weights: Weights,
        design: Design,
        origin: Origin,
        training: dict[str, Any],
    ) -> None:
        inputs = design.stack_size * encoder.latent_size + origin.layout.state_size
        if design.network == PREDICTOR and weights["0.weight"].shape[1] != inputs:
            raise ValueError(
                f"Expected a policy for stacks of {encoder.latent_size} latent entries, got one "
                f"with {weights['0.weight'].shape[1]} inputs. Pass the encoder it was trained on."
            )
        self.encoder, self.design, self.origin, self.training = encoder, design, origin, training
        self._weights, self._restlessness = weights, Restlessness()
        self._policy: StoredPolicy | None = None
        self._actor: PredictorActor | StackActor | None = None

    @classmethod
    def from_policy(cls, policy: "LatentPolicy", encoder: Encoder, demos: Demos) -> "Agent":
        """Make an agent of a `LatentPolicy` that was trained elsewhere, on `demos`."""
        weights: Weights = getattr(policy, "weights", dict)()
        if "0.weight" not in weights:
            raise TypeError(
                f"Expected a tt_obs.LatentPolicy, got {type(policy).__name__}. Other policies play "
                "in the wrapped environment, as usual in SB3."
            )
        origin = Origin.of(demos)
        design = _predictor_design(weights, encoder, origin)
        return cls(encoder, weights, design, origin, {"recipe": "custom"})

    @property
    def stack_size(self) -> int:
        """Frames in an observation."""
        return self.design.stack_size

    @property
    def weights(self) -> Weights:
        """The policy's weights, with any changes that were made to `policy`."""
        if self._policy is not None:
            now = self._policy.weights()
            if not all(np.array_equal(now[name], old) for name, old in self._weights.items()):
                self._actor = None
            self._weights = now
        return self._weights

    @property
    def policy(self) -> "StoredPolicy":
        """An SB3 policy for the wrapped environment. Changes to it count from the next `reset`."""
        if self._policy is None:
            from tt_obs.cloning.restoring import restored_policy

            self._policy = restored_policy(self.encoder, self._weights, self.design, self.origin)
        return self._policy

    def tunable(self, *_: Any, **__: Any) -> "StoredPolicy":
        """Stand in for a policy class: `PPO(agent.tunable, env)` trains this agent in place.

        Batch norm and dropout stay as in play, or PPO would update another policy than it ran.
        """
        self.policy.settled = True
        return self.policy

    def check_env(self, env: gym.Env[Any, Any]) -> None:
        """Raise ValueError if `env` contradicts the settings that this agent was trained under."""
        if found := self.origin.contradictions(env):
            raise ValueError(
                f"Expected the environment that the agent was trained in, got one with "
                f"{'; '.join(found)}. Use those settings, or train on demonstrations from this one."
            )
        checked_layout(env.observation_space, self.encoder, report_error=False)

    def wrap(self, env: gym.Env[Any, Any] | None = None, **options: Any) -> LatentObservation:
        """Return the agent's own environment, or `env` once checked, wrapped for `policy`."""
        env = self.origin.settings(None, None).make() if env is None else env
        self.check_env(env)
        return LatentObservation(env, self.encoder, self.stack_size, **options)

    def widened(self, encoder: TTEncoder) -> "Agent":
        """Return this agent on an encoder that `fit_tt(start=agent.encoder)` made.

        A predictor gives the new entries no weight, and so acts as before. A network on views keeps
        its weights, and sees the same picture with the detail that was missing.
        """
        places, weights = encoder.places_of(self.encoder), self.weights
        if self.design.network == PREDICTOR:
            weights = widened(weights, places, encoder.latent_size, self.stack_size)
        return Agent(encoder, weights, self.design, self.origin, self.training)

    def seed(self, seed: int) -> None:
        """Decide the actions that a restless agent draws from here on."""
        self._restlessness.generator = np.random.default_rng([seed, 2])

    def reset(self) -> None:
        """Start a new game."""
        self._restlessness.reset()
        if self.weights and self._actor is not None:  # reading the weights notices any change
            self._actor.reset()

    def act(self, frame: Observation, *, deterministic: bool = False) -> Action:
        """Return the likeliest action after the game's next observation.

        Unless `deterministic`, a restless agent draws one instead when the game seems stuck.
        """
        space, (frame, state) = self.origin.action_space, self.origin.layout.split(frame)
        if self._actor is None:
            self._actor = self._new_actor()
        outputs = self._actor.outputs(frame, state)
        if self.design.restless and not deterministic and choices(space):
            outputs = self._restlessness.stirred(frame, state, outputs)
        return decide(space, outputs)

    def save(self, folder: files.PathLike) -> None:
        """Write the policy and a copy of the encoder to a new folder, atomically."""
        settings = {"encoder": self.encoder.fingerprint, "training": self.training}
        settings |= {"design": asdict(self.design), "origin": self.origin.to_json()}
        with files.replacing(files.unused(folder, folder=True)) as draft:
            self.encoder.write(draft / ENCODER_FILE)
            files.write(draft / POLICY_FILE, "policy", settings, self.weights)

    def _new_actor(self) -> PredictorActor | StackActor:
        if self.design.network == PREDICTOR:
            return PredictorActor(self.encoder, self._weights, self.stack_size)
        from tt_obs.cloning.restoring import restored_actor

        return restored_actor(self.encoder, self._weights, self.design, self.origin)

    def __reduce__(self) -> tuple[Any, ...]:
        return Agent, (self.encoder, self.weights, self.design, self.origin, self.training)


def load_agent(folder: files.PathLike, *, module: Any = None) -> Agent:
    """Open a folder that `Agent.save` wrote, or one that holds it as `agent`.

    `module` is passed to `load_encoder`.
    """
    folder = Path(folder)
    if (folder / "agent" / POLICY_FILE).is_file():
        folder /= "agent"
    stored = files.read(folder / POLICY_FILE, "policy")
    encoder = load_encoder(folder / ENCODER_FILE, module=module)
    settings, weights = stored.settings, stored.tensors
    with files.parsing(folder / POLICY_FILE, "policy"):
        fingerprint = settings["encoder"]
    check_fingerprint(encoder, fingerprint, f"the agent in {folder}")
    with files.parsing(folder / POLICY_FILE, "policy"):
        if "design" in settings:
            origin, design = Origin.from_json(settings["origin"]), Design(**settings["design"])
        else:  # version 1 had only predictors, and only discrete actions
            actions = {"action_space": {"type": "Discrete", "n": len(weights["action.bias"])}}
            origin = Origin.from_json(settings["origin"] | actions)
            design = _predictor_design(weights, encoder, origin)
        return Agent(encoder, weights, design, origin, settings["training"])


def _predictor_design(weights: Weights, encoder: Encoder, origin: Origin) -> Design:
    latents = weights["0.weight"].shape[1] - origin.layout.state_size
    return Design(PREDICTOR, max(1, latents // encoder.latent_size))
