"""Which models can be told apart. Half the error rate goes to the averages, and half to single lengths."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from statistics import fmean

from longrule.analysis.comparison.pairs import Column, Pair, Pairs, column, scored, shared_tasks
from longrule.analysis.comparison.verdicts import extremes, spanning
from longrule.analysis.intervals import Estimate
from longrule.analysis.observations import Observation
from longrule.analysis.ranking.result import Contrast, Place
from longrule.analysis.settling import fewest_more
from longrule.analysis.summary import Run
from longrule.core.errors import UsageError


def contrasts(
    places: Sequence[Place], runs: Mapping[str, Run], tasks: list[str], avg_lengths: list[int]
) -> list[Contrast]:
    pairs = list(combinations([place for place in places if _scored_lengths(place)], 2))
    found = []
    for a, b in pairs:
        try:
            shared_tasks(runs[b.label], runs[a.label])
            both = sorted(_scored_lengths(a) & _scored_lengths(b))
            columns = {n: column(runs[b.label], runs[a.label], tasks, n) for n in both}
        except UsageError:
            ahead = [one.label for one, other in ((a, b), (b, a)) if _outreaches(one, other)]
            found.append(Contrast(a=a.label, b=b.label, paired=False, ahead=ahead))
        else:
            judged = {n: each for n, each in columns.items() if not each.obstacle}
            found.append(_paired(a, b, judged, avg_lengths, 2 * len(pairs), runs))
    return found


def _scored_lengths(place: Place) -> set[int]:
    return {row.length for row in place.lengths if row.score is not None}


def _outreaches(one: Place, other: Place) -> bool:
    """The ranges of their effective lengths do not meet."""
    longest = other.effective_range[1]
    return longest is not None and one.effective_range[0] > longest


def _paired(
    a: Place,
    b: Place,
    columns: dict[int, Column],
    avg_lengths: list[int],
    tests: int,
    runs: Mapping[str, Run],
) -> Contrast:
    changes = [_change(each, tests * len(columns)) for each in columns.values()]
    figures, more = {}, None
    if avg_lengths and columns.keys() >= set(avg_lengths):
        whole = _averaged([columns[n] for n in avg_lengths])
        if all(map(scored, whole.pairs.values())):
            changes.append(mean := _change(whole, tests))
            figures = {"difference": mean.mean, "low": mean.low, "high": mean.high}
            if mean.low <= 0 <= mean.high:
                more = _more_questions(whole, tests, runs[a.label].manifest.questions)
    ahead = []
    for one, other, leads in (
        (a, b, any(change.low > 0 for change in changes)),
        (b, a, any(change.high < 0 for change in changes)),
    ):
        window = runs[other.label].manifest.window
        fits_alone = window and one.effective_range[0] > max(window, *_scored_lengths(other))
        if leads or fits_alone:
            ahead.append(one.label)
    rounded = {name: round(value, 4) for name, value in figures.items()}
    return Contrast(
        a=a.label, b=b.label, paired=True, ahead=ahead, more_questions=None if ahead else more, **rounded
    )


def _more_questions(found: Column, tests: int, own: Mapping[str, int]) -> int | None:
    if any(len(pairs) != own.get(task) for task, pairs in found.pairs.items()):
        return None

    def decides(times: float) -> bool:
        worst, best = extremes(found, tests, times)
        return worst.low > 0 or best.high < 0

    return fewest_more(min(map(len, found.pairs.values())), decides)


def _change(found: Column, tests: int) -> Estimate:
    return spanning(found, *extremes(found, tests))


def _averaged(columns: Sequence[Column]) -> Column:
    """A problem is much the same at every length, so its scores together are one observation."""
    pairs: dict[str, Pairs] = {}
    for task in columns[0].pairs:
        cells = [each.pairs[task] for each in columns]
        pairs[task] = {
            key: Pair(_mean([cell[key].a for cell in cells]), _mean([cell[key].b for cell in cells]))
            for key in cells[0]
            if all(key in cell for cell in cells)
        }
    return Column(pairs, 0, None, "", min(each.distinct for each in columns))


def _mean(parts: Sequence[Observation]) -> Observation:
    scores = [part.score for part in parts if part.score is not None]
    return Observation(
        fmean(scores) if len(scores) == len(parts) else None,
        fmean(part.least for part in parts),
        fmean(part.most for part in parts),
    )
