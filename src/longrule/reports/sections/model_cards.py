"""A run of MRCR or GraphWalks beside the scores that model makers report."""

from dataclasses import replace

from longrule.analysis.result import Summary
from longrule.core.lengths import format_length
from longrule.reports import phrases
from longrule.reports.blocks import Table, Value, score_value

_OURS = "This run"
_MRCR_BINS = [2**power for power in range(13, 21)]
_GRAPH_CELLS = [(task, length) for task in ("bfs", "parents") for length in (2**18, 2**20)]
_SCORES: dict[str, tuple[list[tuple[str, int]], dict[str, tuple[float, ...]]]] = {
    "MRCR": (
        [("mrcr_8", length) for length in _MRCR_BINS],
        {
            "GPT-5.2": (98.2, 89.3, 95.3, 92.0, 85.6, 77.0),
            "GPT-5.4": (97.3, 91.4, 97.2, 90.5, 86.0, 79.3, 57.5, 36.6),
            "GPT-5.5": (98.1, 93.0, 96.5, 90.0, 83.1, 87.5, 81.5, 74.0),
        },
    ),
    "GraphWalks": (
        _GRAPH_CELLS,
        {
            "GPT-5.4": (62.5, 9.4, 82.8, 44.4),
            "GPT-5.5": (73.7, 45.4, 90.1, 58.5),
            "Claude Opus 4.8": (85.9, 68.1, 99.3, 83.3),
        },
    ),
}
_SOURCES = {"MRCR": "OpenAI's release posts", "GraphWalks": "OpenAI's and Anthropic's model releases"}
_WHERE = {"MRCR": "8 needles", "GraphWalks": "256K and 1M"}


def beside_model_cards(summary: Summary) -> tuple[list[str], list[Table]]:
    dataset = phrases.benchmark(summary)
    places, table = _SCORES[dataset]
    ours = [cell for cell in summary.cells if (cell.task, cell.length) in places and cell.score is not None]
    if not ours:
        return [f"{dataset}'s published scores are for {_WHERE[dataset]}, where this run has none."], []
    heads = [f"{cell.task} {format_length(cell.length)}" for cell in ours]
    scores: dict[str, list[float | None]] = {_OURS: [cell.score for cell in ours]}
    for name, row in table.items():
        known = dict(zip(places, row, strict=False))
        scores[name] = [known.get((cell.task, cell.length)) for cell in ours]
    rows: list[list[Value | str]] = [
        [name, *("-" if x is None else f"{x:.1f}" for x in row)] for name, row in scores.items()
    ]
    rows[0][1:] = [replace(score_value(cell), shade=None) for cell in ours]
    sources = dict.fromkeys(table, _SOURCES[dataset]) | {_OURS: "longrule"}
    records = [
        {
            "model": name,
            **dict(zip(heads, row, strict=True)),
            "source": sources[name],
        }
        for name, row in scores.items()
    ]
    caption = (
        f"Published scores are from {_SOURCES[dataset]}, with their own thinking and reply budgets. "
        f"Rows a bin here: {phrases.span(cell.scored for cell in ours)}; a whole bin has about 100."
    )
    line = "A gap smaller than this run's intervals is not a ranking."
    return [line], [Table("published", "Published models", ["Model", *heads], rows, records, caption, 0)]
