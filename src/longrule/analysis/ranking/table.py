"""Ranking runs: one threshold for all, and averages over what all have."""

from collections.abc import Iterable, Mapping
from statistics import fmean

from longrule.analysis.common_questions import on_common_questions
from longrule.analysis.headline import RELATIVE_SHARE, UNTOLD, Effective, effective_length
from longrule.analysis.observations import Score
from longrule.analysis.ranking.contrasts import contrasts
from longrule.analysis.ranking.result import Base, Place, Ranking
from longrule.analysis.result import LengthScore, bounds
from longrule.analysis.rules import chance_level, guessing_passes
from longrule.analysis.summary import Curve, Run
from longrule.analysis.tally import score_of
from longrule.core.options import Rule


def rank(runs: Mapping[str, Run], base: Base | None = None) -> Ranking:
    """`runs` are by label. `base` is given where searches were held to a threshold that was taken from it."""
    models = [run.summary for run in runs.values()]
    runs, notes = on_common_questions(runs)
    first, *_ = every = list(runs.values())
    tasks = [task for task in first.manifest.grid if all(task in run.manifest.grid for run in every)]
    curves = {label: _curve(run, tasks) for label, run in runs.items()}
    common = _common([n for n, score in curve.items() if score] for curve in curves.values())
    rule, threshold = _fixed_threshold(every, tasks)
    if threshold is None and common:
        base, threshold = _relative_threshold(curves, common[0], chance_level(first.manifest, tasks))
    # One length alone is above a share of itself.
    telling = rule != "relative" or any(len(curve) > 1 for curve in curves.values())
    avg_lengths = [] if any(run.summary.adaptive for run in every) else common
    replied = _common([row.length for row in run.summary.usage if row.length] for run in every)
    request_length = max(replied, default=None)
    places = []
    for label, run in runs.items():
        sure = base.length if base and base.label == label else 0
        effective = _effective(run, curves[label], threshold, sure) if threshold and telling else UNTOLD
        places.append(place := _place(label, run, curves[label], effective, avg_lengths, request_length))
        if threshold and (found := run.summary.search) and _searched_for(run, curves[label], threshold):
            place.estimate, place.holds = None if found.up_to else found.estimate, found.holds
    places.sort(key=_merit, reverse=True)
    return Ranking(
        models=models,
        warnings=notes,
        labels=list(runs),
        rule="relative" if base else rule,
        threshold=round(threshold.mean, 4) if threshold else None,
        base=base,
        ranking=places,
        tasks=tasks,
        avg_lengths=avg_lengths,
        request_length=request_length,
        contrasts=contrasts(places, runs, tasks, avg_lengths),
        complete=all(run.summary.complete for run in every),
        simulated=any(run.summary.simulated for run in every),
    )


def held_warnings(run: Run, label: str, ranking: Ranking) -> list[str]:
    """A run's warnings, less those about a threshold that the ranking has replaced."""
    sets_it = ranking.base is not None and ranking.base.label == label
    if sets_it or ranking.threshold in (None, run.summary.threshold):
        return run.summary.warnings
    return [text for text in run.summary.warnings if text not in run.advice]


def _common(lengths: Iterable[list[int]]) -> list[int]:
    """A model that has none takes none from the others."""
    sets = [set(each) for each in lengths if each]
    return sorted(set.intersection(*sets)) if sets else []


def _curve(run: Run, tasks: list[str]) -> Curve:
    lengths = [n for n in run.manifest.lengths if n not in run.manifest.too_long]
    if not tasks or (run.summary.adaptive and len(tasks) < len(run.manifest.grid)):
        return dict.fromkeys(lengths)
    if not run.summary.adaptive:
        return {n: score_of(run.cells, tasks, n) for n in lengths}
    # A search's scores may be from a few samples, so against another threshold only its intervals count.
    return dict.fromkeys(lengths) | {
        row.length: Score(row.score, row.low, row.high, row.low, row.high)
        for row in run.summary.lengths
        if row.score is not None and row.low is not None and row.high is not None
    }


def _fixed_threshold(runs: list[Run], tasks: list[str]) -> tuple[Rule, Score | None]:
    """The rule is the first run's. RULER's belongs to all 13 tasks; chat and base models get the higher of its two."""
    rule = runs[0].summary.rule
    if rule == "relative" or (rule == "ruler" and len(tasks) < len(runs[0].manifest.grid)):
        return "relative", None
    return rule, Score.exactly(max(run.summary.threshold or 0 for run in runs if run.summary.rule == rule))


def _relative_threshold(curves: dict[str, Curve], length: int, chance: float) -> tuple[Base, Score | None]:
    scores = {label: score for label, curve in curves.items() if (score := curve.get(length))}
    label = max(scores, key=lambda each: scores[each].mean)
    best = Score(*map(max, zip(*scores.values(), strict=True)))
    threshold = best.times(RELATIVE_SHARE)
    base = Base(label=label, length=length, **bounds(best))
    return base, None if guessing_passes("relative", threshold.least, chance) else threshold


def _searched_for(run: Run, curve: Curve, threshold: Score) -> bool:
    own = run.summary.threshold or 0
    return run.summary.adaptive and any(curve.values()) and abs(own - threshold.mean) < 0.01


def _effective(run: Run, curve: Curve, threshold: Score, sure: int) -> Effective:
    summary = run.summary
    if not summary.adaptive:
        return effective_length(curve, threshold, sure=sure)
    if _searched_for(run, curve, threshold):
        return Effective(summary.effective_length, *summary.effective_range, summary.at_least)
    found = effective_length(curve, threshold, sure=sure)
    return Effective(found.length, found.shortest, found.longest, found.at_least)


def _place(
    label: str,
    run: Run,
    curve: Curve,
    effective: Effective,
    avg_lengths: list[int],
    request_length: int | None,
) -> Place:
    scores = [score for n in avg_lengths if (score := curve.get(n))]
    avg = spread = None
    if scores:
        avg, _, _, least, most = (round(fmean(values), 4) for values in zip(*scores, strict=True))
        spread = (least, most) if least < most else None
    usage = next((row for row in run.summary.usage if row.length == request_length), None)
    return Place(
        label=label,
        **effective.fields(),
        avg=avg,
        avg_range=spread,
        cost=run.summary.cost,
        request_cost=usage.cost / usage.replies if usage and usage.cost is not None else None,
        seconds=usage.seconds_median if usage and not run.summary.simulated else None,
        lengths=[
            LengthScore(
                length=row.length,
                note=None if curve.get(row.length) else row.note,
                **bounds(curve.get(row.length)),
            )
            for row in run.summary.lengths
        ],
    )


def _merit(place: Place) -> tuple[float, ...]:
    """An effective length that cannot be told counts as its best guess, or else as the least that it can be."""
    scores = {row.length: row.score for row in place.lengths if row.score is not None}
    length = place.effective_length
    if length is None:
        length = max(place.effective_range[0], place.estimate.length if place.estimate else 0)
    # Searches have no Avg, so the score at the effective length orders their ties.
    return bool(scores), length, place.avg or 0, scores.get(length, 0)
