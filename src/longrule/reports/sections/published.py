"""The run among the published models, where the protocols allow it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from longrule.analysis.headline import THRESHOLDS
from longrule.analysis.notes import listed
from longrule.analysis.result import LengthScore
from longrule.analysis.rules import has_model_cards, has_ruler_corpora, is_ruler, model_card_obstacles
from longrule.analysis.summary import Run
from longrule.core.lengths import STANDARD_LENGTHS, format_length
from longrule.reports import colours, phrases, plots
from longrule.reports.blocks import Chart, LegendEntry, Section, Table, Value, score_value
from longrule.reports.published_scores import BY_RULER, CREDIT, SAMPLES, SELF_REPORTED
from longrule.reports.sections.model_cards import beside_model_cards

_TITLE = "Published models"
_OURS = "This run"
_NEIGHBOURS = 4
_CWE = (
    "One of the 13 tasks, cwe, is harder here than on NVIDIA's prompts, which reuse one shuffle: by 23 points "
    "(give or take 12) for SmolLM2-135M at 1K, the only model measured. Its 13-task mean did not differ beyond "
    "noise. For a strict replication, send NVIDIA's own files with --from."
)


def obstacles(run: Run, *, sampling: str = "", any_length: bool = False) -> list[str]:
    """Why the run has no place among them. Empty if it has. `sampling` is what is unusual about its samples."""
    manifest, summary = run.manifest, run.summary
    protocol = manifest.protocol
    if has_model_cards(manifest):
        return [*model_card_obstacles(manifest), *filter(None, [sampling])]
    causes = {
        "the run is simulated": summary.simulated,
        "the replies were imported, and their protocol is unknown": manifest.imported,
        "the prompts came from files, whose settings and corpora are unchecked": protocol.files,
        "the tasks are not RULER's 13, unchanged": not is_ruler(manifest),
        "the corpora are not RULER's": not has_ruler_corpora(manifest),
        "the answer prefix was left out": protocol.prefix == "none",
        "the model was allowed to think": protocol.reasoning.get("mode") == "on",
        sampling: bool(sampling),
        "the prompts had no chat template": protocol.prompt != "chat",
        "it has no score at a published length (4K to 128K)": not (any_length or _shared(run)),
    }
    found = [cause for cause, holds in causes.items() if holds]
    return found or ([] if summary.comparable else ["its protocol is not the paper's"])


def _shared(run: Run) -> list[LengthScore]:
    return [row for row in run.summary.lengths if row.length in STANDARD_LENGTHS and row.score is not None]


def _differences(run: Run, lengths: Sequence[int]) -> Iterator[str]:
    protocol = run.manifest.protocol
    counts = sorted({cell.scored for cell in run.summary.cells if cell.length in lengths})
    if counts != [SAMPLES]:
        yield f"Samples a task: {phrases.span(counts)} here, and {SAMPLES} in the paper."
    if protocol.prefix != "assistant":
        yield "The answer prefix was in the user's turn here; the paper starts the assistant's turn with it."
    if protocol.reply_room:
        yield f"Replies had {protocol.reply_room:,} more tokens of room than in the paper."


def _ranking(ours: Sequence[LengthScore], others: dict[str, list[float]], caption: str) -> Table:
    scores = {**others, _OURS: [row.score for row in ours if row.score is not None]}
    names = sorted(scores, key=lambda name: -fmean(scores[name]))
    heads = [format_length(row.length) for row in ours]
    rows: list[list[Value | str]] = [
        [
            f"{name} *" if name in SELF_REPORTED else name,
            *(f"{x:.1f}" for x in [fmean(scores[name]), *scores[name]]),
        ]
        for name in names
    ]
    rows[names.index(_OURS)][2:] = [replace(score_value(row), shade=None) for row in ours]
    records = [
        {
            "model": name,
            "mean": round(fmean(scores[name]), 4),
            **dict(zip(heads, scores[name], strict=True)),
            "source": "longrule" if name == _OURS else CREDIT,
            "self_reported": name in SELF_REPORTED,
        }
        for name in names
    ]
    caption = f"{caption} * Reported by the model's own authors."
    header = ["Model", "Mean", *heads]
    return Table(
        "published", "All published models", header, rows, records, caption, names.index(_OURS), True
    )


def _nearest(whole: Table) -> Table:
    place, size = whole.strong or 0, 2 * _NEIGHBOURS + 1
    start = max(0, min(place - _NEIGHBOURS, len(whole.rows) - size))
    return replace(
        whole,
        name="published-nearest",
        title="The nearest published models",
        rows=whole.rows[start : start + size],
        records=whole.records[start : start + size],
        strong=place - start,
        folded=False,
    )


def among_published(run: Run, causes: Sequence[str]) -> Section:
    if causes:
        return Section(_TITLE, [f"This run is not placed among the published models: {'; '.join(causes)}."])
    if has_model_cards(run.manifest):
        return Section(_TITLE, *beside_model_cards(run.summary))
    ours = _shared(run)
    lengths = [row.length for row in ours]
    others = {}
    for name, row in (BY_RULER | SELF_REPORTED).items():
        scores = [x for n, x in zip(STANDARD_LENGTHS, row, strict=True) if n in lengths and x is not None]
        if len(scores) == len(lengths):
            others[name] = scores
    caption = " ".join([CREDIT, *_differences(run, lengths)])
    key, threshold = colours.series_key(0, "this run, with 95% intervals"), THRESHOLDS["chat"]["all"]
    # A length without a score stays on the axis, so that the line breaks there.
    points = [
        row for row in run.summary.lengths if row.length in STANDARD_LENGTHS and row.length <= lengths[-1]
    ]
    lines = [
        [row[STANDARD_LENGTHS.index(p.length)] for p in points] for row in (BY_RULER | SELF_REPORTED).values()
    ]
    chart = Chart(
        "published",
        "Among the published models",
        lambda figure: plots.among(figure, plots.Series(key, points), lines, threshold),
        [
            key,
            LegendEntry("a published model", colours.FAINT, "-"),
            LegendEntry(f"RULER's threshold, {threshold}", colours.INK, "--"),
        ],
        caption,
    )
    whole = _ranking(ours, others, caption)
    line = (
        f"This run and {len(others)} published models all have scores at {listed(lengths)}, and are ordered by "
        "their mean there. A gap smaller than this run's intervals is not a ranking."
    )
    return Section(_TITLE, [line, _CWE], [chart, _nearest(whole), whole])
