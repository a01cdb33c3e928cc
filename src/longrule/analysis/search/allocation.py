"""How to share a batch between the tasks. These are guesses: they set the cost, never the error rate."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from longrule.analysis.search.betting import Floats
from longrule.core.seeds import Rng

_LEVELS = np.linspace(-9, 9, 181)[:, None]
"""In log-odds."""
_USUAL_MEAN = 0.8
_EASE_KEPT = 0.8
"""Another model's tasks differ in other ways."""
_PROFILE_PRIOR = 6.0
"""Samples' worth of belief that a task ranks as its ease says."""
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


def profiles(ease: Floats) -> Floats:
    """The tasks' likely means, in a row for each level from hopeless to perfect. `ease` is in log-odds."""
    table: Floats = 1 / (1 + np.exp(-_LEVELS - _EASE_KEPT * ease))
    return table


def belief(own: Floats, likely: Floats, draws: Floats) -> Belief:
    """`own` has three rows by task: the count of values, their sum, and the sum of x(1 - x).

    They are weighted by `worth`; `draws` is the plain count. `likely` comes from `profiles`.
    """
    counts, sums, partial = own
    tasks = len(counts)
    # However many samples one task has, it tells only so much about the level of the others.
    trust = _PROFILE_PRIOR / (counts + _PROFILE_PRIOR)
    level = (likely @ (counts * trust + 1 / tasks)).searchsorted(sums @ trust + _USUAL_MEAN)
    means = trust * (sums / _PROFILE_PRIOR + likely[min(level, len(likely) - 1)])
    # Partial credit varies less than right-or-wrong scores with the same mean.
    spread = means * (1 - means)
    variances = np.maximum(spread - partial / (counts + 1), 0.05 * spread)
    # So does the mean of a haystack's questions, even before a miss has shown it.
    variances = np.minimum(variances, spread * (np.maximum(draws, 1) / np.maximum(counts, 1))) + 1e-4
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


def even_picks(chances: Floats, size: int, rng: Rng) -> NDArray[np.intp]:
    """One independent pick from each equal slice: more even than free picks, and as fair a bet."""
    places = (np.arange(size) + rng.raw(size) / 2.0**64) / size
    picks: NDArray[np.intp] = np.minimum(chances.cumsum().searchsorted(places), len(chances) - 1)
    return picks
