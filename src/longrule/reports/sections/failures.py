"""Why the model missed: the mix of failure modes."""

from longrule.analysis.modes import LABELS, MEANINGS
from longrule.analysis.summary import Run
from longrule.core.lengths import format_length
from longrule.reports import colours, plots
from longrule.reports.blocks import Chart, LegendEntry, Link, Section, Table, Value
from longrule.reports.sections.samples import MISSED


def by_mode(run: Run) -> Section | None:
    rows = {row.length: row for row in run.summary.failures}
    modes = [mode for mode in LABELS if any(row.modes.get(mode) for row in rows.values())]
    if not modes:
        return Section("Failures", ["No scored sample was missed."]) if rows else None
    lengths = run.manifest.lengths
    gaps = [length for length in lengths if length not in rows]
    layers = {
        LegendEntry(LABELS[mode], colours.MODES[mode]): {
            n: 100 * row.modes[mode] / row.scored for n, row in rows.items() if mode in row.modes
        }
        for mode in modes
    }
    chart = Chart(
        "failures",
        "Failure modes by length",
        lambda figure: plots.stacks(figure, lengths, layers, gaps),
        [*layers, plots.GAP] if gaps else list(layers),
        "The modes are stacked from the bottom in the order of the legend.",
    )

    def line_of(name: Value, counts: dict[int, int], mode: str = "", outcome: str = MISSED) -> list[Value]:
        cells = {n: Value(f"{count:,}", link=Link("", n, mode, outcome)) for n, count in counts.items()}
        return [name, *(cells.get(n, Value("no score", tone="gap")) for n in lengths)]

    body = [
        line_of(
            Value(LABELS[mode], meaning=MEANINGS.get(mode, "")),
            {n: row.modes.get(mode, 0) for n, row in rows.items()},
            LABELS[mode],
        )
        for mode in modes
    ]
    body.append(line_of(Value("all misses"), {n: sum(row.modes.values()) for n, row in rows.items()}))
    body.append(line_of(Value("scored samples"), {n: row.scored for n, row in rows.items()}, outcome=""))
    table = Table(
        "failures",
        "Misses by failure mode",
        ["The reply", *map(format_length, lengths)],
        body,
        [
            {"length": n, "mode": mode, "misses": row.modes.get(mode, 0), "scored": row.scored}
            for n, row in rows.items()
            for mode in modes
        ],
        strong=len(modes),
    )
    line = "A miss is a sample that scores under 100. Rules sort each by its reply and its prompt."
    return Section("Failures", [line], [chart, table])
