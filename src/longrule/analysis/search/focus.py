"""Which length gets the next batch. Like the choice of tasks, this sets the cost and not the error rate."""

import math
from collections.abc import Callable, Sequence

from longrule.analysis.headline import RELATIVE_SHARE
from longrule.analysis.search.allocation import chance_above
from longrule.analysis.search.estimate import Goal
from longrule.analysis.search.trial import Trial

_LEAST_CHANCE = 0.5
"""A length less likely than this to matter gets nothing, even if the server has room."""
_LEAST_SHARE, _PATIENCE = 0.15, 3
"""A length gets less while a shorter one seems to fail: the crossing comes first, as a budget may end there."""
_LIKELY_PASS = 0.6
"""In a monotone search, a length waits while a shorter one may fail, as that would settle both for less."""


def in_question(trials: Sequence[Trial], goal: Goal) -> Sequence[Trial]:
    """Less those that are taken to fail, as they lie beyond a fail that no longer length contradicts."""
    if goal.monotone:
        passed = max((trial.length for trial in trials if trial.passed), default=0)
        for place, trial in enumerate(trials):
            if trial.length > passed and trial.outcome in ("fail", "too close"):
                return trials[: place + 1]
    return trials


def undecided(trials: Sequence[Trial], base: Trial | None, goal: Goal) -> list[Trial]:
    """The open lengths that could still change the answer or its range, from the longest down."""
    found = []
    for trial in reversed(trials[-1:] if goal.only_longest else in_question(trials, goal)):
        if trial.outcome == "pass":
            break
        if trial.outcome == "open" and trial is not base:
            found.append(trial)
    return found


def _outlook(needed: Sequence[Trial], threshold: float) -> list[tuple[float, float]]:
    """For each length, the chance that the shorter ones pass, and that it does."""
    rows, reached = [], 1.0
    for trial in reversed(needed):
        passes = chance_above(trial.guess, threshold) if trial.observations else 0
        rows.append((reached, passes))
        if trial.observations and not trial.exhausted:
            reached = min(reached, passes) if reached < _LIKELY_PASS else passes
    return rows[::-1]


def choose(
    needed: Sequence[Trial], threshold: float, wants_more: Callable[[Trial], bool], goal: Goal
) -> Trial | None:
    """Spend evenly on the lengths, each in proportion to the chance that no longer one passes.

    So the search climbs from the cheap end, and a budget that stops it early still buys a bracket.
    """
    best, least, matters = None, math.inf, 1.0
    for trial, (reached, passes) in zip(needed, _outlook(needed, threshold), strict=True):
        if matters < _LEAST_CHANCE:
            break
        if trial.exhausted:
            continue
        patience = (
            reached * (reached >= _LIKELY_PASS) if goal.monotone else max(reached**_PATIENCE, _LEAST_SHARE)
        )
        if patience and (spent := trial.spent / matters / patience) <= least and wants_more(trial):
            best, least = trial, spent
        if patience:
            matters *= 1 - passes
    return best


def base_lags(base: Trial, trial: Trial) -> bool:
    """Whether a sample of the base would narrow their difference more cheaply than one of the length."""
    wanted = RELATIVE_SHARE * math.sqrt(trial.price / base.price) * trial.planned
    return not base.exhausted and base.planned <= wanted
