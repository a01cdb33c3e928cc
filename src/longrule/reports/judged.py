"""The page for the result files of Greg Kamradt's needle test."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from longrule.core.lengths import format_length
from longrule.interop.kamradt import Judged
from longrule.reports import plots
from longrule.reports.blocks import Chart, Lead, Notice, Part, Report, Section, Table, Takeaway, Value
from longrule.reports.literal import clipped

JUDGE = (
    "The scores are a judge model's, from 1 to 10, as the files give them. They were not scored again, "
    "have no intervals, and cannot be set beside RULER's or longrule's."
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
    notices = [Notice("Judge's scores", JUDGE)]
    if unscored := sum(cell.score is None for cell in cells):
        notices.append(Notice("Warning", f"{unscored:,} results have no score, and are in no mean."))
    if len(needles := dict.fromkeys(cell.needle for cell in cells)) > 1:
        notices.append(Notice("Warning", f"The results mix {len(needles):,} different needles."))
    mean = f"{fmean(map(fmean, grid.values())):.1f}" if grid else "none"
    answer = Takeaway(
        [
            ("Judge's mean, 1 to 10", mean),
            ("Cells scored", f"{len(grid):,} of {len(depths) * len(lengths):,}"),
        ],
        f"Needle: {clipped(next(iter(needles)), 300) or 'not recorded'}",
    )
    lead = Lead([answer], _chart(grid, depths, lengths), ["Judge's scores"], notices=notices)
    section = Section("Depth", blocks=[_table(grid, depths, lengths)])
    return Part(model, f"{model} (a judge's scores, 1 to 10)", False, [section], lead, prefix)


def _chart(grid: Grid, depths: Sequence[float], lengths: Sequence[int]) -> Chart:
    def score(row: int, length: int) -> float | None:
        return fmean(scores) if (scores := grid.get((depths[row], length))) else None

    labels = [f"{depth:.4g}" for depth in depths]
    return Chart(
        "heatmap",
        "The judge's score, by length and depth",
        lambda figure: plots.heat(figure, lengths, labels, score, "needle depth, %", (1, 10)),
        [plots.GAP] if len(grid) < len(depths) * len(lengths) else [],
        "From 1 to 10; darker is worse. Depths and lengths are as the files give them, and were not measured.",
        height=min(4.2, max(2.0, 1.5 + 0.27 * len(depths))),
    )


def _table(grid: Grid, depths: Sequence[float], lengths: Sequence[int]) -> Table:
    def value(scores: list[float] | None) -> Value:
        if not scores:
            return Value("no score", tone="gap")
        return Value(f"{fmean(scores):.3g}", shade=100 * (fmean(scores) - 1) / 9)

    return Table(
        "heatmap",
        "The judge's score of each cell",
        ["Depth", *map(format_length, lengths)],
        [[f"{depth:g}%", *(value(grid.get((depth, n))) for n in lengths)] for depth in depths],
        [
            {"depth": depth, "length": length, "judge_score": fmean(scores), "results": len(scores)}
            for (depth, length), scores in sorted(grid.items())
        ],
        "From 1 to 10. A cell with several results has their mean.",
        folded=len(grid) > 120,
    )
