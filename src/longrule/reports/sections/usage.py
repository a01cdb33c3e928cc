"""Cost and latency by length."""

from functools import partial

from longrule.analysis.result import Scored
from longrule.analysis.summary import Run
from longrule.reports import colours, phrases, plots
from longrule.reports.blocks import Chart, Section, Table


def _chart(name: str, title: str, unit: str, lines: dict[str, dict[int, float | None]]) -> list[Chart]:
    series = [
        plots.Series(colours.series_key(place, label), [Scored(length=n, score=y) for n, y in line.items()])
        for place, (label, line) in enumerate(lines.items())
        if any(line.values()) and len(line) > 1
    ]
    draw = partial(plots.amounts, series=series, unit=unit)
    return [Chart(name, title, draw, [one.key for one in series], height=2.6)] if series else []


def by_length(run: Run) -> Section | None:
    summary = run.summary
    if not summary.usage:
        return None
    # The questions without context have length 0, which has no place on the axis.
    usage = {row.length: row for row in summary.usage}
    rows = {length: usage.get(length) for length in run.manifest.lengths}
    seconds = {
        label: {n: getattr(row, field, None) for n, row in rows.items()}
        for label, field in [
            ("median", "seconds_median"),
            ("95th percentile", "seconds_p95"),
            ("median to the first token", "first_token_median"),
        ]
    }
    dollars = {
        n: 1000 * row.cost / row.replies if row and row.cost is not None else None for n, row in rows.items()
    }
    header, *body = phrases.usage_rows(summary)
    table = Table(
        "usage",
        "Tokens, cost and time",
        [name.capitalize() for name in header],
        body,
        [row.model_dump() for row in summary.usage],
        "Tokens and cost include replies that could not be scored. Times are of single requests.",
        folded=len(body) > 12,
    )
    charts = [
        *_chart("latency", "Time for one reply", "seconds", seconds),
        *_chart("cost", "Cost by length", "dollars", {"for 1,000 replies": dollars}),
    ]
    return Section("Cost and latency", blocks=[*charts, table])
