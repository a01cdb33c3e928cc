"""A sweep: one chart and one table for each setting."""

from longrule.analysis.result import Summary, Sweep
from longrule.analysis.summary import Run
from longrule.core.lengths import format_length
from longrule.report import colours, phrases, plots
from longrule.report.blocks import Chart, Section, Table, Takeaway, Value, score_value


def _title(sweep: Sweep) -> str:
    return f"{sweep.task} by {sweep.setting}"


def _effective(summary: Summary, sweep: Sweep) -> list[str]:
    shortest = summary.lengths[0].length
    return [
        phrases.length_words(each.effective_length, shortest, at_least=each.at_least) for each in sweep.curves
    ]


def chart(summary: Summary, place: int) -> Chart:
    sweep = summary.sweeps[place]
    series = [
        plots.Series(colours.series_key(number, f"{sweep.setting} = {curve.value}"), curve.lengths)
        for number, curve in enumerate(sweep.curves)
    ]
    return Chart(
        f"sweep-{place + 1}",
        _title(sweep),
        lambda figure: plots.curve(figure, series, summary.threshold, {}, {}),
        [each.key for each in series],
        "Bars are 95% intervals.",
    )


def answer(summary: Summary) -> Takeaway:
    return Takeaway([("Settings varied", str(len(summary.sweeps)))], phrases.sweep_rule(summary))


def _table(summary: Summary, place: int) -> Table:
    sweep, lengths = summary.sweeps[place], [row.length for row in summary.lengths]
    rows: list[list[Value | str]] = []
    for curve, words in zip(sweep.curves, _effective(summary, sweep), strict=True):
        points = {row.length: row for row in curve.lengths}
        rows.append([curve.value, *(score_value(points.get(length)) for length in lengths), words])
    records = [
        {sweep.setting: curve.value, **row.model_dump()} for curve in sweep.curves for row in curve.lengths
    ]
    header = [sweep.setting, *map(format_length, lengths), "Effective length"]
    return Table(f"sweep-{place + 1}", _title(sweep), header, rows, records)


def by_setting(run: Run) -> Section | None:
    summary = run.summary
    blocks: list[Chart | Table] = []
    for place in range(len(summary.sweeps)):
        if place:  # the first chart leads the page
            blocks.append(chart(summary, place))
        blocks.append(_table(summary, place))
    return Section("Settings", blocks=blocks) if blocks else None
