"""Score by needle depth: the heatmap of `longrule niah`, and the bands of a suite."""

from collections.abc import Mapping, Sequence

from longrule.analysis.result import HeatCell, Heatmap, Scored
from longrule.analysis.summary import Run
from longrule.core.lengths import format_length
from longrule.report import plots
from longrule.report.blocks import Chart, Section, Table, Takeaway, Value, score_value

_DEPTH = "needle depth, %"
_READING = "Depth 0% is the start of the context and 100% its end. Darker is worse."


def _grid_chart(
    name: str, lengths: Sequence[int], rows: Sequence[tuple[str, Mapping[int, Scored]]], caption: str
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
        caption,
        height=min(4.2, max(2.0, 1.5 + 0.27 * len(rows))),
    )


def _by_depth(heatmap: Heatmap) -> dict[float, dict[int, HeatCell]]:
    rows: dict[float, dict[int, HeatCell]] = {}
    for cell in sorted(heatmap.cells, key=lambda cell: cell.depth):
        rows.setdefault(cell.depth, {})[cell.length] = cell
    return rows


def _lengths(heatmap: Heatmap) -> list[int]:
    return sorted({cell.length for cell in heatmap.cells})


def _placement(heatmap: Heatmap) -> str:
    """How far the rows' labels are from where the needles really were."""
    scored = [cell for cell in heatmap.cells if cell.measured]
    if not scored:
        return ""
    counts = sorted({cell.scored for cell in scored})
    samples = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else str(counts[0])
    error = max(abs(min(cell.measured) - cell.depth) for cell in scored)
    whose = "the first needle's" if len(scored[0].measured) > 1 else "the"
    return (
        f" Samples a cell: {samples}. Rows give {whose} depth as asked for; "
        f"each cell's mean measured depth is within {error:.1f} points of it."
    )


def heatmap_chart(heatmap: Heatmap) -> Chart:
    rows = [(f"{depth:.4g}", cells) for depth, cells in _by_depth(heatmap).items()]
    return _grid_chart("heatmap", _lengths(heatmap), rows, _READING + _placement(heatmap))


def middle_answer(heatmap: Heatmap) -> Takeaway:
    test = heatmap.middle
    if test is None:
        return Takeaway(
            [], "The middle cannot be tested: no length has scored needles both there and at the ends."
        )
    verdict = "is significantly worse" if test.worse else "is not significantly worse"
    p_value = "p under 0.001" if test.p_value < 0.001 else f"p = {test.p_value:.3f}"
    return Takeaway(
        [("Found at the ends", f"{test.ends:.1f}%"), ("Found in the middle", f"{test.middle:.1f}%")],
        f"The middle {verdict} than the ends ({p_value}, one-sided permutation test). "
        "The middle is 30 to 70% deep; the ends are the first and last 15%.",
    )


def _measured(cell: HeatCell | None) -> Value:
    depths = [f"at {', '.join(f'{depth:.1f}' for depth in cell.measured)}%"] if cell and cell.measured else []
    return score_value(cell, *depths)


def _heatmap_section(heatmap: Heatmap) -> Section:
    lengths = _lengths(heatmap)
    table = Table(
        "heatmap",
        "Each cell, with its measured depth",
        ["Depth asked for", *map(format_length, lengths)],
        [
            [f"{depth:g}%", *(_measured(cells.get(n)) for n in lengths)]
            for depth, cells in _by_depth(heatmap).items()
        ],
        [{**cell.model_dump(), "measured": " ".join(map(str, cell.measured))} for cell in heatmap.cells],
        "Each score has its 95% interval, and the mean measured depth of each needle.",
        folded=len(heatmap.cells) > 120,
    )
    return Section("Depth", blocks=[table])


def by_depth(run: Run) -> Section | None:
    summary, lengths = run.summary, run.manifest.lengths
    if summary.heatmap:
        return _heatmap_section(summary.heatmap)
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
    return Section("Depth", [line], [_grid_chart("depths", lengths, bands, _READING), table])
