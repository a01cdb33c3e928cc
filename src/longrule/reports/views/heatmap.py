"""Needles by length and depth. In a terminal each cell has its number too, so colour is never the only sign."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from rich.table import Table as TerminalTable
from rich.text import Text

from longrule.analysis.result import HeatCell, Heatmap
from longrule.analysis.summary import Run
from longrule.core.lengths import format_length
from longrule.reports import phrases
from longrule.reports.blocks import Chart, Lead, Link, Section, Table, Value, score_value
from longrule.reports.sections import depths, lead, protocol, published, scores
from longrule.reports.terminal_tables import in_groups, ruled
from longrule.reports.views.grid import GridView

# Five steps of the viridis colour map, which survives colour blindness.
_STYLES = ("white on #440154", "white on #3b528b", "black on #21918c", "black on #5ec962", "black on #fde725")
_MEASURED_WIDTH = 24
_MIDDLE = (
    "The middle is 30 to 70% deep, and the ends are the first and last 15%. "
    "The figures are the needles found there, in percent, and the test is a one-sided permutation test."
)


@dataclass(frozen=True)
class HeatmapView(GridView):
    heatmap: Heatmap

    by_task = False
    samples_flag = "--repeats"

    def answer(self) -> list[str]:
        headline, *rest = super().answer()
        return [headline, *filter(None, self.findings()), *rest]

    def tables(self, width: int) -> Iterator[TerminalTable]:
        size = max(5, *(len(format_length(length)) + 1 for length in self._lengths))
        for shown in in_groups(self._lengths, (width - _MEASURED_WIDTH - 12) // (size + 1)):
            table = ruled(padding=0)
            table.add_column("depth %", justify="right")
            for length in shown:
                table.add_column(format_length(length), justify="center", width=size)
            table.add_column("measured depth %", max_width=_MEASURED_WIDTH, overflow="fold", style="dim")
            for depth, cells in self._rows.items():
                row = [cells.get(length) for length in shown]
                table.add_row(f"{depth:.4g}", *(_cell(cell, size) for cell in row), _ranges(row))
            yield table

    def findings(self) -> list[str | None]:
        if (test := self.heatmap.middle) is None:
            return ["The grid needs depths in the middle and at an end to compare them."]
        verdict = "significantly worse" if test.worse else "not significantly worse"
        figures = f"{test.middle:.1f} against {test.ends:.1f} (p = {test.p_value:.2g})"
        return [f"The middle is {verdict} than the ends: {figures}."]

    def chart(self) -> Chart:
        rows = [(f"{depth:.4g}", cells) for depth, cells in self._rows.items()]
        return depths.chart("heatmap", self._lengths, rows, _placement(self.heatmap))

    def lead(self, run: Run) -> Lead:
        lines = [self.meaning(), _MIDDLE if self.heatmap.middle else None]
        return lead.lead(self.summary, self.answer(), self.chart(), lines, self.obstacles(run))

    def sections(self, run: Run) -> list[Section | None]:
        summary, cells = self.summary, self.heatmap.cells
        tasks = {task.settings["depth"]: name for name, task in run.manifest.protocol.tasks.items()}
        table = Table(
            "heatmap",
            "Each cell, with its measured depth",
            ["Depth asked for", *map(format_length, self._lengths)],
            [
                [f"{depth:g}%", *(_measured(row.get(n), Link(tasks[depth], n)) for n in self._lengths)]
                for depth, row in self._rows.items()
            ],
            [{**cell.model_dump(), "measured": " ".join(map(str, cell.measured))} for cell in cells],
            "Each score has its 95% interval, and the mean measured depth of each needle.",
        )
        line = "The effective length here is of this one test, which is easier than most."
        return [
            Section("Depth", blocks=[table]),
            Section("Length", [line], [lead.curve(summary, "depths"), scores.length_table(summary)]),
        ]

    def obstacles(self, run: Run) -> list[str]:
        return published.obstacles(run, any_length=True)

    def placing(self, run: Run) -> None:
        return None

    def protocol_words(self, run: Run) -> protocol.Words:
        test = f"a needle-in-a-haystack test at {len(run.manifest.grid)} depths"
        return replace(super().protocol_words(run), test=test, sampling=self.sampling("depth"), changes=[])

    def subject(self, name: str) -> str:
        # Nobody would take a heatmap for a published score.
        return lead.subject(self.summary, name, comparable=True)

    def figures(self) -> dict[str, Chart]:
        return {"heatmap": self.chart()}

    @property
    def _lengths(self) -> list[int]:
        return sorted({cell.length for cell in self.heatmap.cells})

    @property
    def _rows(self) -> dict[float, dict[int, HeatCell]]:
        rows: dict[float, dict[int, HeatCell]] = {}
        for cell in sorted(self.heatmap.cells, key=lambda cell: cell.depth):
            rows.setdefault(cell.depth, {})[cell.length] = cell
        return rows


def _cell(cell: HeatCell | None, width: int) -> Text:
    if cell is None or cell.score is None:
        return Text("-".center(width), "dim")
    return Text(f"{cell.score:.0f}".center(width), _STYLES[round(cell.score / 25)])


def _ranges(row: list[HeatCell | None]) -> str:
    """Each needle's range over the lengths."""
    needles = zip(*(cell.measured for cell in row if cell and cell.measured), strict=False)
    ranges = (dict.fromkeys((f"{min(depths):.0f}", f"{max(depths):.0f}")) for depths in needles)
    return ", ".join(dict.fromkeys(map("-".join, ranges)))


def _measured(cell: HeatCell | None, link: Link) -> Value:
    where = [f"at {', '.join(f'{depth:.1f}' for depth in cell.measured)}%"] if cell and cell.measured else []
    return score_value(cell, *where, link=link)


def _placement(heatmap: Heatmap) -> str:
    """How far the rows' labels are from where the needles really were."""
    scored = [cell for cell in heatmap.cells if cell.measured]
    if not scored:
        return ""
    samples = phrases.span(cell.scored for cell in scored)
    error = max(abs(min(cell.measured) - cell.depth) for cell in scored)
    whose = "the first needle's" if len(scored[0].measured) > 1 else "the"
    return (
        f" Samples a cell: {samples}. Rows give {whose} depth as asked for; "
        f"each cell's mean measured depth is within {error:.1f} points of it."
    )
