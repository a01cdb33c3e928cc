"""Score by needle depth: in bands for a suite, and as the heatmap for `longrule niah`."""

from collections import defaultdict
from collections.abc import Callable
from statistics import fmean

import numpy as np

from longrule.analysis.intervals import percent_estimate
from longrule.analysis.result import DepthScore, HeatCell, Heatmap, MiddleTest, bounds
from longrule.analysis.tally import Tallies
from longrule.core.records import Manifest

_BANDS = 5
_PERMUTATIONS = 2000
_LEVEL = 0.05


def _grouped(cells: Tallies, group: Callable[[float], int]) -> dict[tuple[int, int], list[float]]:
    """By length and group. Needles of one sample are not independent, so they make one observation."""
    groups: defaultdict[tuple[int, int], list[float]] = defaultdict(list)
    for (_, length), cell in cells.items():
        for sample in cell.needles.values():
            hits: defaultdict[int, list[bool]] = defaultdict(list)
            for depth, found in sample:
                hits[group(depth)].append(found)
            for name, values in hits.items():
                groups[length, name].append(sum(values) / len(values))
    return groups


def depth_scores(cells: Tallies) -> list[DepthScore]:
    bands = _grouped(cells, lambda depth: min(_BANDS - 1, int(depth * _BANDS)))
    return [
        DepthScore(
            length=length,
            depth_from=100 * band / _BANDS,
            depth_to=100 * (band + 1) / _BANDS,
            samples=len(scores),
            **bounds(percent_estimate([scores])),
        )
        for (length, band), scores in sorted(bands.items())
    ]


def heatmap(manifest: Manifest, cells: Tallies) -> Heatmap:
    rows = [
        HeatCell(
            length=length,
            depth=manifest.protocol.tasks[task].settings["depth"],
            measured=[
                round(100 * fmean(depth for depth, _ in needle), 1)
                for needle in zip(*cell.needles.values(), strict=True)
            ],
            scored=len(cell.scores),
            **bounds(percent_estimate([list(cell.scores.values())])),
        )
        for (task, length), cell in cells.items()
    ]
    return Heatmap(cells=sorted(rows, key=lambda cell: (cell.depth, cell.length)), middle=_middle_test(cells))


def _middle_test(cells: Tallies) -> MiddleTest | None:
    between, end, middle = range(3)
    groups = _grouped(
        cells, lambda d: end if min(d, 1 - d) <= 0.15 else middle if min(d, 1 - d) >= 0.3 else between
    )
    lengths = sorted(length for length, name in groups if name == end and (length, middle) in groups)
    if not lengths:
        return None
    rng = np.random.default_rng(0)
    gaps, ends, middles = np.zeros(_PERMUTATIONS), [], []
    for length in lengths:
        # Sorted, so that the order in which replies came cannot change the result.
        outer, inner = sorted(groups[length, end]), sorted(groups[length, middle])
        shuffled = rng.permuted(
            np.tile(np.array(outer + inner, dtype=np.float32), (_PERMUTATIONS, 1)), axis=1
        )
        gaps += shuffled[:, : len(outer)].mean(axis=1) - shuffled[:, len(outer) :].mean(axis=1)
        ends.append(fmean(outer))
        middles.append(fmean(inner))
    p_value = (1 + int(np.sum(gaps >= sum(ends) - sum(middles) - 1e-5))) / (1 + _PERMUTATIONS)
    return MiddleTest(
        middle=100 * fmean(middles), ends=100 * fmean(ends), p_value=round(p_value, 4), worse=p_value < _LEVEL
    )
