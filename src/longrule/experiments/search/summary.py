"""A search's result as a summary. Its samples were chosen by their scores, so they make no grid of scores."""

from collections.abc import Iterable, Iterator

from longrule.analysis import notes
from longrule.analysis.questions import by_question
from longrule.analysis.result import LengthScore
from longrule.analysis.rules import credible_finding
from longrule.analysis.search.words import NOT_REACHED
from longrule.analysis.settling import more_questions_to_find
from longrule.analysis.summary import Run, summarise
from longrule.analysis.tally import Tallies, tally
from longrule.core.errors import UsageError
from longrule.core.options import RuleOptions
from longrule.core.records import Finding, Manifest, Record
from longrule.core.samples import Key

_NO_SCORES = dict.fromkeys(("score", "low", "high", "strict"))
_UNPAIRABLE = (
    "`find` chooses its samples by their scores, so they cannot be paired. "
    "Use `longrule run`, which reuses them."
)
_REPEAT = "Repeat the `longrule find` command, which pays only for the samples that are missing."


def _finding(manifest: Manifest) -> Finding:
    found = credible_finding(manifest)
    assert found is not None
    return found


def drawn_view(manifest: Manifest) -> Manifest:
    """The manifest with the search's draws in place of the grid."""
    found = _finding(manifest)
    lengths = sorted({*found.candidates, *(row.length for row in found.lengths), *manifest.too_long})
    grid = {task: {n: found.samples.get(task, {}).get(n, 0) for n in lengths} for task in found.tasks}
    return manifest.model_copy(update={"grid": grid, "no_context": {}})


def _whole(found: Finding, records: Iterable[Record]) -> Iterator[Record]:
    """The answer is stored apart from its records, so check that they still hold the tokens that it read."""
    tokens: dict[Key, int] = {}
    for record in records:
        if record.index < found.samples.get(record.task, {}).get(record.length, 0):
            tokens[record.key] = max(tokens.get(record.key, 0), record.counted_tokens or record.prompt_tokens)
        yield record
    if sum(tokens.values()) < found.tokens:
        raise UsageError(f"records.jsonl lacks samples that the search's result rests on. {_REPEAT}")


def _unallowed(found: Finding, cells: Tallies) -> list[str]:
    """An older planner drew another sample in place of one that failed, and its bets never knew."""
    older = {row.length for row in found.lengths if row.lost is None}
    if count := sum(len(cell.problems) for (_, length), cell in cells.items() if length in older):
        return [
            f"This search ignored its unscored samples ({count:,}), so its verdicts may be wrong. {_REPEAT}"
        ]
    return []


def analyse_search(manifest: Manifest, records: Iterable[Record]) -> Run:
    found, view = _finding(manifest), drawn_view(manifest)
    cells = tally(view, _whole(found, records))
    doubts = _unallowed(found, cells)
    rules = RuleOptions(threshold=found.threshold) if found.rule == "custom" else RuleOptions(rule=found.rule)
    grid = summarise(view, cells, rules)
    verdicts = {row.length: row for row in found.lengths}
    lengths = []
    for row in grid.lengths:
        known = verdicts.get(row.length)
        if known and known.score is not None and known.verdict != "unmeasured":
            lengths.append(LengthScore(length=row.length, score=known.score, low=known.low, high=known.high))
        else:
            unvisited = "not needed" if found.finished else NOT_REACHED
            lengths.append(
                LengthScore(
                    length=row.length, note=unvisited if row.note in (None, "incomplete") else row.note
                )
            )
    summary = grid.model_copy(
        update={
            **found.model_dump(include={"threshold", "effective_length", "effective_range", "at_least"}),
            **dict.fromkeys(("avg", "avg_range", "wavg_inc", "wavg_dec", "weakest")),
            **{name: [] for name in ("categories", "depths", "failures", "fails_at", "depends_on_unscored")},
            "search": found,
            "questions": by_question(view, cells, None),
            "adaptive": True,
            "cells": [cell.model_copy(update=_NO_SCORES) for cell in grid.cells if cell.planned],
            "lengths": lengths,
            "complete": found.finished
            and (found.effective_length is not None or found.holds is not None)
            and not (manifest.too_long or doubts),
            "partial": notes.missing_tasks(view)
            + ([] if found.finished else ["the search has not finished"]),
            "protocol": grid.protocol | {"samples": "adaptive"},
            "warnings": [
                *doubts,
                *notes.warnings(view, cells, grid.usage),
                *notes.search_advice(view, found),
                *more_questions_to_find(view, found),
            ],
        }
    )
    return Run(view, cells, summary, _UNPAIRABLE)
