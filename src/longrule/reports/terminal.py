"""The result as a terminal shows it."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.table import Table

from longrule.analysis.result import Summary
from longrule.reports import phrases
from longrule.reports.sections import judge, questions
from longrule.reports.terminal_tables import plain, ruled
from longrule.reports.views import view_of


def _usage_table(summary: Summary) -> Table:
    header, *rows = phrases.usage_rows(summary)
    table = ruled(padding=(0, 0, 0, 1))
    for place, name in enumerate(header):
        table.add_column(
            name, justify="right", min_width=max(len(row[place]) for row in rows), overflow="fold"
        )
    for row in rows:
        table.add_row(*row)
    return table


def render(summary: Summary, width: int, *, verbose: bool) -> Iterator[RenderableType]:
    """The tables, then the detail, and last the answer."""
    view = view_of(summary)
    yield plain(phrases.title(summary), "bold")
    tables = [*(view.tables if verbose else view.brief_tables)(width)]
    tables += [*questions.terminal_tables(summary, width), *judge.terminal_tables(summary)]
    if verbose and summary.usage and not summary.simulated:
        tables.append(_usage_table(summary))
    for table in tables:
        yield table
        yield ""
    headline, *reasons = view.answer()
    if verbose:
        lines = [view.rule(), *view.findings(), *phrases.baselines(summary), phrases.partial(summary)]
        yield from (
            plain(line) for line in (*lines, *phrases.totals(summary)) if line and line not in reasons
        )
        if not summary.comparable:
            yield f"These scores are not comparable with published {phrases.benchmark(summary)} scores."
        yield from (plain(summary.caveat, "dim"), "")
    elif (judging := phrases.judging(summary)) and judging not in reasons:
        yield plain(judging)
    yield from map(plain, questions.findings(summary))
    yield plain(headline, "bold")
    yield from map(plain, [*reasons, *questions.allowance(summary)])
