"""Which length gets the next batch. Like the choice of tasks, this sets the cost and not the error rate."""

import math
from collections.abc import Callable, Sequence

from longrule.analysis.headline import RELATIVE_SHARE
from longrule.analysis.search.allocation import chance_above
from longrule.analysis.search.trial import Trial

_LEAST_CHANCE = 0.5
"""A length less likely than this to matter gets nothing, even if the server has room."""


def undecided(trials: Sequence[Trial], base: Trial | None) -> list[Trial]:
    """The open lengths that could still change the answer or its range, from the longest down."""
    found = []
    for trial in reversed(trials):
        if trial.outcome == "pass":
            break
        if trial.outcome == "open" and trial is not base:
            found.append(trial)
    return found


def choose(needed: Sequence[Trial], threshold: float, wants_more: Callable[[Trial], bool]) -> Trial | None:
    """Spend evenly on the lengths, each in proportion to the chance that no longer one passes.

    So the search climbs from the cheap end, and a budget that stops it early still buys a bracket.
    """
    best, least, matters = None, math.inf, 1.0
    for trial in needed:
        if matters < _LEAST_CHANCE:
            break
        if trial.exhausted:
            continue
        spent = trial.spent / matters
        if spent <= least and wants_more(trial):
            best, least = trial, spent
        if trial.observations:
            matters *= 1 - chance_above(trial.guess, threshold)
    return best


def base_lags(base: Trial, trial: Trial) -> bool:
    """Whether a sample of the base would narrow their difference more cheaply than one of the length."""
    wanted = RELATIVE_SHARE * math.sqrt(trial.price / base.price) * trial.planned
    return not base.exhausted and base.planned <= wanted
