"""The first screen: the answer, its curve or heatmap, and what to know before trusting it."""

from collections.abc import Iterator, Sequence

from longrule.analysis.result import Summary, Sweep
from longrule.core.lengths import format_length
from longrule.core.text import counted
from longrule.reports import colours, phrases, plots
from longrule.reports.blocks import Chart, Lead, LegendEntry, Notice
from longrule.reports.sections import questions

INTERVALS = "Bars are 95% intervals."


def name(summary: Summary) -> str:
    return phrases.title(summary).removeprefix("SIMULATED: ")


def threshold_keys(summary: Summary | Sweep, label: str = "threshold") -> list[LegendEntry]:
    return (
        []
        if summary.threshold is None
        else [LegendEntry(f"{label}, {summary.threshold:.1f}", colours.INK, "--")]
    )


def curve(summary: Summary, over: str = "tasks", intervals: str = INTERVALS) -> Chart:
    key = colours.series_key(0, f"mean over {over}")
    gaps = {row.length: row.note or "incomplete" for row in summary.lengths if row.score is None}
    marks: dict[int, str] = {}
    for length, word in (summary.claimed_length, "claimed"), (summary.effective_length, "effective"):
        if length and not (word == "effective" and summary.at_least):
            marks[length] = f"{marks[length]} and {word}" if length in marks else word
    series, keys = [plots.Series(key, summary.lengths)], [key]
    if (found := summary.questions) and 0 < len(found.left_out) < len(found.rows):
        keys = [
            colours.series_key(0, "questions that tell about length"),
            colours.series_key(1, "all questions"),
        ]
        series = [plots.Series(keys[0], found.lengths), plots.Series(keys[1], summary.lengths)]
    band = phrases.threshold_range(summary)
    doubt = ["The grey band is the threshold's own interval."] if band else []
    return Chart(
        "curve",
        "Score by context length",
        lambda figure: plots.curve(figure, series, summary.threshold, gaps, marks, band),
        [*keys, *threshold_keys(summary)],
        " ".join([intervals, *doubt, *gap_lines(summary)]),
    )


def gap_lines(summary: Summary, whose: str = "No score") -> Iterator[str]:
    by_note: dict[str | None, list[str]] = {}
    for row in summary.lengths:
        if row.score is None:
            by_note.setdefault(row.note, []).append(format_length(row.length))
    return (f"{whose} at {', '.join(lengths)}: {note}." for note, lengths in by_note.items())


def notices(summary: Summary, obstacles: Sequence[str]) -> list[Notice]:
    found = []
    if summary.simulated:
        found.append(Notice("Simulated", "No model was run. These figures say nothing about any real model."))
    if summary.partial:
        found.append(Notice("Partial run", f"{'; '.join(summary.partial)}."))
    if not summary.comparable:
        reasons = "; ".join(obstacles)
        found.append(
            Notice("Not comparable", f"These are not scores to set beside published ones: {reasons}.")
        )
    return [*found, *(Notice("Warning", text) for text in summary.warnings)]


def subject(summary: Summary, known_as: str, *, comparable: bool) -> str:
    """For an exported file, which travels without the page's notices."""
    limits = ["partial run"] if summary.partial else []
    if not comparable:
        limits.append("not comparable with published scores")
    return f"{known_as} ({'; '.join(limits)})" if limits else known_as


def flags(found: list[Notice]) -> list[str]:
    labels = [notice.label for notice in found]
    words = list(dict.fromkeys(label for label in labels if label not in ("Warning", "Simulated")))
    # Beside two runs, the short label would seem to say that they cannot be compared with each other.
    words = [f"{word} with published scores" if word == "Not comparable" else word for word in words]
    count = labels.count("Warning")
    return [*words, counted(count, "warning")] if count else words


def lead(
    summary: Summary,
    answer: Sequence[str],
    chart: Chart,
    findings: Sequence[str | None],
    obstacles: Sequence[str],
) -> Lead:
    found = notices(summary, obstacles)
    lines = filter(
        None, [*questions.lines(summary), *findings, *phrases.baselines(summary), *phrases.totals(summary)]
    )
    further = [line for line in lines if line not in answer]
    return Lead(answer[:1], chart, flags(found), further, found, answer[1:])
