"""Standard errors, Welch's test and the paper's normalised score."""

import math
from collections.abc import Sequence

import numpy as np


def standard_error(values: Sequence[float]) -> float | None:
    """Return the standard error of the mean, or None for a single value."""
    return float(np.std(values, ddof=1)) / math.sqrt(len(values)) if len(values) > 1 else None


def welch_greater(values: Sequence[float], baseline: Sequence[float]) -> float | None:
    """Return the one-sided p of Welch's test that `values` have the higher mean.

    It is None without two of each, or where neither varies.
    """
    if min(len(values), len(baseline)) < 2 or not (np.ptp(values) or np.ptp(baseline)):
        return None
    from scipy.stats import ttest_ind_from_stats

    own, other = ((np.mean(v), np.std(v, ddof=1), len(v)) for v in (values, baseline))
    return float(ttest_ind_from_stats(*own, *other, equal_var=False, alternative="greater").pvalue)


def normalized_score(score: float, random: float, demonstrator: float | None) -> float | None:
    """Return 0 for random play and 1 for the demonstrator; None unless it beats random play."""
    if demonstrator is None or demonstrator <= random:
        return None
    return (score - random) / (demonstrator - random)
