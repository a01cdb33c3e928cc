"""What a search has found so far."""

import math
from collections.abc import Sequence
from itertools import takewhile

import numpy as np
from pydantic import BaseModel

from longrule.analysis.search.estimate import Goal, best_guess, draws_to_settle
from longrule.analysis.search.focus import in_question
from longrule.analysis.search.trial import Trial
from longrule.core.records import Estimate, SearchedLength


class SearchResult(BaseModel):
    effective_length: int | None
    """0 if no length passes; None if it cannot be told yet."""
    effective_range: tuple[int, int | None]
    """The longest length that passed, and the longest that has not failed: None if that is the last."""
    at_least: bool
    finished: bool
    too_close: bool
    """The answer rests on a length that is too close to call, or that ran out of samples."""
    threshold: float | None
    lengths: list[SearchedLength]
    holds: bool | None
    """At the longest length, if only that was asked."""
    estimate: Estimate | None = None


def answer(trials: Sequence[Trial], goal: Goal) -> int | None:
    """The longest length that counts as a pass, once every longer one counts as a fail."""
    for trial in reversed(in_question(trials, goal)):
        if trial.passed:
            return trial.length
        if trial.outcome in ("open", "unmeasured"):
            return None
    return 0


def row(trial: Trial, risks: tuple[float, float]) -> SearchedLength:
    found = SearchedLength(
        length=trial.length,
        verdict=trial.outcome,
        observations=trial.observations,
        lost=trial.lost,
        ran_out=trial.ran_out,
    )
    if trial.score is not None and trial.outcome != "unmeasured":
        low, high = trial.bets.bounds(risks)
        found.score = round(100 * trial.score, 2)
        found.low, found.high = round(100 * min(low, trial.least), 2), round(100 * max(high, trial.most), 2)
    return found


def estimate(trials: Sequence[Trial], needed: Sequence[Trial], goal: Goal) -> Estimate | None:
    """None before the first score. `needed` are the lengths that an unfinished search may still sample."""
    seen = {trial.length: trial.seen for trial in trials if trial.score is not None}
    if not seen:
        return None
    passed = max((trial.length for trial in trials if trial.outcome == "pass"), default=0)
    failed = takewhile(lambda trial: trial.outcome == "fail", reversed(in_question(trials, goal)))
    bound = min((trial.length for trial in failed), default=math.inf)
    certified = (
        math.inf if passed == trials[-1].length else passed,
        0 if bound == trials[0].length else bound,
    )
    guess, curves = best_guess([trial.length for trial in trials], seen, goal, certified)
    if needed:
        draws = draws_to_settle(curves, goal, *trials[0].draws_allowed)
        # A length that is still open needs more, however many it has had.
        done = np.array([trial.observations for trial in trials])
        left = np.where(draws > 0, np.maximum(draws - done, draws / 4), 0)
        guess.tokens_to_settle = round(
            np.median(left @ [trial.price * (trial in needed) for trial in trials])
        )
    return guess


def conclude(
    trials: Sequence[Trial],
    rows: list[SearchedLength],
    threshold: float | None,
    goal: Goal,
    *,
    finished: bool,
) -> SearchResult:
    shortest = max((trial.length for trial in trials if trial.outcome == "pass"), default=0)
    unsettled = in_question(trials, goal)
    # Beyond a length that is too close, the next may be as close.
    reach = trials[: len(unsettled) + (unsettled[-1].outcome != "fail")]
    longest = max((trial.length for trial in reach if trial.outcome != "fail"), default=0)
    length, last = answer(trials, goal), trials[-1].length
    decided = goal.only_longest and trials[-1].outcome not in ("open", "unmeasured")
    return SearchResult(
        effective_length=length,
        effective_range=(shortest, None if longest == last else longest),
        at_least=length == last,
        finished=finished,
        too_close=any(
            trial.outcome == "too close" and trial.length >= (length or shortest) for trial in trials
        ),
        threshold=None if threshold is None else round(100 * threshold, 2),
        lengths=rows,
        holds=trials[-1].passed if decided else None,
    )
