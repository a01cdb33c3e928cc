"""A sweep: one chart and one table for each setting, and no mean over its values."""

from collections.abc import Iterator
from itertools import product

from rich.table import Table as TerminalTable

from longrule.analysis.result import Scored, Sweep, SweepCurve
from longrule.analysis.summary import Run
from longrule.core.lengths import format_length
from longrule.reports import colours, phrases, plots
from longrule.reports.blocks import Chart, Section, Table, Takeaway, Value, score_value
from longrule.reports.sections import depths, lead, published
from longrule.reports.terminal_tables import COLUMN_WIDTH, LABEL_WIDTH, in_groups, plain, ruled, score_text
from longrule.reports.views.grid import GridView


class SweepView(GridView):
    has_curve = by_task = False

    def answer(self) -> list[str]:
        return [self.rule()]

    def tables(self, width: int) -> Iterator[TerminalTable]:
        groups = in_groups(self._lengths, (width - 2 * LABEL_WIDTH - 6) // COLUMN_WIDTH)
        for sweep, shown in product(self.summary.sweeps, groups):
            table = ruled()
            table.add_column(plain(f"{sweep.task}\n{sweep.setting}"))
            for name in (*map(format_length, shown), "effective"):
                table.add_column(name, justify="right", no_wrap=True)
            for curve in sweep.curves:
                table.add_row(
                    plain(curve.value), *map(score_text, _at(curve, shown)), phrases.effective(curve)
                )
            yield table

    def headline(self) -> None:
        return None

    def rule(self) -> str:
        own = f"85% of each curve's own score at {format_length(self._lengths[0])}"
        return f"An effective length is the longest that scores above {self.summary.threshold or own}."

    def takeaway(self) -> Takeaway:
        return Takeaway([("Settings varied", str(len(self.summary.sweeps)))], self.rule())

    def chart(self) -> Chart:
        return self._exhibits(1, self.summary.sweeps[0])[0]

    def sections(self, run: Run) -> list[Section | None]:
        blocks = [block for each in enumerate(self.summary.sweeps, 1) for block in self._exhibits(*each)]
        # The first chart leads the page.
        return [Section("Settings", blocks=blocks[1:]), depths.by_depth(run)]

    def obstacles(self, run: Run) -> list[str]:
        return published.obstacles(run, any_length=True)

    @property
    def _lengths(self) -> list[int]:
        return [row.length for row in self.summary.lengths]

    def _exhibits(self, number: int, sweep: Sweep) -> tuple[Chart, Table]:
        name, title = f"sweep-{number}", f"{sweep.task} by {sweep.setting}"
        series = [
            plots.Series(colours.series_key(place, f"{sweep.setting} = {curve.value}"), curve.lengths)
            for place, curve in enumerate(sweep.curves)
        ]
        chart = Chart(
            name,
            title,
            lambda figure: plots.curve(figure, series, self.summary.threshold, {}, {}),
            [each.key for each in series],
            lead.INTERVALS,
        )
        rows: list[list[Value | str]] = [
            [curve.value, *map(score_value, _at(curve, self._lengths)), phrases.effective(curve)]
            for curve in sweep.curves
        ]
        records = [
            {sweep.setting: one.value, **row.model_dump()} for one in sweep.curves for row in one.lengths
        ]
        header = [sweep.setting, *map(format_length, self._lengths), "Effective length"]
        return chart, Table(name, title, header, rows, records)


def _at(curve: SweepCurve, lengths: list[int]) -> Iterator[Scored | None]:
    return map({row.length: row for row in curve.lengths}.get, lengths)
