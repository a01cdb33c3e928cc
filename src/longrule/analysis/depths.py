"""Score by needle depth: in bands for a suite, and as the heatmap for `longrule niah`."""

from collections import defaultdict
from statistics import fmean

import numpy as np

from longrule.analysis.observations import Observation, mean_score
from longrule.analysis.result import DepthScore, HeatCell, Heatmap, MiddleTest, bounds
from longrule.analysis.tally import Tallies, score_of
from longrule.core.records import Manifest

_BANDS = 5
_PERMUTATIONS = 2000
_LEVEL = 0.05
_END, _MIDDLE = 0.15, 0.3
"""The most and the least distance from the nearer end."""


def _banded(cells: Tallies) -> dict[tuple[int, int], list[Observation]]:
    """By length and band. Needles of one sample are not independent, so they make one observation."""
    groups: defaultdict[tuple[int, int], list[Observation]] = defaultdict(list)
    seen: defaultdict[int, set[int]] = defaultdict(set)
    for (_, length), cell in cells.items():
        for sample in cell.needle_groups(seen[length]).values():
            hits: defaultdict[int, list[bool | None]] = defaultdict(list)
            for depth, found in sample:
                hits[min(_BANDS - 1, int(depth * _BANDS))].append(found)
            for name, values in hits.items():
                groups[length, name].append(Observation.of(values))
    return groups


def depth_scores(cells: Tallies) -> list[DepthScore]:
    return [
        DepthScore(
            length=length,
            depth_from=100 * band / _BANDS,
            depth_to=100 * (band + 1) / _BANDS,
            samples=scored,
            **bounds(mean_score([observations])),
        )
        for (length, band), observations in sorted(_banded(cells).items())
        if (scored := sum(each.score is not None for each in observations))
    ]


def heatmap(manifest: Manifest, cells: Tallies) -> Heatmap:
    rows = [
        HeatCell(
            length=length,
            depth=manifest.protocol.tasks[task].settings["depth"],
            measured=[
                round(100 * fmean(depth for depth, _ in needle), 1)
                for needle in zip(
                    *(cell.needles[i] for i in cell.needles.keys() & cell.scores.keys()), strict=True
                )
            ],
            scored=len(cell.scores),
            **bounds(score_of(cells, [task], length)),
        )
        for (task, length), cell in cells.items()
    ]
    return Heatmap(cells=sorted(rows, key=lambda cell: (cell.depth, cell.length)), middle=_middle_test(cells))


def _ends_and_middle(cells: Tallies, *, fill: bool) -> tuple[list[dict[int, float]], list[dict[int, float]]]:
    """Each sample's score by length, for its needles at the ends and for those in the middle.

    With `fill`, an unscored needle counts as found in the middle and as lost at the ends.
    """
    needles: defaultdict[tuple[str, int, int], list[tuple[int, float, bool | None]]] = defaultdict(list)
    prompts: defaultdict[int, set[int]] = defaultdict(set)
    for (task, length), cell in cells.items():
        for index, sample in cell.needle_groups(prompts[length]).items():
            for place, (depth, found) in enumerate(sample):
                if fill or found is not None:
                    needles[task, index, place].append((length, depth, found))
    hits: defaultdict[tuple[bool, str, int], dict[int, list[bool]]] = defaultdict(dict)
    for (task, index, _), seen in needles.items():
        mean = fmean(depth for _, depth, _ in seen)
        if not _END < (distance := round(min(mean, 1 - mean), 4)) < _MIDDLE:
            for length, _, found in seen:
                hit = distance > _END if found is None else found
                hits[distance <= _END, task, index].setdefault(length, []).append(hit)
    groups: dict[bool, list[dict[int, float]]] = {True: [], False: []}
    for (at_end, _, _), by_length in hits.items():
        groups[at_end].append({length: fmean(found) for length, found in by_length.items()})
    return groups[True], groups[False]


def _middle_test(cells: Tallies) -> MiddleTest | None:
    """A sample keeps its needle at every length, so its scores are one observation and are permuted together."""
    ends, middle = _ends_and_middle(cells, fill=False)
    lengths = set[int]().union(*ends) & set[int]().union(*middle)
    if not lengths:
        return None

    def means(samples: list[dict[int, float]]) -> dict[int, float]:
        return {n: fmean(sample[n] for sample in samples if n in sample) for n in lengths}

    figures = {"middle": 100 * fmean(means(middle).values()), "ends": 100 * fmean(means(ends).values())}
    ends, middle = _ends_and_middle(cells, fill=True)
    # Against each length's mean, so that a sample gains nothing by lacking a hard length.
    usual = means(ends + middle)
    # Sorted, so that the order in which replies came cannot change the result.
    outer, inner = (
        sorted(
            fmean(one[n] - usual[n] for n in lengths & one.keys()) for one in group if lengths & one.keys()
        )
        for group in (ends, middle)
    )
    pool = np.tile(np.array(outer + inner, dtype=np.float32), (_PERMUTATIONS, 1))
    at_ends = np.random.default_rng(0).permuted(pool, axis=1)[:, : len(outer)].mean(axis=1)
    p_value = (1 + int(np.sum(at_ends >= fmean(outer) - 1e-6))) / (1 + _PERMUTATIONS)
    return MiddleTest(**figures, p_value=round(p_value, 4), worse=p_value < _LEVEL)
