"""Where a judge and the plain match disagree."""

from collections.abc import Iterator

from rich.table import Table as TerminalTable

from longrule.analysis.notes import listed
from longrule.analysis.result import Disagreement, Summary
from longrule.core.samples import NO_CONTEXT, NONE
from longrule.reports import phrases
from longrule.reports.blocks import Section, Table
from longrule.reports.literal import clipped, one_line
from longrule.reports.terminal_tables import plain, ruled, shortened

_IN_TERMINAL, _ON_PAGE = 5, 200


def _texts(row: Disagreement) -> list[str]:
    expected = "(no answer)" if row.answers == (NONE,) else " | ".join(row.answers)
    return [one_line(text) for text in (row.question, expected, row.reply)]


def _verdict(row: Disagreement) -> str:
    return "right" if row.judged_right else "wrong"


def _where(row: Disagreement) -> str:
    lengths = {length for length, _ in row.samples}
    places = [listed(lengths - {NO_CONTEXT}), "no documents" if NO_CONTEXT in lengths else ""]
    return f"{len(row.samples):,} ({', '.join(filter(None, places))})"


def terminal_tables(summary: Summary) -> Iterator[TerminalTable]:
    if not (summary.judge and (rows := summary.judge.disagreements)):
        return
    table = ruled("the judge overrules the match", "expected", "reply", "judged")
    for row in rows[:_IN_TERMINAL]:
        table.add_row(*(plain(shortened(text)) for text in _texts(row)), _verdict(row))
    if len(rows) > _IN_TERMINAL:
        table.add_row(f"and {len(rows) - _IN_TERMINAL:,} more, in the report", style="dim")
    yield table


def section(summary: Summary) -> Section | None:
    if not (summary.judge and (line := phrases.judging(summary))):
        return None
    rows = summary.judge.disagreements
    table = Table(
        "disagreements",
        "Where the judge overrules the plain match",
        ["Question", "Expected", "Reply", "Judged", "Samples"],
        [
            [*(clipped(text, 400) for text in _texts(row)), _verdict(row), _where(row)]
            for row in rows[:_ON_PAGE]
        ],
        [
            dict(zip(("question", "expected", "reply"), _texts(row), strict=True))
            | {"judged": _verdict(row), "length": length, "index": index}
            for row in rows
            for length, index in row.samples
        ],
        caption=f"The {_ON_PAGE} most frequent of {len(rows):,}." if len(rows) > _ON_PAGE else "",
        prose=True,
    )
    return Section("The judge", [line], [table] if rows else [])
