"""What a search has found so far."""

from collections.abc import Sequence

from pydantic import BaseModel

from longrule.analysis.search.trial import Trial
from longrule.core.records import SearchedLength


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


def answer(trials: Sequence[Trial]) -> int | None:
    """The longest length that counts as a pass, once every longer one counts as a fail."""
    for trial in reversed(trials):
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


def conclude(
    trials: Sequence[Trial], rows: list[SearchedLength], threshold: float | None, *, finished: bool
) -> SearchResult:
    shortest = max((trial.length for trial in trials if trial.outcome == "pass"), default=0)
    longest = max((trial.length for trial in trials if trial.outcome != "fail"), default=0)
    length, last = answer(trials), trials[-1].length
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
    )
