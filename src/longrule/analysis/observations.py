"""Scores that hold whatever the unscored samples would have scored.

A filter or a time-out often takes just the samples that the model would miss. So every lower bound counts the
unscored samples as wrong, and every upper bound counts them as right.
"""

from collections.abc import Collection, Iterable, Sequence
from statistics import fmean
from typing import NamedTuple, Self

from longrule.analysis.intervals import estimate


class Observation(NamedTuple):
    """One independent draw, from 0 to 1: a prompt, or the questions about one haystack."""

    score: float | None
    """Of the part that was scored."""
    least: float
    most: float

    @classmethod
    def of(cls, scores: Collection[float | None]) -> Self:
        """None stands for a sample that was tried and not scored."""
        known = [score for score in scores if score is not None]
        total, size = sum(known), len(scores)
        return cls(total / len(known) if known else None, total / size, (total + (size - len(known))) / size)


UNSCORED = Observation(None, 0, 1)


class Score(NamedTuple):
    """From 0 to 100."""

    mean: float
    """Of the scored samples."""
    low: float
    high: float
    least: float
    most: float
    """The mean if every unscored sample is wrong, and if every one is right."""

    @classmethod
    def exactly(cls, value: float) -> Self:
        return cls(value, value, value, value, value)

    def times(self, share: float) -> "Score":
        return Score(*(share * value for value in self))


def mean_score(strata: Sequence[Iterable[Observation]], distinct: float = 1) -> Score | None:
    """The plain mean of the strata's means; None if one has no score.

    `distinct` is the share of the observations that are left when the strata's common prompts count once.
    """
    rows = [list(stratum) for stratum in strata]
    scored = [[each.score for each in row if each.score is not None] for row in rows]
    if not all(scored):
        return None
    least, most = (
        [[each.least for each in row] for row in rows],
        [[each.most for each in row] for row in rows],
    )
    worst = estimate(least, times=distinct)
    best = worst if most == least else estimate(most, times=distinct)
    mean = worst.mean if most == least else fmean(map(fmean, scored))
    return Score(mean, worst.low, best.high, worst.mean, best.mean).times(100)
