"""A table as Markdown, CSV and LaTeX."""

from collections.abc import Callable, Iterable
from typing import Any

from longrule.core.text import csv_text
from longrule.reports import literal
from longrule.reports.blocks import Part, Table


def _texts(table: Table) -> list[list[str]]:
    return [
        [f"{cell.text} ({'; '.join(cell.details)})" if cell.details else cell.text for cell in row]
        for row in table.values
    ]


def _heading(table: Table, part: Part) -> str:
    mark = "SIMULATED. " if part.simulated else ""
    return f"{mark}{table.title}: {part.subject}"


def to_markdown(table: Table, part: Part) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(map(literal.markdown, cells))} |"

    rule = "|---|" + ("---|" if table.prose else "--:|") * (len(table.header) - 1)
    lines = [f"**{literal.markdown(_heading(table, part))}**", "", line(table.header), rule]
    lines += map(line, _texts(table))
    if table.caption:
        lines += ["", literal.markdown(table.caption)]
    return "\n".join(lines) + "\n"


def to_csv(table: Table, part: Part) -> str:
    records = table.records or [dict(zip(table.header, row, strict=True)) for row in _texts(table)]
    # On every row, so that the mark survives sorting, filtering and joining.
    source = {"source": "SIMULATED"} if part.simulated else {}
    rows = [{**source, **record} for record in records]
    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines: list[list[Any]] = [columns, *([row.get(name) for name in columns] for row in rows)]
    return csv_text(
        [literal.one_line(cell) if isinstance(cell, str) else cell for cell in row] for row in lines
    )


def to_latex(table: Table, part: Part) -> str:
    """Needs no package."""

    def line(cells: Iterable[str]) -> str:
        return " & ".join(map(literal.latex, cells)) + r" \\"

    others = len(table.header) - 1
    column = rf"p{{{0.7 / max(1, others):.2f}\linewidth}}" if table.prose else "r"
    caption = literal.latex(f"{_heading(table, part)}. {table.caption}")
    lines = [
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{caption}}}",
        rf"\begin{{tabular}}{{l{column * others}}}",
        r"\hline",
        line(table.header),
        r"\hline",
        *map(line, _texts(table)),
        r"\hline",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


TABLE_FORMATS: dict[str, Callable[[Table, Part], str]] = {"md": to_markdown, "csv": to_csv, "tex": to_latex}
