"""The page for the result files of Greg Kamradt's needle test."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from longrule.core.lengths import format_length
from longrule.interop.kamradt import Judged, scale_of
from longrule.reports import plots
from longrule.reports.blocks import Chart, Lead, Notice, Part, Report, Section, Table, Value
from longrule.reports.literal import clipped

JUDGE = (
    "The scores are a judge model's, as the files give them. The files name no scale, and the scores fit one from "
    "{scale}. They were not scored again, have no intervals, and cannot be set beside RULER's or longrule's."
)
Grid = dict[tuple[float, int], list[float]]


def assemble(models: Mapping[str, Sequence[Judged]]) -> Report:
    parts = [
        _part(model, cells, f"{place}-" if len(models) > 1 else "")
        for place, (model, cells) in enumerate(models.items(), 1)
    ]
    return Report(parts[0].name, parts, ["Drawn by longrule, from the files of Greg Kamradt's needle test."])


def _part(model: str, cells: Sequence[Judged], prefix: str) -> Part:
    grid: Grid = {}
    for cell in cells:
        if cell.score is not None:
            grid.setdefault((cell.depth, cell.length), []).append(cell.score)
    depths, lengths = sorted({cell.depth for cell in cells}), sorted({cell.length for cell in cells})
    scale = scale_of(cells)
    span = f"{scale[0]} to {scale[1]}"
    notices = [Notice("Judge's scores", JUDGE.format(scale=span))]
    if unscored := sum(cell.score is None for cell in cells):
        notices.append(Notice("Warning", f"{unscored:,} results have no score, and are in no mean."))
    if len(needles := dict.fromkeys(cell.needle for cell in cells)) > 1:
        notices.append(Notice("Warning", f"The results mix {len(needles):,} different needles."))
    mean = f"{fmean(map(fmean, grid.values())):.{2 if scale[1] == 1 else 1}f}" if grid else "none"
    reasons = [
        f"Cells scored: {len(grid):,} of {len(depths) * len(lengths):,}.",
        f"Needle: {clipped(next(iter(needles)), 300) or 'not recorded'}",
    ]
    chart = _chart(grid, depths, lengths, scale)
    lead = Lead([f"Judge's mean, {span}: {mean}"], chart, ["Judge's scores"], [], notices, reasons)
    section = Section("Depth", blocks=[_table(grid, depths, lengths, scale)])
    return Part(model, f"{model} (a judge's scores, {span})", False, [section], lead, prefix)


def _chart(grid: Grid, depths: Sequence[float], lengths: Sequence[int], scale: tuple[int, int]) -> Chart:
    # The chart prints whole numbers.
    times, unit = (100, ", in percent") if scale[1] == 1 else (1, "")
    least, most = times * scale[0], times * scale[1]

    def score(row: int, length: int) -> float | None:
        return times * fmean(scores) if (scores := grid.get((depths[row], length))) else None

    labels = [f"{depth:.4g}" for depth in depths]
    return Chart(
        "heatmap",
        "The judge's score, by length and depth",
        lambda figure: plots.heat(figure, lengths, labels, score, "needle depth, %", (least, most)),
        [plots.GAP] if len(grid) < len(depths) * len(lengths) else [],
        f"From {least} to {most}{unit}; darker is worse. "
        "Depths and lengths are as the files give them, and were not measured.",
        height=min(4.2, max(2.0, 1.5 + 0.27 * len(depths))),
    )


def _table(grid: Grid, depths: Sequence[float], lengths: Sequence[int], scale: tuple[int, int]) -> Table:
    least, most = scale

    def value(scores: list[float] | None) -> Value:
        if not scores:
            return Value("no score", tone="gap")
        return Value(f"{fmean(scores):.3g}", shade=100 * (fmean(scores) - least) / (most - least))

    return Table(
        "heatmap",
        "The judge's score of each cell",
        ["Depth", *map(format_length, lengths)],
        [[f"{depth:g}%", *(value(grid.get((depth, n))) for n in lengths)] for depth in depths],
        [
            {"depth": depth, "length": length, "judge_score": fmean(scores), "results": len(scores)}
            for (depth, length), scores in sorted(grid.items())
        ],
        f"From {least} to {most}. A cell with several results has their mean.",
        folded=len(grid) > 120,
    )
