"""A comparison as a terminal shows it."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.table import Table

from longrule.analysis.comparison.result import Comparison
from longrule.reports import comparison_text as text
from longrule.reports import phrases
from longrule.reports.terminal_tables import plain, ruled

_STYLES = {"worse": "bold red", "no worse": "", "undecided": "yellow", None: "dim"}


def _table(comparison: Comparison) -> Table:
    header, *rows = text.rows(comparison)
    table = ruled(collapse_padding=True)
    # In a narrow terminal the verdict wraps, so that no digit is cut off.
    for name in header[:-1]:
        table.add_column(name, justify="right", no_wrap=True)
    table.add_column(header[-1], overflow="fold")
    for change, (*figures, verdict) in zip(comparison.lengths, rows, strict=True):
        table.add_row(*figures, plain(verdict, _STYLES[change.verdict]))
    return table


def render(comparison: Comparison) -> Iterator[RenderableType]:
    yield plain(text.title(comparison), "bold")
    yield plain(f"A: {phrases.title(comparison.a)}")
    yield plain(f"B: {phrases.title(comparison.b)}")
    yield ""
    yield _table(comparison)
    yield plain(text.method(comparison), "dim")
    yield ""
    yield from map(plain, text.findings(comparison))
    lists = {"Tasks that moved:": text.moved(comparison), "Settings that differ:": text.settings(comparison)}
    for heading, lines in lists.items():
        if lines:
            yield heading
            yield from (plain(f"  {line}") for line in lines)
    yield ""
    yield plain(text.headline(comparison), "bold")
    yield from map(plain, text.next_steps(comparison))
