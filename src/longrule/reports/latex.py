"""A table as LaTeX that needs no package, and fits the page of the standard `article` class."""

import math
import re
from collections.abc import Iterator, Sequence

from longrule.reports import literal
from longrule.reports.blocks import Table, Value

_WIDTH = 78
"""Characters of `\\footnotesize` in a line."""
_GAP = 2
"""Between two columns."""
_WIDEST = 20
"""A column with longer text wraps."""
_HEIGHT = 48
"""Lines in a page."""
_MINUS = re.compile(r"(?<![^\s(])-(?=\d)")


def _length(text: str) -> int:
    return len(literal.in_ascii(text))


def _lines(cell: Value, width: int) -> int:
    # Lines that are not justified end early.
    return sum(1 if (n := _length(text)) <= width else math.ceil(1.2 * n / width) for text in _texts(cell))


def _texts(cell: Value) -> tuple[str, ...]:
    return cell.first_line, *cell.details


def _cell(cell: Value, width: int, *, figures: bool) -> str:
    lines = [literal.latex(text) for text in _texts(cell)]
    if figures:
        lines = [_MINUS.sub(r"\\(-\\)", line) for line in lines]
    text = r"\\".join([lines[0] or "~", *(rf"{{\scriptsize {line}}}" for line in lines[1:])])
    if any(_length(line) > width for line in _texts(cell)):
        side = r"\raggedleft" if figures else r"\raggedright"
        return rf"\parbox[t]{{{width / 2:g}em}}{{{side} {text}\strut}}"
    if cell.details:
        return rf"\begin{{tabular}}[t]{{@{{}}{'r' if figures else 'l'}@{{}}}}{text}\end{{tabular}}"
    return lines[0]


def _packed(sizes: Sequence[int], room: int) -> list[list[int]]:
    """The places of `sizes`, in runs that each fit `room`."""
    runs: list[list[int]] = [[]]
    for place, size in enumerate(sizes):
        if runs[-1] and sum(sizes[at] for at in runs[-1]) + size > room:
            runs.append([])
        runs[-1].append(place)
    return runs


def _tabulars(table: Table, room: int) -> Iterator[tuple[str, int]]:
    """Each with its height. Columns that do not fit go below, and repeat the first column and the header."""
    grid = [[Value(name) for name in table.header], *table.values]
    widths = [
        max(_length(text) for cell in cells for text in _texts(cell)) for cells in zip(*grid, strict=True)
    ]
    first = min(widths[0], _WIDEST)
    widest = max(_WIDEST, (_WIDTH - first) // max(1, len(widths) - 1) - 2 * _GAP) if table.prose else _WIDEST
    widths = [first, *(min(width, widest) for width in widths[1:])]
    for run in _packed([width + _GAP for width in widths[1:]], _WIDTH - first):
        columns = [0, *(place + 1 for place in run)]
        figures = {at: at > 0 and not table.prose for at in columns}
        head, *body = (
            " & ".join(_cell(row[at], widths[at], figures=figures[at]) for at in columns) + r" \\"
            for row in grid
        )
        top, *heights = (max(_lines(row[at], widths[at]) for at in columns) for row in grid)
        sides = "".join("r" if figures[at] else "l" for at in columns)
        for rows in _packed(heights, room - top - 1):
            lines = [rf"\begin{{tabular}}{{@{{}}{sides}@{{}}}}", r"\hline", head, r"\hline"]
            lines += [*(body[at] for at in rows), r"\hline", r"\end{tabular}\par\medskip"]
            yield "\n".join(lines), top + 1 + sum(heights[at] for at in rows)


def render(table: Table, caption: str, continued: str) -> str:
    """What does not fit one page continues in another float, under the same number."""
    room = max(10, _HEIGHT - math.ceil(_length(caption) / 50))
    tabulars = list(_tabulars(table, room))
    lines: list[str] = []
    for run in _packed([height for _, height in tabulars], room):
        words = continued if lines else caption
        lines.append(r"\begin{table}[htbp]")
        if run[0]:
            lines.append(r"\addtocounter{table}{-1}")
        lines.append(rf"\caption{{{literal.latex(words)}}}")
        lines.append(
            r"\smallskip\centering\footnotesize\setlength{\tabcolsep}{4pt}\renewcommand{\arraystretch}{1.15}"
        )
        lines += [*(tabulars[at][0] for at in run), r"\end{table}"]
    return "\n".join(lines) + "\n"
