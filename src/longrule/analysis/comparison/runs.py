"""Is run B worse than run A? Both are judged on the same samples, and held to A's threshold."""

from collections.abc import Iterator
from statistics import fmean

from longrule import store
from longrule.analysis.common_questions import on_common_questions
from longrule.analysis.comparison.pairs import (
    Column,
    column,
    compared_lengths,
    left_out,
    scored,
    shared_tasks,
)
from longrule.analysis.comparison.result import Comparison, LengthChange, SettingChange, Side
from longrule.analysis.comparison.tasks import moved_tasks
from longrule.analysis.comparison.verdicts import extremes, more_samples, on_margin, spanning, verdict
from longrule.analysis.headline import RELATIVE_SHARE, UNTOLD, effective_length
from longrule.analysis.observations import Score
from longrule.analysis.result import Scored, bounds
from longrule.analysis.rules import chance_level, guessing_passes
from longrule.analysis.summary import Curve, Run
from longrule.analysis.tally import score_of
from longrule.core.options import Rule
from longrule.core.values import margin_doubts, read_margin


def compare(a: Run, b: Run, margin: float = 2) -> Comparison:
    """`margin` is the fall, in points, that still counts as no worse."""
    margin = read_margin(margin)
    tasks = shared_tasks(a, b)
    columns = {length: column(a, b, tasks, length) for length in compared_lengths(a, b)}
    judged = {length: found for length, found in columns.items() if not found.obstacle}
    rows = [_row(length, found, len(judged), margin) for length, found in columns.items()]
    pairs, flipped = sum(row.pairs for row in rows), sum(row.fell + row.rose for row in rows)
    common, notes = on_common_questions({"a": a, "b": b})
    rule, threshold = _threshold(common["a"], tasks)
    settings = _settings(a, b)
    return Comparison(
        a=_side(common["a"], tasks, threshold, sets_threshold=rule == "relative"),
        b=_side(common["b"], tasks, threshold, sets_threshold=False),
        simulated=a.summary.simulated or b.summary.simulated,
        margin=margin,
        tasks=tasks,
        lengths=rows,
        moved=moved_tasks(judged, tasks),
        settings=settings,
        noise_floor=not settings and not _in_memory(a),
        pairs=pairs,
        flipped=flipped,
        flipped_share=round(100 * flipped / pairs, 4) if pairs else None,
        rule=rule,
        threshold=round(threshold.mean, 4) if threshold else None,
        left_out=list(left_out(a, b, tasks, columns)),
        worse=any(row.verdict == "worse" for row in rows),
        complete=a.summary.complete and b.summary.complete and all(row.verdict for row in rows),
        warnings=[
            *margin_doubts(margin),
            *_warnings(a, b, rule),
            *(f"For the effective lengths: {note}" for note in notes),
        ],
    )


def _row(length: int, found: Column, lengths: int, margin: float) -> LengthChange:
    if found.obstacle:
        return LengthChange(length=length, note=found.obstacle, unpaired=found.unpaired)
    worst, best = extremes(found, lengths)
    change = spanning(found, worst, best)
    outcome = verdict(change, margin)
    if verdict(worst, margin) != verdict(best, margin):
        note = f"{found.failures}, and the verdict depends on them"
        return LengthChange(length=length, note=note, unpaired=found.unpaired)
    cells = [scored(pairs) for pairs in found.pairs.values()]
    strata = [[b - a for a, b in cell] for cell in cells]
    more = more_samples(found, lengths, margin) if outcome == "undecided" else None
    a, b = (100 * fmean(fmean(pair[side] for pair in cell) for cell in cells) for side in (0, 1))
    return LengthChange(
        length=length,
        verdict=outcome,
        a=round(a, 4),
        b=round(b, 4),
        difference=round(change.mean, 4),
        low=round(change.low, 4),
        high=round(change.high, 4),
        pairs=sum(map(len, strata)),
        unpaired=found.unpaired,
        fell=sum(value < 0 for stratum in strata for value in stratum),
        rose=sum(value > 0 for stratum in strata for value in stratum),
        more_samples=more,
        on_margin=outcome == "undecided" and more is None and on_margin(change, margin),
    )


def _settings(a: Run, b: Run) -> list[SettingChange]:
    one, other = a.manifest.protocol, b.manifest.protocol
    if a.manifest.imported or b.manifest.imported:
        known = ["unknown" if run.manifest.imported else "recorded" for run in (a, b)]
        models = [SettingChange(name="model", a=one.model, b=other.model)] if one.model != other.model else []
        return [*models, SettingChange(name="protocol", a=known[0], b=known[1])]
    changes = store.differences(one, other.model_copy(update={"files": one.files}))
    # Another model or template answers otherwise as a matter of course.
    second = b.manifest.model_copy(update={"fingerprints": []}) if changes else b.manifest
    changes += store.identity_differences(a.manifest, second)
    changes += filter(None, [store.address_change(a.manifest, b.manifest)])
    return [SettingChange(name=name, a=old, b=new) for name, old, new in changes]


def _in_memory(run: Run) -> bool:
    """Two functions may share a name, and a loaded model may be patched without a trace."""
    return run.manifest.protocol.model.startswith(("function:", "loaded:"))


def _curve(run: Run, tasks: list[str]) -> Curve:
    return {n: score_of(run.cells, tasks, n) for n in run.manifest.lengths if n not in run.manifest.too_long}


def _threshold(a: Run, tasks: list[str]) -> tuple[Rule, Score | None]:
    """RULER's threshold belongs to all 13 tasks, so fewer shared ones fall back on the relative rule."""
    rule, value = a.summary.rule, a.summary.threshold
    if value is not None and (rule == "custom" or (rule == "ruler" and len(tasks) == len(a.manifest.grid))):
        return rule, Score.exactly(value)
    base, *longer = _curve(a, tasks).values() or [None]
    chance = chance_level(a.manifest, tasks)
    if not base or not longer or guessing_passes("relative", RELATIVE_SHARE * base.least, chance):
        return "relative", None
    return "relative", base.times(RELATIVE_SHARE)


def _side(run: Run, tasks: list[str], threshold: Score | None, *, sets_threshold: bool) -> Side:
    curve = _curve(run, tasks)
    effective = UNTOLD
    if threshold:
        effective = effective_length(curve, threshold, sure=min(curve) if sets_threshold else 0)
    return Side(
        **run.summary.model_dump(include={"model", "label", "simulated", "complete"}),
        lengths=[Scored(length=n, **bounds(curve.get(n))) for n in run.manifest.lengths],
        **effective.fields(),
    )


def _warnings(a: Run, b: Run, rule: Rule) -> Iterator[str]:
    if rule != a.summary.rule:
        yield "RULER's threshold belongs to all 13 tasks and B lacks some, so the relative rule is used."
    if _in_memory(a) and not _settings(a, b):
        yield "No recorded setting differs, but the models were in memory, so they may differ in their code."
    for warning in dict.fromkeys([*a.summary.warnings, *b.summary.warnings]):
        names = [name for name, run in (("A", a), ("B", b)) if warning in run.summary.warnings]
        yield f"{' and '.join(names)}: {warning}"
