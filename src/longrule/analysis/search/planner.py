"""The search itself.

Batches are read strictly in the order in which they were planned, and new ones are planned only just
after one is read. So no decision depends on which reply came first.
"""

import math
from bisect import insort
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence

from longrule.analysis.headline import above
from longrule.analysis.search import focus
from longrule.analysis.search.betting import Bets
from longrule.analysis.search.ease import EASE
from longrule.analysis.search.estimate import Goal
from longrule.analysis.search.result import SearchResult, answer, conclude, estimate, row
from longrule.analysis.search.risks import guarantee, risks
from longrule.analysis.search.rules import FixedRule, RelativeRule
from longrule.analysis.search.trial import Batch, Draw, Trial
from longrule.core.seeds import Rng

_STEP = 256
_USUAL_FALL = 0.08
"""From one length to the next, where a curve crosses the threshold."""
_FIRST_WAVE = 16
_RECOVERY_CAUTION = 4
"""A pass just after a length that seems to fail is more often luck, so it needs this much more evidence."""
_SEEMS = 0.5
"""Standard errors below the threshold. A length with few samples often dips under it by chance."""
_PLANNED_AHEAD = 0.5
"""Of the draws that a length is likely to need yet. Those in flight when it is settled are wasted."""
_HOPELESS = 2
"""Standard errors by which lost samples must put both verdicts out of reach, before a length is given up."""


def midpoint(passed: int | None, lengths: Iterable[int]) -> int | None:
    """The length that halves the bracket above an answer, if there is room for one."""
    failed = min((length for length in lengths if passed and length > passed), default=0)
    if not passed or not failed:
        return None
    middle = round((passed + failed) / 2 / _STEP) * _STEP
    return middle if passed < middle < failed else None


class Search:
    """Ask with `next` and answer with `add`. Scores are 0 to 1; thresholds and results are 0 to 100."""

    def __init__(
        self,
        tasks: Sequence[str],
        lengths: Iterable[int],
        *,
        threshold: float | None,
        tolerance: float = 1.0,
        strict: bool = False,
        refine: int = 0,
        monotone: bool = False,
        only_longest: bool = False,
        seed: int = 0,
        concurrency: int = 1,
        cost: Callable[[str, int], float] = lambda task, length: length,
        questions: Callable[[str, int], int] = lambda task, length: 1,
        ease: Mapping[str, float] = EASE,
        most_per_cell: int = 500,
        most_at: Mapping[int, int] | None = None,
        changes: Iterable[tuple[int, int]] = (),
    ) -> None:
        """A threshold of None is the relative rule. `refine` bisects the final bracket so many times.

        A draw has so many `questions`, about one haystack. A task without an `ease` is taken for an average one.
        `changes` repeats the calls of `set_concurrency` that an earlier search made, so that this one takes the
        same path.
        """
        self._tasks, self._candidates = list(dict.fromkeys(tasks)), sorted(set(lengths))
        if not self._tasks or not self._candidates or min(concurrency, most_per_cell) < 1 or tolerance < 0:
            raise ValueError("A search needs tasks, lengths, room for a sample and a tolerance of 0 or more.")
        self._tolerance, self._refine = tolerance / 100, refine
        self._goal = Goal(threshold and threshold / 100, self._tolerance, strict, monotone, only_longest)
        self.guarantee = guarantee(self._goal)
        self._seed, self._concurrency, self._cost, self._most = seed, concurrency, cost, most_per_cell
        self._most_at = most_at or {}
        self._questions, self._ease = questions, [ease.get(task, 0.0) for task in self._tasks]
        self._trials: list[Trial] = []
        self._risks: dict[int, tuple[float, float]] = {}
        self._rule: FixedRule | RelativeRule
        if threshold is None:
            base = self._open(self._candidates[0], RelativeRule.base_bets(self._tolerance))
            self._rule = RelativeRule(base, self._tolerance)
        else:
            self._rule = FixedRule(threshold / 100, self._tolerance)
        for length in self._candidates[len(self._trials) :]:
            self._open(length, self._rule.bets())
        self._batches: deque[Batch] = deque()
        self._unsent: deque[tuple[Draw, Batch]] = deque()
        self._sent: dict[Draw, Batch] = {}
        self._read, self._to_come = 0, deque(changes)
        self.changes = [(0, concurrency), *self._to_come]
        """Each concurrency, after the number of batches that had been read when it began."""
        self._plan()

    def set_concurrency(self, concurrency: int) -> None:
        if concurrency != self._concurrency or self._to_come:
            self._to_come = deque([(self._read, concurrency)])
            self.changes = [*(each for each in self.changes if each[0] <= self._read), *self._to_come]
            self._plan()

    def next(self) -> Draw | None:
        """None means wait for results; if none are outstanding, the search is over."""
        if not self._unsent or len(self._sent) >= self._concurrency:
            return None
        draw, batch = self._unsent.popleft()
        self._sent[draw] = batch
        return draw

    def add(self, draw: Draw, *scores: float | None, prompts: Sequence[int | None] = ()) -> None:
        """In any order, with a score for each question. None is a lost sample, which may have scored anything."""
        known = [score for score in scores if score is not None]
        if not all(0 <= score <= 1 for score in known):
            raise ValueError(f"Scores must be from 0 to 1, not {known}.")
        if (batch := self._sent.pop(draw, None)) is not None:
            batch.scores[draw] = scores, prompts
            if len(batch.scores) == len(batch.draws):
                self._advance()

    def drop(self, length: int) -> None:
        """The length cannot be measured. A verdict that it already has stands."""
        self._sent = {draw: batch for draw, batch in self._sent.items() if draw.length != length}
        for trial in self._trials:
            if trial.length == length:
                self._abandon(trial)
        self._judge()
        self._plan()
        self._advance()

    @property
    def effective_length(self) -> int | None:
        """As in `result`, without the work of its intervals."""
        return answer(self._trials, self._goal)

    def result(self) -> SearchResult:
        base = self._rule.base
        rows = [
            row(trial, self._risks[trial.length])
            for trial in self._trials
            if trial.observations or trial.outcome == "unmeasured"
        ]
        threshold = None if base and base.score is None else self._rule.threshold
        found = conclude(self._trials, rows, threshold, self._goal, finished=not self._batches)
        if not self._rule.is_baseless:
            left = [] if found.finished else self._needed()
            found.estimate = estimate(self._trials, left, self._goal)
        return found

    def _open(self, length: int, bets: Bets) -> Trial:
        costs = [self._cost(task, length) for task in self._tasks]
        questions = [self._questions(task, length) for task in self._tasks]
        rng = Rng(self._seed, "search", length)
        most = self._most_at.get(length, self._most)
        trial = Trial(length, self._tasks, costs, questions, self._ease, bets, rng, most)
        insort(self._trials, trial, key=lambda each: each.length)
        self._risks[length] = risks(length, self._candidates, self._goal, self._refine)
        return trial

    def _advance(self) -> None:
        while self._batches and len((batch := self._batches[0]).scores) == len(batch.draws):
            trial = batch.trial
            if not trial.observations:
                self._prepare(trial)
            trial.absorb(self._batches.popleft())
            self._read += 1
            if trial.broken:
                self._abandon(trial)
            self._judge()
            self._plan()

    def _prepare(self, trial: Trial) -> None:
        """Scores tend to fall, so one past a failure is expected to fail by more."""
        shorter = [each for each in self._trials if each.observations and each.length < trial.length]
        if shorter:
            margin = shorter[-1].guess.mean - self._rule.threshold
            doublings = max(1, math.log2(trial.length / shorter[-1].length))
            trial.bets.favour(below=_USUAL_FALL * doublings - margin)

    def _abandon(self, trial: Trial) -> None:
        self._cancel(trial)
        trial.exhausted = True
        if trial.outcome == "open":
            trial.outcome = "unmeasured"

    def _cancel(self, trial: Trial) -> None:
        """Replies still on their way are ignored, as whether they were sent is a matter of timing."""
        trial.pending = 0
        self._batches = deque(batch for batch in self._batches if batch.trial is not trial)
        self._unsent = deque(entry for entry in self._unsent if entry[1].trial is not trial)

    def _needed(self) -> list[Trial]:
        return [] if self._rule.is_baseless else focus.undecided(self._trials, self._rule.base, self._goal)

    def _judge(self) -> None:
        for trial in self._trials:
            if trial.score is None and trial.exhausted and not trial.pending:
                self._abandon(trial)
        base = self._rule.base
        if base and base.score is not None:
            # It passes by definition, unless it scores nothing.
            base.passed = base.score > 0
            base.outcome = "pass" if base.passed else "too close"
        if not base or base.score is not None:
            for trial in self._needed():
                self._call(trial)
        needed = self._needed()
        for trial in self._trials:
            if trial.pending and trial not in needed and not (trial is base and needed):
                self._cancel(trial)

    def _call(self, trial: Trial) -> None:
        if trial.score is None:
            return
        (to_pass, to_fail), base = self._rule.bars, self._rule.base
        passing = above((trial.least + trial.most) / 2, (to_pass + to_fail) / 2)
        if self._shortfall(trial, passing) <= 0:
            close = abs(trial.score - self._rule.threshold) < self._tolerance
            trial.passed = passing
            trial.outcome = "too close" if close else "pass" if passing else "fail"
        elif trial.exhausted and not trial.pending and not (base and base.pending):
            trial.ran_out, trial.passed = True, above(trial.least, to_pass)
            trial.outcome = "too close" if trial.passed or not above(trial.most, to_fail) else "unmeasured"
        elif min(to_pass - trial.least, trial.most - to_fail) > _HOPELESS * trial.guess.error:
            self._abandon(trial)

    def _shortfall(self, trial: Trial, passing: bool) -> float:
        """The logarithm of the wealth still to be won for that verdict."""
        side = 0 if passing else 1
        risk = self._risks[trial.length][side]
        if passing and not self._goal.strict and (place := self._trials.index(trial)):
            before = self._trials[place - 1]
            if before.score is not None and before.score + _SEEMS * before.guess.error < self._rule.threshold:
                risk /= _RECOVERY_CAUTION
        return -math.log(max(self._rule.evidence(trial)[side] * risk, 1e-300))

    def _gap(self, trial: Trial) -> float:
        return abs(trial.guess.mean - self._rule.threshold) + self._tolerance

    def _wants_more(self, trial: Trial) -> bool:
        """False if the draws already planned may well settle it."""
        if not trial.pending:
            return True
        if trial.pending >= max(2 * len(self._tasks), _FIRST_WAVE, trial.observations):
            return False
        return trial.pending < _PLANNED_AHEAD * self._draws_to_go(trial)

    def _draws_to_go(self, trial: Trial) -> float:
        gain = (self._gap(trial) / trial.guess.deviation) ** 2 / 2
        return self._shortfall(trial, trial.guess.mean > self._rule.threshold) / max(gain, 1e-9)

    def _plan(self) -> None:
        self._fill()
        while self._to_come and self._to_come[0][0] <= self._read:
            self._concurrency = self._to_come.popleft()[1]
            self._fill()

    def _fill(self) -> None:
        """Plan enough that the server stays busy while the oldest batch waits for its last reply."""
        while not self._batches or self._behind_the_oldest() < self._concurrency - 1:
            if (trial := self._choose()) is None:
                if self._batches or not self._bisect():
                    return
                continue
            if trial is self._rule.base:
                batch = trial.plan(trial.guess.mean, self._tolerance, math.inf)
            else:
                batch = trial.plan(self._rule.threshold, self._gap(trial), self._draws_to_go(trial))
            if batch is None:
                self._judge()
            else:
                self._batches.append(batch)
                self._unsent.extend((draw, batch) for draw in batch.draws)

    def _behind_the_oldest(self) -> int:
        return sum(len(batch.draws) for batch in self._batches) - len(self._batches[0].draws)

    def _choose(self) -> Trial | None:
        base = self._rule.base
        if base and not base.planned and not base.exhausted:
            return base
        trial = focus.choose(self._needed(), self._rule.threshold, self._wants_more, self._goal)
        return base if trial and base and focus.base_lags(base, trial) else trial

    def _bisect(self) -> bool:
        middle = midpoint(self.effective_length, (trial.length for trial in self._trials))
        if middle is None or len(self._trials) >= len(self._candidates) + self._refine:
            return False
        self._open(middle, self._rule.bets())
        return True
