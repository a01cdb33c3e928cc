"""The samples of one length: drawing them in batches, and turning their scores into bets."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from longrule.analysis.search.allocation import belief, even_picks, profiles, shares, worth
from longrule.analysis.search.betting import Bets, Floats, Round
from longrule.analysis.search.curves import Seen
from longrule.core.seeds import Rng

Outcome = Literal["pass", "fail", "too close", "open", "unmeasured"]

_SMALLEST_BATCH, _LARGEST_BATCH = 4, 48
_PARTS = 10
"""A batch is this fraction of the draws still expected, so a test stops soon after it can."""
_MOST_LOST_IN_A_ROW = 10
_TRUE_ERROR = 0.87
"""The planner's standard error is cautious. In simulation, the true one is this share of it."""


class Draw(NamedTuple):
    task: str
    length: int
    number: int
    """Counts from 0 within the task and length."""


@dataclass(eq=False)
class Batch:
    trial: "Trial"
    picks: NDArray[np.intp]
    """The task of each draw."""
    shares: Floats
    draws: list[Draw]
    scores: dict[Draw, tuple[Sequence[float | None], Sequence[int | None]]] = field(default_factory=dict)
    """The score of each question, and its prompt's id where that is known."""


class Trial:
    def __init__(
        self,
        length: int,
        tasks: Sequence[str],
        costs: Sequence[float],
        questions: Sequence[int],
        ease: Sequence[float],
        bets: Bets,
        rng: Rng,
        most: int,
    ) -> None:
        self.length, self.bets = length, bets
        self.outcome: Outcome = "open"
        self.passed = False
        """Which way the outcome counts, also if it is too close."""
        self.ran_out = False
        """The outcome comes from the score alone."""
        self.sums = np.zeros((3, len(tasks)))
        self._likely = profiles(np.asarray(ease, dtype=float))
        self.guess = belief(self.sums, self._likely, self.sums[0])
        self._worth = worth(np.asarray(questions, dtype=float))
        self.score: float | None = None
        """Of the samples that were scored."""
        self.least, self.most = 0.0, 1.0
        """The score if every lost sample was wrong, and if every one was right."""
        self.lost = self._lost_in_a_row = 0
        self._unknown = np.zeros(len(tasks))
        self.observations = self.pending = 0
        self.exhausted = False
        self.price = sum(costs) / len(costs)
        self._tasks, self._rng, self._most = tasks, rng, most
        self._thrift = np.asarray(costs, dtype=float) ** -0.5
        self._drawn = [0] * len(tasks)
        self._prompts: set[tuple[str, int]] = set()

    @property
    def planned(self) -> int:
        return self.observations + self.pending

    @property
    def draws_allowed(self) -> tuple[int, int]:
        return len(self._tasks), len(self._tasks) * self._most

    @property
    def seen(self) -> Seen:
        # The guess leans on the published profiles, which flatter a model that is weak elsewhere.
        guess, doubt = self.guess, (self.most - self.least) / 2
        mean = (guess.mean + self.least + doubt) / 2
        return Seen(
            mean - doubt, mean + doubt, guess.mean * (1 - guess.mean) / (_TRUE_ERROR * guess.error) ** 2
        )

    @property
    def spent(self) -> float:
        """Counting the least that its next batch costs."""
        return (self.planned + _SMALLEST_BATCH if self.planned else len(self._tasks)) * self.price

    def plan(self, threshold: float, gap: float, wanted: float) -> Batch | None:
        """None if a task has no samples left. The first batch takes one of each task."""
        count = len(self._tasks)
        left = self._most - max(self._drawn)
        if not left:
            self.exhausted = True
            return None
        if self.planned:
            thrift = self._thrift
            if 2 * left < self._most:
                # The test ends when one task runs out, so spare those that are about to.
                thrift = thrift * np.minimum(1, 2 - 2 * np.array(self._drawn) / self._most)
            chances = shares(self.guess, threshold, gap, thrift)
            size = int(min(max(_SMALLEST_BATCH, min(wanted, self.planned) / _PARTS), _LARGEST_BATCH, left))
            picks = even_picks(chances, size, self._rng)
        else:
            chances, picks = np.full(count, 1 / count), np.arange(count)
        self.pending += len(picks)
        return Batch(self, picks, chances, [self._draw(pick) for pick in picks.tolist()])

    @property
    def broken(self) -> bool:
        return self._lost_in_a_row >= _MOST_LOST_IN_A_ROW

    def absorb(self, batch: Batch) -> None:
        scores = np.array([self._bounds(draw.task, *batch.scores[draw]) for draw in batch.draws]).T
        count, picks, guess = len(self._tasks), batch.picks, self.guess
        # Only the surprise is weighted by the task's rarity, so differences between tasks add no noise.
        weights = 1 / (count * batch.shares)
        at_zero = guess.mean - guess.means * weights
        values = at_zero[picks] + scores * weights[picks]
        variance = float(guess.variances @ weights) / count
        self.bets.play(Round(values, float(at_zero.min()), float((at_zero + weights).max()), variance))
        self.observations += len(picks)
        self.pending -= len(picks)
        self._count(picks, *scores)

    def _bounds(
        self, task: str, scores: Sequence[float | None], prompts: Sequence[int | None]
    ) -> tuple[float, float]:
        """The least and the most that a draw may have scored. A repeated prompt is no new evidence, so it is lost."""
        known = []
        for score, prompt in zip_longest(scores, prompts):
            if score is not None and (task, prompt) not in self._prompts:
                known.append(score)
                if prompt is not None:
                    self._prompts.add((task, prompt))
        total, count = sum(known), len(scores)
        return total / count, (total + (count - len(known))) / count

    def _count(self, picks: NDArray[np.intp], least: Floats, most: Floats) -> None:
        count, unknown = len(self._tasks), most - least
        self.sums[0] += np.bincount(picks, minlength=count)
        self.sums[1] += np.bincount(picks, least + unknown / 2, count)
        self.sums[2] += np.bincount(picks, least * (1 - most), count)
        self._unknown += np.bincount(picks, unknown, count)
        self.guess = belief(self.sums * self._worth, self._likely, self.sums[0])
        self.lost += int(np.count_nonzero(unknown))
        self._lost_in_a_row = self._lost_in_a_row + len(picks) if unknown.min() == 1 else 0
        middle = float((self.sums[1] / self.sums[0]).sum()) / count
        width = float((self._unknown / self.sums[0]).sum()) / count
        self.least, self.most = middle - width / 2, middle + width / 2
        self.score = self.least / (1 - width) if width < 1 else None

    def _draw(self, pick: int) -> Draw:
        self._drawn[pick] += 1
        return Draw(self._tasks[pick], self.length, self._drawn[pick] - 1)
