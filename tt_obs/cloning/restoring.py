"""Building an agent's torch networks from its weights."""

from typing import Any

import numpy as np
import torch

from tt_obs.cloning.actors import StackActor
from tt_obs.cloning.design import ON_PIXELS, PREDICTOR, Design
from tt_obs.cloning.origin import Origin
from tt_obs.cloning.pixel_policy import PixelPolicy
from tt_obs.cloning.policy import (
    LatentPolicy,
    StoredPolicy,
    ViewPolicy,
    policy_on_views,
    viewer_for,
)
from tt_obs.cloning.weights import Weights, hidden_sizes
from tt_obs.encoders.base import Encoder
from tt_obs.encoders.trunks import Trunk
from tt_obs.observations import image_shape
from tt_obs.training import seeded
from tt_obs.wrappers.stacker import latent_space


def restored_policy(
    encoder: Encoder, weights: Weights, design: Design, origin: Origin
) -> StoredPolicy:
    """Return the SB3 policy for the wrapped environment."""
    network, stack_size, state_size = design.network, design.stack_size, origin.layout.state_size
    spaces = latent_space(encoder, stack_size, origin.layout), origin.action_space
    policy: StoredPolicy
    with seeded(0):  # its initial weights would otherwise use up the caller's random numbers
        if network == PREDICTOR:
            policy = LatentPolicy(*spaces, hidden=hidden_sizes(weights))
        elif network in ON_PIXELS:
            *sides, channels = image_shape(encoder.frame_shape)
            trunk = Trunk(network, (*sides, stack_size * channels), len(weights["trunk.head.bias"]))
            policy = PixelPolicy(trunk, encoder.frame_shape, state_size, origin.action_space)
        else:
            sizes: Any = {"stack_size": stack_size, "state_size": state_size}
            viewer = viewer_for(network, encoder)
            policy = ViewPolicy(*spaces, network=network, viewer=viewer, **sizes)
    policy.load_weights(weights)
    return policy


def restored_actor(
    encoder: Encoder, weights: Weights, design: Design, origin: Origin
) -> StackActor:
    """Return a convolutional policy that acts on raw frames. One on views forms no latent."""
    if design.network in ON_PIXELS:
        policy, stream = restored_policy(encoder, weights, design, origin), encoder.stream()
    else:
        sizes = design.stack_size, origin.layout.state_size
        with seeded(0):
            policy = policy_on_views(design.network, origin.action_space, *sizes)
        policy.load_weights(weights)
        stream = viewer_for(design.network, encoder).stream

    @torch.inference_mode()
    def outputs(inputs: np.ndarray) -> np.ndarray:
        return policy.outputs(torch.from_numpy(inputs[None]))[0].numpy()

    return StackActor(outputs, stream, design.stack_size)
