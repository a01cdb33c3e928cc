"""A sweep: one chart and one table for each setting, and no mean over its values."""

from collections.abc import Iterator
from itertools import product

from rich.table import Table as TerminalTable

from longrule.analysis.result import Scored, SettingEffect, Sweep, SweepCurve
from longrule.analysis.summary import Run
from longrule.core.lengths import format_length
from longrule.reports import colours, phrases, plots
from longrule.reports.blocks import Chart, LegendEntry, Link, Section, Table, Value, score_value
from longrule.reports.sections import depths, lead, protocol, published, scores
from longrule.reports.terminal_tables import COLUMN_WIDTH, LABEL_WIDTH, in_groups, plain, ruled, score_text
from longrule.reports.views.grid import GridView

_HURTS = LegendEntry("beyond chance", colours.ALERT, "o")
_CHANCE = LegendEntry("may be chance", colours.MUTED, "D")
_NAMED = 3
_WIDE = 5
"""In points: a gap that is worth more samples."""


class SweepView(GridView):
    has_curve = by_task = False

    def answer(self) -> list[str]:
        tested = self._tested
        hurting = [(sweep, effect) for sweep, effect in tested if effect.hurts]
        untested = ", ".join(_name(sweep) for sweep in self.summary.sweeps if not sweep.effect)
        if not tested:
            return ["No setting has two values with scores, so there is nothing to compare."]
        if hurting:
            more = f" and {len(hurting) - _NAMED} more" if len(hurting) > _NAMED else ""
            names = ", ".join(_name(sweep) for sweep, _ in hurting[:_NAMED]) + more
            lines = [f"Settings that hurt, worst first: {names}." if hurting[1:] else f"{names} hurts."]
            lines += [_fall(*each) for each in hurting]
        else:
            lines = ["No setting changes the score by more than chance explains."]
        if rest := [each for each in tested if not each[1].hurts]:
            if hurting:
                others = f"The other {len(rest)} settings differ" if rest[1:] else "The other setting differs"
                lines.append(f"{others} by no more than chance explains.")
            if _gap(rest[0][1]) >= _WIDE:
                lines.append(f"The widest gap in doubt: {_fall(*rest[0])} To settle it, raise --samples.")
        if untested:
            lines.append(f"Not compared, for lack of two values with scores: {untested}.")
        return [*lines, *filter(None, [phrases.spent(self.summary)])]

    @property
    def _tested(self) -> list[tuple[Sweep, SettingEffect]]:
        """Those that hurt come first, and the widest gap first."""
        found = [(sweep, sweep.effect) for sweep in self.summary.sweeps if sweep.effect]
        return sorted(found, key=lambda each: (not each[1].hurts, -_gap(each[1])))

    def tables(self, width: int) -> Iterator[TerminalTable]:
        groups = in_groups(self._lengths, (width - 2 * LABEL_WIDTH - 6) // COLUMN_WIDTH)
        for sweep, shown in product(self.summary.sweeps, groups):
            table = ruled()
            table.add_column(plain(f"{sweep.task}\n{sweep.setting}"))
            for name in (*map(format_length, shown), "effective"):
                table.add_column(name, justify="right", no_wrap=True)
            for curve in sweep.curves:
                table.add_row(plain(curve.value), *map(score_text, _at(curve, shown)), _effective(curve))
            yield table

    def headline(self) -> None:
        return None

    def rule(self) -> str:
        best = f"85% of the score of its setting's best value at {format_length(self._lengths[0])}"
        return f"An effective length is the longest that scores above {self.summary.threshold or best}."

    def meaning(self) -> str:
        return (
            "A setting hurts if its values' scores, as means over the lengths, lie further apart than chance explains. "
            "That is a permutation test at 5%, which allows for the number of settings."
        )

    def chart(self) -> Chart:
        rows = [
            (
                f"{sweep.task} {sweep.setting}",
                effect.best_score,
                effect.worst_score,
                _HURTS if effect.hurts else _CHANCE,
            )
            for sweep, effect in self._tested
        ]
        return Chart(
            "settings",
            "From each setting's best value to its worst",
            lambda figure: plots.falls(figure, rows),
            list(dict.fromkeys(row[3] for row in rows)),
            "The stroke is the best value, and the marker the worst.",
            height=1.1 + 0.33 * max(2, len(rows)),
        )

    def sections(self, run: Run) -> list[Section | None]:
        sweeps = self.summary.sweeps
        ordered = [sweep for sweep, _ in self._tested] + [sweep for sweep in sweeps if not sweep.effect]
        return [*(self._section(sweeps.index(sweep) + 1, sweep) for sweep in ordered), depths.by_depth(run)]

    def protocol_words(self, run: Run) -> protocol.Words:
        changes = [
            f"In {sweep.task}, {sweep.setting} took the values {protocol.joined([one.value for one in sweep.curves])}."
            for sweep in self.summary.sweeps
        ]
        held = {
            sweep.task: {key: value for key, value in changed.items() if key != sweep.setting}
            for sweep in self.summary.sweeps
            for changed in [run.manifest.protocol.tasks[_task(sweep, sweep.curves[0])].changed]
        }
        test = f"variants of the task{'s' if len(held) > 1 else ''} {protocol.joined(list(held))}"
        changes += protocol.changed_words(held)
        return protocol.Words(test, self.sampling("value"), changes, [self.rule()])

    def obstacles(self, run: Run) -> list[str]:
        return published.obstacles(run, any_length=True)

    @property
    def _lengths(self) -> list[int]:
        return [row.length for row in self.summary.lengths]

    def _section(self, number: int, sweep: Sweep) -> Section:
        name, title = f"sweep-{number}", f"{sweep.task} by {sweep.setting}"
        series = [
            plots.Series(colours.series_key(place, f"{sweep.setting} = {curve.value}"), curve.lengths)
            for place, curve in enumerate(sweep.curves)
        ]
        chart = Chart(
            name,
            title,
            lambda figure: plots.curve(figure, series, sweep.threshold, {}, {}),
            [*(each.key for each in series), *lead.threshold_keys(sweep)],
            lead.INTERVALS,
        )
        rows: list[list[Value | str]] = [
            [
                curve.value,
                *(
                    score_value(score, link=Link(_task(sweep, curve), n))
                    for n, score in zip(self._lengths, _at(curve, self._lengths), strict=True)
                ),
                _effective(curve),
            ]
            for curve in sweep.curves
        ]
        records = [
            {sweep.setting: one.value, **row.model_dump()} for one in sweep.curves for row in one.lengths
        ]
        header = [sweep.setting, *map(format_length, self._lengths), "Effective length"]
        about = scores.task_name(sweep.task).meaning
        lines = [f"Unchanged, {sweep.task} asks for: {about}."] if about else []
        if effect := sweep.effect:
            verdict = "It hurts" if effect.hurts else "Any gap may be chance"
            lines.insert(0, f"{verdict} (p = {effect.p_value:.2g}). {_fall(sweep, effect)}")
        return Section(_name(sweep), lines, [chart, Table(name, title, header, rows, records, self.rule())])


def _name(sweep: Sweep) -> str:
    return f"{sweep.task}.{sweep.setting}"


def _task(sweep: Sweep, curve: SweepCurve) -> str:
    return f"{sweep.task}@{sweep.setting}={curve.value}"


def _gap(effect: SettingEffect) -> float:
    return effect.best_score - effect.worst_score


def _fall(sweep: Sweep, effect: SettingEffect) -> str:
    return (
        f"{sweep.task} scores {effect.worst_score:.1f} with {sweep.setting}={effect.worst}, "
        f"and {effect.best_score:.1f} with {effect.best}."
    )


def _effective(curve: SweepCurve) -> str:
    return phrases.effective(curve.model_copy(update=dict(curve.held)))


def _at(curve: SweepCurve, lengths: list[int]) -> Iterator[Scored | None]:
    return map({row.length: row for row in curve.lengths}.get, lengths)
