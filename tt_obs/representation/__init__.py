"""Representation learning from interchangeable parts, after EIRLI (Chen et al., 2021)."""

from tt_obs.representation.algorithms import ALGORITHMS
from tt_obs.representation.augmentations import (
    STANDARD,
    Affine,
    Augmentation,
    Blur,
    ColourJitter,
    Erase,
    Flip,
    Noise,
)
from tt_obs.representation.composition import Algorithm, Gaussian, Momentum, Plain, Queue
from tt_obs.representation.decoders import (
    ActionConditioning,
    ActionHead,
    Decoder,
    Pixels,
    Projection,
)
from tt_obs.representation.losses import (
    CEB,
    VAE,
    Bootstrap,
    Consistency,
    InfoNCE,
    Loss,
    Outputs,
    Reconstruction,
)
from tt_obs.representation.pairs import Dynamics, InverseDynamics, SameFrame, TemporalOffset

__all__ = [
    "ALGORITHMS",
    "CEB",
    "STANDARD",
    "VAE",
    "ActionConditioning",
    "ActionHead",
    "Affine",
    "Algorithm",
    "Augmentation",
    "Blur",
    "Bootstrap",
    "ColourJitter",
    "Consistency",
    "Decoder",
    "Dynamics",
    "Erase",
    "Flip",
    "Gaussian",
    "InfoNCE",
    "InverseDynamics",
    "Loss",
    "Momentum",
    "Noise",
    "Outputs",
    "Pixels",
    "Plain",
    "Projection",
    "Queue",
    "Reconstruction",
    "SameFrame",
    "TemporalOffset",
]
