"""Score by needle depth."""

from collections.abc import Mapping, Sequence

from longrule.analysis.result import Scored
from longrule.analysis.summary import Run
from longrule.core.lengths import format_length
from longrule.reports import plots
from longrule.reports.blocks import Chart, Section, Table, score_value

_DEPTH = "needle depth, %"
_READING = "Depth 0% is the start of the context and 100% its end. Darker is worse."


def chart(
    name: str, lengths: Sequence[int], rows: Sequence[tuple[str, Mapping[int, Scored]]], note: str = ""
) -> Chart:
    def score(row: int, length: int) -> float | None:
        cell = rows[row][1].get(length)
        return cell.score if cell else None

    has_gaps = any(score(row, length) is None for row in range(len(rows)) for length in lengths)
    return Chart(
        name,
        "Needles found, by length and depth",
        lambda figure: plots.heat(figure, lengths, [label for label, _ in rows], score, _DEPTH),
        [plots.GAP] if has_gaps else [],
        _READING + note,
        height=min(4.2, max(2.0, 1.5 + 0.27 * len(rows))),
    )


def by_depth(run: Run) -> Section | None:
    summary, lengths = run.summary, run.manifest.lengths
    if not summary.depths:
        return None
    # Bands without a needle keep their row, so that the axis stays even.
    step = round(summary.depths[0].depth_to - summary.depths[0].depth_from)
    bands = [
        (
            f"{start}-{start + step}",
            {row.length: row for row in summary.depths if round(row.depth_from) == start},
        )
        for start in range(0, 100, step)
    ]
    table = Table(
        "depths",
        "Depth by length",
        ["Depth, %", *map(format_length, lengths)],
        [[label, *(score_value(cells.get(n)) for n in lengths)] for label, cells in bands],
        [row.model_dump() for row in summary.depths],
        "Each score has its 95% interval.",
    )
    line = (
        "How often the retrieval tasks' needles were found, by their measured depth. "
        "The tasks are pooled, so with few samples a band may simply hold more of the hard ones."
    )
    return Section("Depth", [line], [chart("depths", lengths, bands), table])
