"""The result as a terminal shows it."""

from collections.abc import Iterator, Sequence
from itertools import product

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from longrule.analysis.result import Scored, Summary
from longrule.core.lengths import format_length
from longrule.core.records import Finding
from longrule.core.text import printable
from longrule.report import phrases, terminal_heatmap

_LABEL_WIDTH = 18
_COLUMN_WIDTH = 18


def plain(text: str, style: str = "") -> Text:
    """Never read as markup, whatever a model or a file is called."""
    return Text(printable(text), style)


def _score(score: Scored | None, missing: str = "-", *, exact: bool = False) -> Text:
    if score is None or score.score is None:
        return Text(missing, "dim")
    bounds = f"({score.low:.1f}-{score.high:.1f})" if exact else f"({score.low:.0f}-{score.high:.0f})"
    return Text.assemble(f"{score.score:.1f} ", (f"{bounds:<{9 if not exact else 0}}", "dim"))


def _table(summary: Summary, lengths: Sequence[int]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("score (95% interval)", no_wrap=True)
    for length in lengths:
        table.add_column(format_length(length), justify="right", no_wrap=True)
    cells = {(cell.task, cell.length): cell for cell in summary.cells}
    tasks = list(dict.fromkeys(cell.task for cell in summary.cells))
    for task in tasks:
        table.add_row(plain(task), *(_score(cells.get((task, length))) for length in lengths))
    categories = {(row.category, row.length): row for row in summary.categories}
    if 1 < len(names := dict.fromkeys(row.category for row in summary.categories)) < len(tasks):
        table.add_section()
        for name in names:
            table.add_row(plain(name, "italic"), *(_score(categories[name, length]) for length in lengths))
    table.add_section()
    means = [row for row in summary.lengths if row.length in lengths]
    table.add_row(Text("mean", "bold"), *(_score(row, row.note or "-", exact=True) for row in means))
    table.add_row(
        "strict mean", *("-" if row.strict is None else f"{row.strict:.1f}" for row in means), style="dim"
    )
    counts = [sorted({cell.scored for cell in summary.cells if cell.length == length}) for length in lengths]
    table.add_row(
        "samples a task", *(f"{n[0]}-{n[-1]}" if len(n) > 1 else str(n[0]) for n in counts), style="dim"
    )
    return table


def _score_tables(summary: Summary, width: int) -> Iterator[Table]:
    """Several, because a narrow terminal would otherwise cut digits off."""
    lengths = [row.length for row in summary.lengths]
    step = max(1, (width - _LABEL_WIDTH - 3) // (_COLUMN_WIDTH + 1))
    return (_table(summary, lengths[start : start + step]) for start in range(0, len(lengths), step))


def _sweep_tables(summary: Summary, width: int) -> Iterator[Table]:
    lengths = [row.length for row in summary.lengths]
    step = max(1, (width - 2 * _LABEL_WIDTH - 6) // _COLUMN_WIDTH)
    for sweep, start in product(summary.sweeps, range(0, len(lengths), step)):
        shown = lengths[start : start + step]
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        table.add_column(plain(f"{sweep.task}\n{sweep.setting}"))
        for name in (*map(format_length, shown), "effective"):
            table.add_column(name, justify="right", no_wrap=True)
        for curve in sweep.curves:
            points = {row.length: row for row in curve.lengths}
            words = phrases.length_words(curve.effective_length, lengths[0], at_least=curve.at_least)
            table.add_row(plain(curve.value), *(_score(points.get(length)) for length in shown), words)
        yield table


def _search_table(found: Finding) -> Table:
    table = Table(
        "length",
        "verdict",
        "score",
        "interval",
        "samples",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
    )
    for row in found.lengths:
        figures = (
            ("-", "-") if row.score is None else (f"{row.score:.1f}", f"{row.low:.1f} to {row.high:.1f}")
        )
        samples = sum(drawn.get(row.length, 0) for drawn in found.samples.values())
        table.add_row(format_length(row.length), row.verdict, *figures, f"{samples:,}")
    return table


def _usage_table(summary: Summary) -> Table:
    header, *rows = phrases.usage_rows(summary)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for place, name in enumerate(header):
        table.add_column(
            name, justify="right", min_width=max(len(row[place]) for row in rows), overflow="fold"
        )
    for row in rows:
        table.add_row(*row)
    return table


def render(summary: Summary, width: int) -> Iterator[RenderableType]:
    yield plain(phrases.title(summary), "bold")
    if summary.search and summary.adaptive:
        tables = [_search_table(summary.search)]
    elif summary.sweeps:
        tables = list(_sweep_tables(summary, width))
    elif summary.heatmap:
        tables = list(terminal_heatmap.tables(summary.heatmap, width))
    else:
        tables = list(_score_tables(summary, width))
    if summary.usage and not summary.simulated:
        tables.append(_usage_table(summary))
    for table in tables:
        yield table
        yield ""
    if not summary.sweeps:
        yield plain(
            f"Effective length: {phrases.effective(summary)} (claimed: {phrases.claimed(summary)})", "bold"
        )
    yield from map(plain, phrases.findings(summary))
    if not summary.comparable:
        yield "These scores are not comparable with published RULER scores."
    yield plain(summary.caveat, "dim")
