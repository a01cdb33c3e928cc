"""A table as Markdown, CSV and LaTeX."""

from collections.abc import Callable, Iterable
from typing import Any

from longrule.core.text import csv_text
from longrule.reports import latex, literal
from longrule.reports.blocks import Part, Table, Value


def _text(cell: Value) -> str:
    details = "; ".join(filter(None, (cell.aside, *cell.details)))
    return f"{cell.text} ({details})" if details else cell.text


def _texts(table: Table) -> list[list[str]]:
    return [list(map(_text, row)) for row in table.values]


def _title(table: Table, part: Part) -> str:
    return f"SIMULATED. {table.title}" if part.simulated else table.title


def _heading(table: Table, part: Part) -> str:
    return f"{_title(table, part)}: {part.subject}"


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
    # TeX stops at a caption of some 3,000 characters.
    heading, caption = (literal.clipped(text, 600) for text in (_heading(table, part), table.caption))
    return latex.render(table, f"{heading}. {caption}", f"{_title(table, part)}, continued.")


TABLE_FORMATS: dict[str, Callable[[Table, Part], str]] = {"md": to_markdown, "csv": to_csv, "tex": to_latex}
