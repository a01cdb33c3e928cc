"""A run of MRCR, GraphWalks or RULERv2 beside the scores that others report."""

from dataclasses import replace
from typing import NamedTuple

from longrule.analysis.result import Scored, Summary
from longrule.core.lengths import format_length
from longrule.reports import phrases
from longrule.reports.blocks import Table, Value, score_value

_OURS = "This run"
_MEAN = "mean"
_LENGTHS = [2**power for power in range(13, 21)]


class _Published(NamedTuple):
    places: list[tuple[str, int]]
    scores: dict[str, tuple[float, ...]]
    where: str
    source: str
    remark: str = "a whole bin has about 100."


_PUBLISHED = {
    "MRCR": _Published(
        [("mrcr_8", length) for length in _LENGTHS],
        {
            "GPT-5.2": (98.2, 89.3, 95.3, 92.0, 85.6, 77.0),
            "GPT-5.4": (97.3, 91.4, 97.2, 90.5, 86.0, 79.3, 57.5, 36.6),
            "GPT-5.5": (98.1, 93.0, 96.5, 90.0, 83.1, 87.5, 81.5, 74.0),
        },
        "8 needles",
        "OpenAI's release posts",
    ),
    "GraphWalks": _Published(
        [(task, length) for task in ("bfs", "parents") for length in (2**18, 2**20)],
        {
            "GPT-5.4": (62.5, 9.4, 82.8, 44.4),
            "GPT-5.5": (73.7, 45.4, 90.1, 58.5),
            "Claude Opus 4.8": (85.9, 68.1, 99.3, 83.3),
        },
        "256K and 1M",
        "OpenAI's and Anthropic's model releases",
    ),
    "RULERv2": _Published(
        [(_MEAN, length) for length in _LENGTHS],
        {
            "Gemini 2.5 Flash, thinking": (94.3, 93.7, 91.4, 88.4, 89.0),
            "Gemini 2.5 Flash, not thinking": (91.3, 89.0, 88.8, 85.5, 85.5, 82.5, 79.1, 77.0),
            "GPT 4.1": (91.2, 90.8, 89.8, 87.7, 86.5, 80.6, 74.5, 75.2),
            "Qwen3-235B-A22B-Thinking-2507": (92.9, 91.3, 85.3, 80.6, 75.7),
            "Qwen3-235B-A22B-Instruct-2507": (87.3, 85.8, 84.5, 82.5, 78.2, 65.3, 53.0, 36.1),
        },
        "the doublings from 8K to 1M",
        "NVIDIA's NeMo-Skills (docs/evaluation/long-context.md)",
        "NVIDIA has 100. A length here includes the reply budget, so prompts are up to a third shorter than "
        "NVIDIA's at 8K, and their QA filler differs. The effect on scores is unmeasured.",
    ),
}


def beside_model_cards(summary: Summary) -> tuple[list[str], list[Table]]:
    suite = phrases.benchmark(summary)
    places, table, where, source, remark = _PUBLISHED[suite]
    measured: dict[tuple[str, int], Scored] = {(cell.task, cell.length): cell for cell in summary.cells}
    measured |= {(_MEAN, row.length): row for row in summary.lengths}
    ours = {at: measured[at] for at in places if at in measured and measured[at].score is not None}
    if not ours:
        return [f"{suite}'s published scores are for {where}, where this run has none."], []
    heads = [f"{task} {format_length(length)}" for task, length in ours]
    scores: dict[str, list[float | None]] = {_OURS: [cell.score for cell in ours.values()]}
    for name, row in table.items():
        scores[name] = list(map(dict(zip(places, row, strict=False)).get, ours))
    rows: list[list[Value | str]] = [
        [name, *("-" if x is None else f"{x:.1f}" for x in row)] for name, row in scores.items()
    ]
    rows[0][1:] = [replace(score_value(cell), shade=None) for cell in ours.values()]
    records = [
        {
            "model": name,
            **dict(zip(heads, row, strict=True)),
            "source": source if name in table else "longrule",
        }
        for name, row in scores.items()
    ]
    counts = (
        cell.scored
        for cell in summary.cells
        if {(cell.task, cell.length), (_MEAN, cell.length)} & ours.keys()
    )
    caption = (
        f"Published scores are from {source}, with their own thinking and reply budgets. "
        f"Samples a task here: {phrases.span(counts)}; {remark}"
    )
    line = "A gap smaller than this run's intervals is not a ranking."
    return [line], [Table("published", "Published models", ["Model", *heads], rows, records, caption, 0)]
