"""The verdict on one length, and how many more samples would settle it."""

from collections.abc import Sequence
from statistics import fmean

from longrule.analysis.comparison.pairs import Column, scored
from longrule.analysis.comparison.result import Verdict
from longrule.analysis.intervals import Estimate, paired_estimate
from longrule.analysis.settling import fewest_more

ERROR_RATE = 0.05
_NEAR = 1
"""In points."""


def difference(strata: Sequence[Sequence[float]], lengths: int, times: float = 1) -> Estimate:
    """In points. The lengths share the error rate (Bonferroni), which holds however they are correlated."""
    return Estimate(*(100 * x for x in paired_estimate(strata, 1 - ERROR_RATE / lengths, times=times)))


def extremes(found: Column, lengths: int, times: float = 1) -> tuple[Estimate, Estimate]:
    """B - A if every unscored sample goes against B, and if every one goes its way."""
    least = [[pair.least for pair in pairs.values()] for pairs in found.pairs.values()]
    most = [[pair.most for pair in pairs.values()] for pairs in found.pairs.values()]
    worst = difference(least, lengths, times * found.distinct)
    return worst, worst if most == least else difference(most, lengths, times * found.distinct)


def spanning(found: Column, worst: Estimate, best: Estimate) -> Estimate:
    """The mean is of the scored pairs, and the interval holds whatever the others would have scored."""
    if worst == best:
        return worst
    mean = 100 * fmean(fmean(b - a for a, b in scored(pairs)) for pairs in found.pairs.values())
    return Estimate(mean, worst.low, best.high)


def verdict(change: Estimate, margin: float) -> Verdict:
    if change.high < -margin:
        return "worse"
    return "no worse" if change.low > -margin else "undecided"


def on_margin(change: Estimate, margin: float) -> bool:
    """Only a narrow interval shows that: with few samples, the mean may lie there by chance."""
    return change.low >= -margin - _NEAR and change.high <= -margin + _NEAR


def more_samples(found: Column, lengths: int, margin: float) -> int | None:
    """For each task, if the new samples behave as these did. None if their mean is too near the margin."""

    def decides(times: float) -> bool:
        worst, best = extremes(found, lengths, times)
        return verdict(worst, margin) == verdict(best, margin) != "undecided"

    return fewest_more(min(map(len, found.pairs.values())), decides)
