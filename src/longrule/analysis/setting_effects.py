"""Which of a sweep's settings change the score by more than chance explains."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from longrule.analysis.comparison.verdicts import ERROR_RATE
from longrule.analysis.observations import Observation
from longrule.analysis.result import SettingEffect
from longrule.analysis.tally import CellTally

Values = Mapping[str, Mapping[int, CellTally]]
"""One setting's cells, by value and length."""
_PERMUTATIONS = 2000


def effects(settings: Sequence[Values]) -> list[SettingEffect | None]:
    """With Holm's correction for the number of settings."""
    found = [_effect(values, max(_PERMUTATIONS, 200 * len(settings))) for values in settings]
    tested, adjusted = sorted(filter(None, found), key=lambda effect: effect.p_value), 0.0
    for rank, effect in enumerate(tested):
        adjusted = min(1, max(adjusted, effect.p_value * (len(tested) - rank)))
        effect.p_value, effect.hurts = round(adjusted, 4), adjusted <= ERROR_RATE
    return found


def _effect(values: Values, permutations: int) -> SettingEffect | None:
    scored = {value: {n for n, cell in cells.items() if cell.scores} for value, cells in values.items()}
    names = [value for value in values if scored[value]]
    if len(names) < 2 or not (lengths := sorted(set.intersection(*(scored[name] for name in names)))):
        return None
    seen = {name: {n: values[name][n].observations() for n in lengths} for name in names}
    means = {name: fmean(map(_mean, rows.values())) for name, rows in seen.items()}
    best, worst = max(names, key=means.__getitem__), min(reversed(names), key=means.__getitem__)
    usual = {n: fmean(_mean(rows[n]) for rows in seen.values()) for n in lengths}
    samples = {name: _samples(rows, usual) for name, rows in seen.items()}
    # What is unscored counts against the gap.
    gap = samples[best][:, 0].mean() - samples[worst][:, 1].mean()
    sizes = np.array([len(rows) for rows in samples.values()])
    pool = np.sort(np.concatenate([rows.mean(axis=1) for rows in samples.values()])).astype(np.float32)
    shuffled = np.random.default_rng(0).permuted(np.tile(pool, (permutations, 1)), axis=1)
    ranges = np.ptp(np.add.reduceat(shuffled, np.cumsum(sizes) - sizes, axis=1) / sizes, axis=1)
    return SettingEffect(
        best=best,
        worst=worst,
        best_score=round(100 * means[best], 4),
        worst_score=round(100 * means[worst], 4),
        p_value=(1 + int(np.sum(ranges >= gap - 1e-5))) / (1 + permutations),
        hurts=False,
    )


def _mean(cell: Mapping[int, Observation]) -> float:
    return fmean(each.score for each in cell.values() if each.score is not None)


def _samples(
    cells: Mapping[int, Mapping[int, Observation]], usual: Mapping[int, float]
) -> NDArray[np.float64]:
    """Each sample's least and most. It keeps its needle at every length, so its scores are one observation.

    They are taken against each length's mean, so that a sample gains nothing by lacking a hard length.
    """
    rows: dict[int, list[tuple[float, float]]] = {}
    for length, cell in cells.items():
        for index, each in cell.items():
            rows.setdefault(index, []).append((each.least - usual[length], each.most - usual[length]))
    return np.array([[fmean(side) for side in zip(*row, strict=True)] for row in rows.values()])
