"""The verdict on one length, and how many more samples would settle it."""

import math
from collections.abc import Sequence

from longrule.analysis.comparison.result import Verdict
from longrule.analysis.intervals import Estimate, paired_estimate

ERROR_RATE = 0.05
MOST_SAMPLES = 10_000
"""More than this many more samples a task is no practical advice."""
_NEAR = 1
"""In points."""

Differences = Sequence[Sequence[float]]
"""B - A for each sample of each task, from -1 to 1."""


def difference(strata: Differences, lengths: int, times: float = 1) -> Estimate:
    """In points. The lengths share the error rate (Bonferroni), which holds however they are correlated."""
    return Estimate(*(100 * x for x in paired_estimate(strata, 1 - ERROR_RATE / lengths, times=times)))


def verdict(change: Estimate, margin: float) -> Verdict:
    if change.high < -margin:
        return "worse"
    return "no worse" if change.low > -margin else "undecided"


def on_margin(change: Estimate, margin: float) -> bool:
    """Only a narrow interval shows that: with few samples, the mean may lie there by chance."""
    return change.low >= -margin - _NEAR and change.high <= -margin + _NEAR


def more_samples(strata: Differences, lengths: int, margin: float) -> int | None:
    """For each task, if the new samples behave as these did. None if their mean is too near the margin."""
    have = min(map(len, strata))

    def decides(more: int) -> bool:
        return verdict(difference(strata, lengths, 1 + more / have), margin) != "undecided"

    if not decides(MOST_SAMPLES):
        return None
    too_few, enough = 0, MOST_SAMPLES
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if decides(middle) else (middle, enough)
    step: int = 10 ** max(0, len(str(enough)) - 2)
    return math.ceil(enough / step) * step
