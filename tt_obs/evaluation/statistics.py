"""Means, standard errors and the paper's normalised score."""

import math
from collections.abc import Sequence

import numpy as np


def standard_error(values: Sequence[float]) -> float | None:
    """Return the standard error of the mean, or None for a single value."""
    return float(np.std(values, ddof=1)) / math.sqrt(len(values)) if len(values) > 1 else None


def normalized_score(score: float, random: float, demonstrator: float | None) -> float | None:
    """Return 0 for random play and 1 for the demonstrator; None unless it beats random play."""
    if demonstrator is None or demonstrator <= random:
        return None
    return (score - random) / (demonstrator - random)
