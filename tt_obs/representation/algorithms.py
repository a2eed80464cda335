"""The named algorithms. The first five are those that the EIRLI paper compares."""

from tt_obs.checks import checked_choice
from tt_obs.representation.augmentations import STANDARD
from tt_obs.representation.composition import Algorithm, Gaussian, Momentum, Queue
from tt_obs.representation.decoders import ActionConditioning, ActionHead, Pixels, Projection
from tt_obs.representation.losses import CEB, VAE, Bootstrap, InfoNCE, Reconstruction
from tt_obs.representation.pairs import Dynamics, InverseDynamics, SameFrame, TemporalOffset

ALGORITHMS = {
    "dynamics": Algorithm(Dynamics(), Reconstruction(), (ActionConditioning(), Pixels())),
    "inverse-dynamics": Algorithm(InverseDynamics(), Reconstruction(), (ActionHead(),)),
    "simclr": Algorithm(SameFrame(), InfoNCE("symmetric"), (Projection(),), augmentation=STANDARD),
    "temporal-cpc": Algorithm(TemporalOffset(8), InfoNCE(), augmentation=STANDARD),
    "vae": Algorithm(SameFrame(), VAE(), (Pixels(),), Gaussian()),
    "moco": Algorithm(SameFrame(), InfoNCE("queue"), (), Momentum(), STANDARD, Queue()),
    "byol": Algorithm(
        SameFrame(), Bootstrap(), (Projection(), Projection(shared=False)), Momentum(0.99), STANDARD
    ),
    "ceb": Algorithm(TemporalOffset(), CEB(), (Projection(),), Gaussian()),
    "temporal-vae": Algorithm(TemporalOffset(), VAE(), (Pixels(),), Gaussian()),
    "action-cpc": Algorithm(Dynamics(), InfoNCE(), (ActionConditioning(),), augmentation=STANDARD),
}


def checked_algorithm(algorithm: str | Algorithm) -> Algorithm:
    """Return an algorithm, given it or its name."""
    if isinstance(algorithm, Algorithm):
        return algorithm
    return ALGORITHMS[checked_choice("an algorithm", algorithm, ALGORITHMS)]


def name_of(algorithm: Algorithm) -> str:
    """Return an algorithm's name, or "custom"."""
    return next((name for name, known in ALGORITHMS.items() if known == algorithm), "custom")
