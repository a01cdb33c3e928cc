"""Putting a run's result together. No mean ever holds a stand-in for a missing score."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from longrule.analysis import notes
from longrule.analysis.depths import depth_scores
from longrule.analysis.disagreements import judge_summary
from longrule.analysis.headline import (
    RELATIVE_SHARE,
    THRESHOLDS,
    UNTOLD,
    Effective,
    above,
    averages,
    effective_length,
)
from longrule.analysis.modes import Mode
from longrule.analysis.observations import Score
from longrule.analysis.questions import by_question, with_fewer, without
from longrule.analysis.result import (
    OWN_CAVEAT,
    CategoryScore,
    Cell,
    Failures,
    LengthScore,
    Summary,
    Weakest,
    bounds,
    caveat,
)
from longrule.analysis.rules import (
    chance_level,
    choose_rule,
    guessing_passes,
    is_comparable,
)
from longrule.analysis.settling import more_questions
from longrule.analysis.tally import Tallies, score_of, tally
from longrule.analysis.usage import total_cost, usage_by_length
from longrule.core.options import Rule, RuleOptions
from longrule.core.records import Manifest, Record
from longrule.core.samples import NO_CONTEXT

Curve = dict[int, Score | None]


@dataclass(frozen=True)
class Run:
    """A scored run, with the score of each sample."""

    manifest: Manifest
    cells: Tallies
    summary: Summary
    unpairable: str | None = None
    """Why it cannot be compared with another run."""
    folder: Path | None = None
    """As the user named it, for the commands that a report gives."""
    advice: tuple[str, ...] = ()
    """The warnings that hold only for the run's own threshold."""


def analyse(manifest: Manifest, records: Iterable[Record], options: RuleOptions) -> Run:
    cells = tally(manifest, records)
    summary = summarise(manifest, cells, options)
    out = summary.questions.left_out if summary.questions else []
    more = more_questions(with_fewer(manifest, out), without(cells, out), summary)
    advice = (*notes.advice(manifest, summary), *more)
    summary.warnings += advice
    return Run(manifest, cells, summary, advice=advice)


def summarise(manifest: Manifest, tallies: Tallies, options: RuleOptions) -> Summary:
    rule = choose_rule(manifest, options)
    cells = {key: cell for key, cell in tallies.items() if key[1] != NO_CONTEXT}
    no_context = [_cell(manifest, tallies, task, NO_CONTEXT) for task in manifest.no_context]
    tasks = list(manifest.grid)
    curve = {n: score_of(cells, tasks, n) for n in manifest.lengths if n not in manifest.too_long}
    questions = by_question(manifest, tallies, rule)
    kept = without(cells, questions.left_out if questions else ())
    telling = curve if kept is cells else {n: score_of(kept, tasks, n) for n in curve}
    threshold = _threshold(manifest, telling, rule, options)
    effective = _effective(telling, threshold, rule, chance_level(manifest, tasks))
    scores = [score.mean for score in curve.values() if score]
    avg, inc, dec = averages(scores) if len(scores) == len(manifest.lengths) else (None, None, None)
    rows = [_cell(manifest, cells, task, length) for task, length in cells]
    # Another tool's files keep neither usage nor the evidence that diagnosis and the strict score need.
    usage = [] if manifest.imported else usage_by_length({key: cell.usage for key, cell in tallies.items()})
    return Summary(
        label=manifest.label,
        usage=usage,
        cost=total_cost(usage, manifest),
        simulated=manifest.protocol.simulated,
        depths=depth_scores(cells),
        heatmap=None,
        questions=questions,
        caveat=OWN_CAVEAT if manifest.protocol.suite == "own" else caveat(manifest.dataset),
        judge=judge_summary(manifest.judge, (cell.judge for cell in tallies.values()))
        if manifest.judge
        else None,
        failures=[] if manifest.imported else _failures(manifest, cells),
        no_context=no_context,
        model=manifest.protocol.model
        + (f" (answered by {manifest.answered_by})" if manifest.answered_by else ""),
        cells=rows,
        categories=_categories(manifest, cells, rule),
        lengths=[_length(manifest, cells, n, curve.get(n)) for n in manifest.lengths],
        avg=_rounded(avg),
        avg_range=None if avg is None else _avg_range(curve),
        wavg_inc=_rounded(inc),
        wavg_dec=_rounded(dec),
        rule=rule,
        threshold=_rounded(threshold.mean if threshold else None),
        **effective.fields(),
        claimed_length=max(manifest.claimed or 0, manifest.window or 0) or None,
        weakest=_weakest(rows, curve, threshold),
        complete=all(cell.scored == cell.planned for cell in [*rows, *no_context]) and avg is not None,
        partial=list(notes.partial(manifest, cells)),
        comparable=is_comparable(manifest),
        dataset=manifest.dataset,
        prompt_tokens=sum(cell.counts["prompt_tokens"] for cell in cells.values()),
        protocol=protocol_block(manifest),
        warnings=[*notes.warnings(manifest, cells, usage), *notes.on_threshold(manifest, rule)],
        caveats=list(notes.caveats(manifest, cells)),
    )


def protocol_block(manifest: Manifest) -> dict[str, Any]:
    """All that a paper must report."""
    block = {
        **manifest.protocol.model_dump(mode="json"),
        "snapshot": manifest.snapshot,
        "chosen": manifest.chosen,
        "addresses": manifest.addresses,
        "same_model": manifest.same_model,
        "tokenizer": manifest.tokenizer,
        "calibration": manifest.calibration and manifest.calibration.model_dump(mode="json"),
        "samples": max(samples for row in manifest.grid.values() for samples in row.values()),
        "sessions": [session.model_dump(mode="json") for session in manifest.sessions],
    }
    if manifest.answered_by:  # what we sent was meant for another model
        block["decoding"]["greedy"] = False
    if manifest.imported:
        known = {
            name: block[name] for name in ("model", "simulated", "tasks", "corpora", "samples", "sessions")
        }
        return dict.fromkeys(block) | known | {"imported": manifest.imported}
    return block | {"seed": None} if manifest.protocol.files else block


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)


def _avg_range(curve: Curve) -> tuple[float, float] | None:
    scores = [score for score in curve.values() if score]
    least, most = fmean(score.least for score in scores), fmean(score.most for score in scores)
    return (round(least, 4), round(most, 4)) if least < most else None


def _strict(manifest: Manifest, cells: Tallies, tasks: Sequence[str], length: int) -> float | None:
    column = [cells[task, length] for task in tasks]
    if manifest.imported or not all(cell.scores for cell in column):
        return None
    return _rounded(100 * sum(cell.counts["strict"] / len(cell.scores) for cell in column) / len(column))


def _failures(manifest: Manifest, cells: Tallies) -> list[Failures]:
    rows = []
    for length in manifest.lengths:
        column = [cell for (_, at), cell in cells.items() if at == length]
        modes = sum((cell.modes for cell in column), Counter[Mode]())
        if scored := sum(len(cell.scores) for cell in column):
            rows.append(Failures(length=length, scored=scored, modes=dict(modes.most_common())))
    return rows


def _cell(manifest: Manifest, cells: Tallies, task: str, length: int) -> Cell:
    cell = cells[task, length]
    return Cell(
        task=task,
        length=length,
        strict=_strict(manifest, cells, [task], length),
        chance=manifest.chances.get(task, {}).get(length, manifest.protocol.tasks[task].chance),
        quirk_cost=_rounded(100 * cell.quirks / len(cell.scores))
        if manifest.dataset and cell.scores
        else None,
        planned=cell.planned,
        scored=len(cell.scores),
        unscored=len(cell.problems),
        repeated=len(cell.scores) - cell.distinct,
        **{name: cell.counts[name] for name in ("empty", "cut_off", "cut_thinking", "refused", "lookalikes")},
        **bounds(score_of(cells, [task], length)),
    )


def _length(manifest: Manifest, cells: Tallies, length: int, score: Score | None) -> LengthScore:
    causes = [
        problem.cause for (_, n), cell in cells.items() if n == length for problem in cell.problems.values()
    ]
    if score:
        note = None
    elif length in manifest.too_long or "too_long" in causes:
        note = "does not fit"
    else:
        note = causes[0].replace("_", " ") if causes else "incomplete"
    return LengthScore(
        length=length,
        note=note,
        strict=_strict(manifest, cells, list(manifest.grid), length) if score else None,
        **bounds(score),
    )


def _categories(manifest: Manifest, cells: Tallies, rule: Rule) -> list[CategoryScore]:
    members: dict[str, list[str]] = {}
    for task in manifest.grid:
        members.setdefault(manifest.protocol.tasks[task].category, []).append(task)
    published = THRESHOLDS[manifest.protocol.prompt] if rule == "ruler" else {}
    return [
        CategoryScore(
            category=name, length=n, threshold=published.get(name), **bounds(score_of(cells, tasks, n))
        )
        for name, tasks in members.items()
        for n in manifest.lengths
    ]


def _threshold(manifest: Manifest, curve: Curve, rule: Rule, options: RuleOptions) -> Score | None:
    if rule == "relative":
        base = next(iter(curve.values()), None)
        return base.times(RELATIVE_SHARE) if base else None
    value = THRESHOLDS[manifest.protocol.prompt]["all"] if options.threshold is None else options.threshold
    return Score.exactly(value)


def _effective(curve: Curve, threshold: Score | None, rule: Rule, chance: float) -> Effective:
    # One length always keeps its own score.
    alone = rule == "relative" and len(curve) == 1
    if threshold is None or alone or guessing_passes(rule, threshold.mean, chance):
        return UNTOLD
    if guessing_passes(rule, threshold.least, chance):
        return Effective(None, 0, None, depends_on_unscored=(min(curve),))
    return effective_length(curve, threshold, sure=min(curve) if rule == "relative" else 0)


def _weakest(rows: list[Cell], curve: Curve, threshold: Score | None) -> Weakest | None:
    scored = {length: score for length, score in curve.items() if score}
    if not scored:
        return None
    failing = [n for n, score in scored.items() if threshold and not above(score.mean, threshold.mean)]
    length = min(failing, default=max(scored))
    score, task = min((cell.score or 0.0, cell.task) for cell in rows if cell.length == length)
    return Weakest(task=task, length=length, score=score) if score < 100 else None
