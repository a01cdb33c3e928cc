"""Which tasks moved by more than chance explains."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

import numpy as np

from longrule.analysis.comparison.pairs import Column, Pairs, scored
from longrule.analysis.comparison.result import TaskChange
from longrule.analysis.comparison.verdicts import ERROR_RATE

_LEVELS = 20
"""Sizes of change are rounded to this many steps. That ignores their signs, so the test stays exact."""
_SMALLEST_P = 1e-12
"""Below this, the Fourier transform gives only rounding error."""


def moved_tasks(columns: Mapping[int, Column], tasks: Sequence[str]) -> list[TaskChange]:
    """Each task is tested at each length and over all of them, with Holm's correction for the lot."""
    tests = sorted(_tests(columns, tasks), key=lambda test: test.p_value)
    moved, adjusted = [], 0.0
    for rank, test in enumerate(tests):
        adjusted = max(adjusted, test.p_value * (len(tests) - rank))
        if adjusted > ERROR_RATE:
            break
        moved.append(test.model_copy(update={"p_value": adjusted}))
    return sorted(moved, key=lambda change: change.difference)


def _tests(columns: Mapping[int, Column], tasks: Sequence[str]) -> Iterator[TaskChange]:
    for task in tasks:
        for length, column in columns.items():
            yield _test(task, length, [column.pairs[task]])
        if len(columns) > 1:
            yield _test(task, None, [column.pairs[task] for column in columns.values()])


def _test(task: str, length: int | None, cells: Sequence[Pairs]) -> TaskChange:
    a, b = (100 * fmean(fmean(pair[side] for pair in scored(pairs)) for pairs in cells) for side in (0, 1))
    # A sample is the same needle at every length, so its changes are one piece of evidence.
    changes = defaultdict[int, float](float)
    for pairs in cells:
        for index, pair in pairs.items():
            # What is unscored counts against the move.
            changes[index] += (pair.most if b < a else pair.least) / len(pairs)
    holds = (b - a) * sum(changes.values()) > 0
    return TaskChange(
        task=task,
        length=length,
        a=round(a, 4),
        b=round(b, 4),
        difference=round(b - a, 4),
        p_value=sign_flip_p(list(changes.values())) if holds else 1.0,
    )


def sign_flip_p(changes: Sequence[float]) -> float:
    """The two-sided chance of a sum this far from 0, if each change could as well have had the other sign."""
    largest = max(map(abs, changes))
    if largest < 1e-12:
        return 1.0
    steps = [round(_LEVELS * change / largest) for change in changes]
    total = sum(map(abs, steps))
    rises = sum(step for step in steps if step > 0)
    # The sum of the rises is a sum of fair coins times sizes, and so a product in Fourier space.
    angles = -2j * np.pi * np.fft.rfftfreq(total + 1)
    sizes = Counter(map(abs, steps))
    spectrum = np.prod([((1 + np.exp(angles * size)) / 2) ** count for size, count in sizes.items()], axis=0)
    tail = np.fft.irfft(spectrum, total + 1)[: min(rises, total - rises) + 1].sum()
    return float(np.clip(2 * tail, _SMALLEST_P, 1))
