"""A variant's result, from its trials."""

import numpy as np

from longrule.analysis.gate.result import GatedLength, TaskDifference
from longrule.analysis.gate.trial import PairedTrial
from longrule.analysis.intervals import paired_estimate
from longrule.analysis.settling import rounded_up

_MOST_OF_THE_FALL = 0.6
_OUT_OF_QUESTIONS = (
    "All {:,} questions were asked, and a repeat is no new one. If new ones score alike, about {:,} more would "
    "settle it; so may a wider --margin."
)
_OUT_OF_ROWS = (
    "The bin ran out of rows after {:,} pairs, and none is asked twice. Only a wider --margin can settle it."
)
_MAY_BE_CHANCE = (
    "It fell by more than the margin on the bin's {:,} rows, but chance could do that to an equal model. "
    "None is asked twice, so only a wider --margin can settle it."
)


def _points(value: float) -> float:
    return round(100 * float(value), 2) + 0.0


def _why_undecided(trial: PairedTrial, why_open: str, *, own: bool, rows: bool) -> str:
    if trial.is_swamped:
        return f"{trial.lost:,} of {trial.pairs:,} pairs have no score, and the verdict depends on them. {why_open}"
    if trial.may_be_chance:
        return _MAY_BE_CHANCE.format(trial.pairs)
    if not trial.exhausted:
        return why_open
    if own:
        return _OUT_OF_QUESTIONS.format(trial.pairs, rounded_up(trial.pairs_to_go()))
    if rows:
        return _OUT_OF_ROWS.format(trial.pairs)
    return "A task ran out of samples. Raise --samples or --tolerance, or add questions."


def length_row(trial: PairedTrial, why_open: str, *, own: bool = False, rows: bool = False) -> GatedLength:
    """`own`: each pair is one of the user's questions, and there are no others. `rows`: of a data set."""
    row = GatedLength(
        length=trial.length,
        verdict=trial.verdict,
        pairs=trial.pairs,
        lost=trial.lost,
        whole_bin=trial.whole_bin,
    )
    if trial.verdict == "undecided":
        row.note = _why_undecided(trial, why_open, own=own, rows=rows)
    for place, task in enumerate(trial.tasks):
        if not (seen := [(score, change) for pick, score, change in trial.seen if pick == place]):
            return row.model_copy(update={"tasks": []})
        scores, changes = zip(*seen, strict=True)
        mean, low, high = map(_points, paired_estimate([changes]))
        row.tasks.append(
            TaskDifference(
                task=task,
                baseline=_points(np.mean(scores)),
                difference=mean,
                low=low,
                high=high,
                pairs=len(seen),
            )
        )
    row.difference, row.low, row.high = map(_points, (trial.differences.mean(), *trial.interval()))
    row.baseline = round(float(np.mean([task.baseline for task in row.tasks])), 2)
    if trial.verdict == "worse":
        row.mostly = _mostly(row.tasks)
    return row


def _mostly(tasks: list[TaskDifference]) -> list[str]:
    """Only tasks whose own fall is beyond chance, and at most half of all."""
    fall = sum(min(task.difference, 0) for task in tasks)
    worst = sorted((task for task in tasks if task.high < 0), key=lambda task: task.difference)
    for count in range(1, min(2, len(tasks) // 2) + 1):
        if sum(task.difference for task in worst[:count]) <= _MOST_OF_THE_FALL * fall:
            return [task.task for task in worst[:count]]
    return []


def safe_up_to(rows: list[GatedLength]) -> int:
    safe = 0
    for row in rows:
        if row.verdict != "no worse":
            break
        safe = row.length
    return safe
