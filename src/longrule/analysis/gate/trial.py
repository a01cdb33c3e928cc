"""One length of one variant.

Its batches depend on its own earlier batches alone. So its verdict is the same however many requests were in
flight, whichever samples were fetched ahead, and however often it was stopped and resumed.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from longrule.analysis.comparison.tasks import sign_flip_p
from longrule.analysis.gate.result import Verdict
from longrule.analysis.observations import Observation
from longrule.analysis.search.allocation import even_picks
from longrule.analysis.search.betting import ABOVE, BELOW, Bets, Floats, Round
from longrule.analysis.search.trial import Draw
from longrule.core.seeds import Rng

_SMALLEST_BATCH, _LARGEST_BATCH, _PARTS = 4, 16, 20
"""A batch is this fraction of the pairs so far, so a test stops soon after it can."""
_USUAL_VARIANCE, _USUAL_HARM, _USUAL_WEIGHT = 0.02, 0.03, 100
"""Of a difference; of a harmed variant, beyond the margin; and how many pairs those beliefs are worth."""
_TASK_WEIGHT = 40
"""Pairs' worth of belief that a task is like the others."""
_FLOOR = 0.02
"""Added to each task's variance when they are shared out: one that has never flipped still may."""
_FEW_LOST = 10
_CAUTION = 0.004
"""Added to the variance when a stake is sized, as one too large costs more than one too small."""


class Pair(NamedTuple):
    baseline: Observation
    variant: Observation


Lookup = Callable[[Draw], Pair | None]
"""None until both models have had their try."""


class PairedTrial:
    def __init__(
        self,
        length: int,
        most: dict[str, int],
        margin: float,
        tolerance: float,
        risks: tuple[float, float],
        seed: int,
        *,
        finite: bool = False,
    ) -> None:
        """`most` has each task's number of draws. `risks` are those of a wrong "no worse" and a wrong "worse".

        `finite`: the draws are all the rows of a published bin, so once all are in, its difference is known.
        """
        self.length, self.tasks = length, list(most)
        self.verdict: Verdict = "undecided"
        self.exhausted = False
        self.whole_bin = False
        """The verdict is from all the rows, and not from the bets."""
        self.may_be_chance = False
        """All the rows fell by more than the margin, but as those of an equal model could."""
        self._finite = finite
        self._best_cases: list[float] = []
        self.lost = 0
        self._most, self._margin, self._tolerance, self._risks = (
            np.array([*most.values()]),
            margin,
            tolerance,
            risks,
        )
        self._rng = Rng(seed, "gate", length)
        self._sums = np.zeros((4, len(most)))
        """By task: the pairs; and of those with both scores, the count and the sums of d and d squared."""
        self._range = np.zeros(2)
        """The sums of the least and the most that d may be."""
        self._extremes = np.zeros((2, len(most)))
        """The same by task, unweighted."""
        self.seen: list[tuple[int, float, float]] = []
        """The task, the baseline's score and d of each pair that has both scores."""
        # Each gambler expects a gap of its own, which goes into the size of the stakes.
        nulls = np.array([[-margin - tolerance], [-margin + tolerance]])
        self._bets = Bets(nulls, np.ones(1)), Bets(nulls, np.ones(1))
        self._plan()

    @property
    def pairs(self) -> int:
        return int(self._sums[0].sum())

    @property
    def is_open(self) -> bool:
        return self.verdict == "undecided" and not (self.exhausted or self.is_swamped)

    @property
    def differences(self) -> Floats:
        """Each task's mean, over the pairs that were scored."""
        means: Floats = self._sums[2] / np.maximum(self._sums[1], 1)
        return means

    @property
    def is_swamped(self) -> bool:
        """So many pairs were lost that neither gambler can expect to win."""
        least, most = self._range / max(1, self.pairs) + self._margin
        return bool(self.lost >= _FEW_LOST and least < -self._tolerance and most > self._tolerance)

    def interval(self) -> tuple[float, float]:
        mean = float(self.differences.mean())
        low, high = (self._bets[side].bounds(self._risks, (-1, 1))[side] for side in (ABOVE, BELOW))
        return min(low, mean), max(high, mean)

    def advance(self, lookup: Lookup) -> None:
        """Read every batch that has all its pairs."""
        while self.is_open:
            pairs = []
            for draw in self.batch:
                if (pair := lookup(draw)) is None:
                    return
                pairs.append(pair)
            self._absorb(pairs)
            self._judge()
            if self.is_open:
                self._plan()

    def ahead(self) -> Iterator[Draw]:
        """The batch that it waits for, and then the draws that are likely to follow."""
        yield from self.batch
        drawn, extra = self._drawn.copy(), np.zeros(len(self.tasks))
        while drawn[pick := int(np.argmin((extra + 0.5) / self._shares))] < self._most[pick]:
            yield Draw(self.tasks[pick], self.length, int(drawn[pick]))
            drawn[pick] += 1
            extra[pick] += 1

    def pairs_to_go(self) -> float:
        """A guess, from the difference so far."""
        pairs = self._sums[1].sum()
        mean = float(self.differences.mean()) * pairs / (pairs + len(self.tasks))
        side = ABOVE if mean >= -self._margin else BELOW
        gap, variance = abs(mean + self._margin) + self._tolerance, float(self._belief()[1].mean())
        gain = gap**2 / (2 * variance + gap) if side == ABOVE else gap**2 / (2 * variance + gap**2)
        return max(len(self.batch), self._shortfall(side) / min(gain, gap))

    @property
    def looks_worse(self) -> bool:
        return bool(self.differences.mean() < -self._margin)

    def _gaps(self) -> tuple[float, float]:
        """How far each gambler expects the mean to be from the value that he bets against, if he is right."""
        pairs, mean = self._sums[1].sum(), float(self.differences.mean())
        trust = pairs / (pairs + _USUAL_WEIGHT)
        harm = (1 - trust) * _USUAL_HARM - trust * (mean + self._margin)
        return self._tolerance + max(self._tolerance, self._margin), self._tolerance + max(
            self._tolerance, harm
        )

    def _shortfall(self, side: int) -> float:
        return -math.log(max(float(self._bets[side].wealth[side, 0]) * self._risks[side], 1e-300))

    def _judge(self) -> None:
        # Between the two bets either verdict is allowed, so it follows the side on which the mean lies.
        side = ABOVE if self.differences.mean() >= -self._margin else BELOW
        if self._shortfall(side) <= 0:
            self.verdict = "no worse" if side == ABOVE else "worse"

    def _judge_whole(self) -> None:
        least, most = ((self._extremes / self._most).mean(axis=1) + self._margin).round(9)
        if least >= 0:
            self.verdict, self.whole_bin = "no worse", True
        elif most < 0:
            # Replies vary between equal models too, so a fall must also be more than that explains.
            self.may_be_chance = sign_flip_p(self._best_cases) / 2 > self._risks[BELOW]
            if not self.may_be_chance:
                self.verdict, self.whole_bin = "worse", True

    def _belief(self) -> tuple[Floats, Floats]:
        """Each task's mean difference and its variance, from this length alone: others have the same problems."""
        _, counts, sums, squares = self._sums
        total = counts.sum() + _USUAL_WEIGHT
        mean, square = sums.sum() / total, (squares.sum() + _USUAL_WEIGHT * _USUAL_VARIANCE) / total
        means = (sums + _TASK_WEIGHT * mean) / (counts + _TASK_WEIGHT)
        return means, (squares + _TASK_WEIGHT * square) / (counts + _TASK_WEIGHT) - means**2 + 1e-6

    def _plan(self) -> None:
        count, self._drawn = len(self.tasks), self._sums[0].astype(int)
        rest = self._most - self._drawn
        self._betting = bool(left := int(rest.min()))
        if not left and not (self._finite and rest.any()):
            self.exhausted = True
            if self._finite:
                self._judge_whole()
            return
        if not left:
            self._picks = np.repeat(np.arange(count), rest)
        elif self.pairs:
            # The test ends when one task runs out, so spare those that are about to.
            weights = np.sqrt(_FLOOR + self._belief()[1]) * np.minimum(1, 2 - 2 * self._drawn / self._most)
            self._shares = weights / weights.sum()
            size = int(min(max(_SMALLEST_BATCH, self.pairs / _PARTS), _LARGEST_BATCH, left))
            self._picks = even_picks(self._shares, size, self._rng)
        else:
            self._shares, self._picks = np.full(count, 1 / count), np.arange(count)
        self.batch = []
        for pick in self._picks.tolist():
            self.batch.append(Draw(self.tasks[pick], self.length, int(self._drawn[pick])))
            self._drawn[pick] += 1

    def _absorb(self, pairs: list[Pair]) -> None:
        extremes = np.array([(b.least - a.most, b.most - a.least) for a, b in pairs]).T
        if self._betting:  # a fair bet needs every task to have a chance
            self._bet(extremes)
        for pick, pair, (least, most) in zip(self._picks.tolist(), pairs, extremes.T.tolist(), strict=True):
            self._extremes[:, pick] += least, most
            self._best_cases.append(most)
            if least == most:
                self._sums[:, pick] += 1, 1, least, least**2
                self.seen.append((pick, pair.baseline.least, least))
            else:
                self._sums[0, pick] += 1
                self.lost += 1

    def _bet(self, extremes: Floats) -> None:
        """A pair that was lost counts against each gambler as much as it could."""
        count, picks = len(self.tasks), self._picks
        means, variances = self._belief()
        # Only the surprise is weighted by the task's rarity, so differences between tasks add no noise.
        weights = 1 / (count * self._shares)
        centres = means.mean() - means * weights
        values = centres[picks] + extremes * weights[picks]
        lowest, highest = float((centres - weights).min()), float((centres + weights).max())
        variance = float(variances @ weights) / count + _CAUTION
        for bets, gap in zip(self._bets, self._gaps(), strict=True):
            bets.play(Round(values, lowest, highest, variance / gap))
        self._range += values.sum(axis=1)
