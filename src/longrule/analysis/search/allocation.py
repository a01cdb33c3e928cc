"""How to share a batch between the tasks. These are guesses: they set the cost, never the error rate."""

import math
from typing import NamedTuple

import numpy as np

from longrule.analysis.search.betting import Floats

_PROFILE_PRIOR = 0.25
"""Samples' worth of belief that a task is like the others."""
_LENGTH_PRIOR = 6.0
"""Samples' worth of belief that a task ranks here as it does at other lengths."""
_LEAST_SHARE = 0.15
"""Of an even share. A task that looks perfect may not be."""
_HAYSTACK_CORRELATION = 0.2


class Belief(NamedTuple):
    means: Floats
    variances: Floats
    mean: float
    deviation: float
    """Of one draw, if the tasks are drawn in the best proportions."""
    error: float
    """Of `mean`."""


def worth(questions: Floats) -> Floats:
    """How many single samples say as much about a task's mean as one haystack of so many questions."""
    return questions / (1 + (questions - 1) * _HAYSTACK_CORRELATION)


def belief(own: Floats, nearby: Floats, draws: Floats) -> Belief:
    """`own` and `nearby` have three rows by task: the count of scores, their sum, and the sum of x(1 - x).

    They are weighted by `worth`; `draws` is the plain count.
    """
    counts, sums = own[0], own[1]
    all_counts, all_sums, all_partial = own + nearby
    overall = (float(all_sums.sum()) + 0.8) / (float(all_counts.sum()) + 1)
    profile = (all_sums + _PROFILE_PRIOR * overall) / (all_counts + _PROFILE_PRIOR)
    spread = profile * (1 - profile)
    # The profile comes partly from other lengths, so move its odds to this length's level.
    shift = float(sums.sum() - counts @ profile) / (float(counts @ spread) + 1)
    lifted = profile * math.exp(max(-3.0, min(3.0, shift)))
    means = (sums + _LENGTH_PRIOR * lifted / (lifted + 1 - profile)) / (counts + _LENGTH_PRIOR)
    # Partial credit varies less than right-or-wrong scores with the same mean.
    variances = means * (1 - means) * np.maximum(1 - all_partial / ((all_counts + 1) * spread), 0.05) + 1e-4
    tasks = len(means)
    return Belief(
        means,
        variances,
        mean=float(means.sum()) / tasks,
        deviation=float(np.sqrt(variances).sum()) / tasks,
        error=math.sqrt(float(((variances + 0.02) / (draws + 1)).sum())) / tasks,
    )


def chance_above(guess: Belief, threshold: float) -> float:
    return 0.5 * math.erfc((threshold - guess.mean) / guess.error / math.sqrt(2))


def shares(guess: Belief, threshold: float, gap: float, thrift: Floats) -> Floats:
    """Neyman's allocation, with more for tasks that have room to overturn the likely verdict.

    A pass must rule out that the perfect tasks sometimes miss, while a fail can nearly ignore them.
    """
    passing = chance_above(guess, threshold)
    room = passing * guess.means**2 + (1 - passing) * (1 - guess.means) ** 2
    weights = np.sqrt(guess.variances + min(1.0, gap / guess.deviation) ** 2 * room) * thrift
    weights = np.maximum(weights, _LEAST_SHARE * float(weights.sum()) / len(weights))
    result: Floats = weights / weights.sum()
    return result
