"""Intervals for the mean of scores between 0 and 1, honest at few samples and at 0 or 100%.

Each bound adds one imagined sample at the far end of the scale, and takes a quantile of the Beta
distribution that has the mean and variance of a Bayesian bootstrap of the result. For one task of
right-or-wrong scores this is exactly the Clopper-Pearson interval.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float


class _Moments(NamedTuple):
    mean: float
    variance: float
    """Of the mean."""
    weight: float
    """The most that one sample counts for."""


def estimate(strata: Sequence[ArrayLike], confidence: float = 0.95, *, times: float = 1) -> Estimate:
    """The plain mean of the strata's means. No stratum may be empty. Each sample counts as `times` samples."""
    return _interval(_moments([np.asarray(stratum, dtype=float) for stratum in strata]), confidence, times)


def paired_estimate(strata: Sequence[ArrayLike], confidence: float = 0.95, *, times: float = 1) -> Estimate:
    """The same mean for differences from -1 to 1.

    Gains and losses each get the interval of a score, which is never empty however few samples flip.
    The two are joined by the method of variance estimates recovery (MOVER).
    """
    arrays = [np.asarray(stratum, dtype=float) for stratum in strata]
    gains, losses = (_moments([np.maximum(sign * array, 0) for array in arrays]) for sign in (1, -1))
    # No sample both gains and loses, so the two means pull against each other.
    opposed = sum(
        float(np.maximum(array, 0).mean() * np.maximum(-array, 0).mean()) / max(1, len(array) - 1)
        for array in arrays
    )
    spread = math.sqrt(gains.variance * losses.variance) * len(arrays) ** 2
    correlation = min(1.0, opposed / spread) if spread else 0.0
    gain, loss = (_interval(part, confidence, times) for part in (gains, losses))

    def joined(one: float, other: float) -> float:
        return math.sqrt(one**2 + other**2 + 2 * correlation * one * other)

    mean = gain.mean - loss.mean
    return Estimate(
        mean,
        max(-1.0, mean - joined(gain.mean - gain.low, loss.high - loss.mean)),
        min(1.0, mean + joined(gain.high - gain.mean, loss.mean - loss.low)),
    )


def _moments(arrays: Sequence[NDArray[np.float64]]) -> _Moments:
    mean = float(np.mean([scores.mean() for scores in arrays]))
    variance = 0.0
    for scores in arrays:
        n = len(scores)
        spread = float(scores.var())
        if len(arrays) > 1:
            # One sample shows no spread, so assume the most that the mean allows.
            spread = spread * n / (n - 1) if n > 1 else mean * (1 - mean)
        variance += spread / n / len(arrays) ** 2
    return _Moments(mean, variance, 1 / (len(arrays) * min(map(len, arrays))))


def _interval(moments: _Moments, confidence: float, times: float) -> Estimate:
    mean, variance, weight = moments.mean, moments.variance / times, moments.weight / times
    tail = (1 - confidence) / 2
    return Estimate(mean, _lower(mean, variance, weight, tail), 1 - _lower(1 - mean, variance, weight, tail))


def _lower(mean: float, variance: float, weight: float, tail: float) -> float:
    if mean <= 1e-12:
        return 0.0
    centre = mean / (1 + weight)
    spread = (variance + (weight * mean) ** 2 / (1 + weight)) / ((1 + weight) * (1 + 2 * weight))
    size = centre * (1 - centre) / spread - 1
    from scipy.special import betaincinv  # a quarter of a second that a run need not wait at its start

    return min(mean, float(betaincinv(centre * size, (1 - centre) * size, tail))) if size > 0 else 0.0
