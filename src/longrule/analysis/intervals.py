"""Intervals for the mean of scores between 0 and 1, honest at few samples and at 0 or 100%.

Each bound adds one imagined sample at the far end of the scale, and takes a quantile of the Beta
distribution that has the mean and variance of a Bayesian bootstrap of the result. For one task of
right-or-wrong scores this is exactly the Clopper-Pearson interval.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float


def estimate(strata: Sequence[ArrayLike], confidence: float = 0.95) -> Estimate:
    """The plain mean of the strata's means. No stratum may be empty."""
    arrays = [np.asarray(stratum, dtype=float) for stratum in strata]
    mean = float(np.mean([scores.mean() for scores in arrays]))
    variance = 0.0
    for scores in arrays:
        n = len(scores)
        spread = float(scores.var())
        if len(arrays) > 1:
            # One sample shows no spread, so assume the most that the mean allows.
            spread = spread * n / (n - 1) if n > 1 else mean * (1 - mean)
        variance += spread / n / len(arrays) ** 2
    weight = 1 / (len(arrays) * min(map(len, arrays)))
    tail = (1 - confidence) / 2
    return Estimate(mean, _lower(mean, variance, weight, tail), 1 - _lower(1 - mean, variance, weight, tail))


def percent_estimate(strata: Sequence[Sequence[float]]) -> Estimate | None:
    """From 0 to 100; None if a stratum is empty."""
    return Estimate(*(100 * value for value in estimate(strata))) if all(strata) else None


def _lower(mean: float, variance: float, weight: float, tail: float) -> float:
    if mean <= 1e-12:
        return 0.0
    centre = mean / (1 + weight)
    spread = (variance + (weight * mean) ** 2 / (1 + weight)) / ((1 + weight) * (1 + 2 * weight))
    size = centre * (1 - centre) / spread - 1
    return min(mean, float(betaincinv(centre * size, (1 - centre) * size, tail))) if size > 0 else 0.0
