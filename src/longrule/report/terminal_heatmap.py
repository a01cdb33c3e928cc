"""The needle heatmap in a terminal. Each cell has its number too, so colour is never the only sign."""

from collections.abc import Iterator

from rich import box
from rich.table import Table
from rich.text import Text

from longrule.analysis.result import HeatCell, Heatmap
from longrule.core.lengths import format_length

# Five steps of the viridis colour map, which survives colour blindness.
_STYLES = ("white on #440154", "white on #3b528b", "black on #21918c", "black on #5ec962", "black on #fde725")
_MEASURED_WIDTH = 24


def _cell(cell: HeatCell | None, width: int) -> Text:
    if cell is None or cell.score is None:
        return Text("-".center(width), "dim")
    return Text(f"{cell.score:.0f}".center(width), _STYLES[round(cell.score / 25)])


def _measured(row: list[HeatCell]) -> str:
    """Each needle's range over the lengths."""
    needles = zip(*(cell.measured for cell in row if cell.measured), strict=False)
    ranges = (dict.fromkeys((f"{min(depths):.0f}", f"{max(depths):.0f}")) for depths in needles)
    return ", ".join(dict.fromkeys(map("-".join, ranges)))


def tables(heatmap: Heatmap, width: int) -> Iterator[Table]:
    cells = {(cell.depth, cell.length): cell for cell in heatmap.cells}
    lengths = sorted({length for _, length in cells})
    size = max(5, *(len(format_length(length)) + 1 for length in lengths))
    step = max(1, (width - _MEASURED_WIDTH - 12) // (size + 1))
    for start in range(0, len(lengths), step):
        shown = lengths[start : start + step]
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=0)
        table.add_column("depth %", justify="right")
        for length in shown:
            table.add_column(format_length(length), justify="center", width=size)
        table.add_column("measured depth %", max_width=_MEASURED_WIDTH, overflow="fold", style="dim")
        for depth in sorted({depth for depth, _ in cells}):
            row = [cells.get((depth, length)) for length in shown]
            table.add_row(
                f"{depth:.4g}", *(_cell(cell, size) for cell in row), _measured([c for c in row if c])
            )
        yield table
