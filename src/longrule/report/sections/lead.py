"""The first screen: the answer, its curve or heatmap, and what to know before trusting it."""

from collections.abc import Iterator

from longrule.analysis.result import Summary
from longrule.analysis.summary import Run
from longrule.core.lengths import format_length
from longrule.report import colours, phrases, plots
from longrule.report.blocks import Chart, Lead, LegendEntry, Notice, Takeaway
from longrule.report.sections import needles, published, sweeps

INTERVALS = "Bars are 95% intervals."


def name(summary: Summary) -> str:
    return phrases.title(summary).removeprefix("SIMULATED: ")


def intervals(summary: Summary, usual: str = INTERVALS) -> str:
    return "The scores and intervals are the search's own." if summary.adaptive else usual


def threshold_keys(summary: Summary, label: str = "threshold") -> list[LegendEntry]:
    return (
        []
        if summary.threshold is None
        else [LegendEntry(f"{label}, {summary.threshold:.1f}", colours.INK, "--")]
    )


def curve(summary: Summary) -> Chart:
    key = colours.series_key(0, "mean over depths" if summary.heatmap else "mean over tasks")
    gaps = {row.length: row.note or "incomplete" for row in summary.lengths if row.score is None}
    marks: dict[int, str] = {}
    for length, word in (summary.claimed_length, "claimed"), (summary.effective_length, "effective"):
        if length and not (word == "effective" and summary.at_least):
            marks[length] = f"{marks[length]} and {word}" if length in marks else word
    series = [plots.Series(key, summary.lengths)]
    return Chart(
        "curve",
        "Score by context length",
        lambda figure: plots.curve(figure, series, summary.threshold, gaps, marks),
        [key, *threshold_keys(summary)],
        " ".join([intervals(summary), *gap_lines(summary)]),
    )


def gap_lines(summary: Summary, whose: str = "No score") -> Iterator[str]:
    by_note: dict[str | None, list[str]] = {}
    for row in summary.lengths:
        if row.score is None:
            by_note.setdefault(row.note, []).append(format_length(row.length))
    return (f"{whose} at {', '.join(lengths)}: {note}." for note, lengths in by_note.items())


def answer(summary: Summary, key: LegendEntry | None = None) -> Takeaway:
    figures = [("Claimed length", phrases.claimed(summary)), ("Effective length", phrases.effective(summary))]
    return Takeaway(figures, phrases.findings(summary)[0], key)


def notices(run: Run) -> list[Notice]:
    summary = run.summary
    found = []
    if summary.simulated:
        found.append(Notice("Simulated", "No model was run. These figures say nothing about any real model."))
    if summary.partial:
        found.append(Notice("Partial run", f"{'; '.join(summary.partial)}."))
    if not summary.comparable:
        reasons = "; ".join(published.obstacles(run))
        found.append(
            Notice("Not comparable", f"These are not scores to set beside published ones: {reasons}.")
        )
    return [*found, *(Notice("Warning", text) for text in summary.warnings)]


def subject(summary: Summary, known_as: str) -> str:
    """For an exported file, which travels without the page's notices."""
    limits = ["partial run"] * bool(summary.partial)
    limits += ["not comparable with published scores"] * (not summary.comparable and not summary.heatmap)
    return f"{known_as} ({'; '.join(limits)})" if limits else known_as


def flags(found: list[Notice]) -> list[str]:
    labels = [notice.label for notice in found]
    words = list(dict.fromkeys(label for label in labels if label not in ("Warning", "Simulated")))
    # Beside two runs, the short label would seem to say that they cannot be compared with each other.
    words = [f"{word} with published scores" if word == "Not comparable" else word for word in words]
    count = labels.count("Warning")
    return [*words, f"{count} warning{'s' * (count > 1)}"] if count else words


def findings(summary: Summary) -> list[str]:
    """Without those that the answer and the notices give."""
    return [line for line in phrases.findings(summary)[1:] if not line.startswith("Partial run")]


def lead(run: Run) -> Lead:
    summary, found = run.summary, notices(run)
    if summary.sweeps:
        return Lead(
            [sweeps.answer(summary)], sweeps.chart(summary, 0), flags(found), findings(summary), found
        )
    if summary.heatmap:
        first, chart = needles.middle_answer(summary.heatmap), needles.heatmap_chart(summary.heatmap)
        lines = [line for line in findings(summary) if line != phrases.middle(summary)]
        return Lead([first], chart, flags(found), lines, found)
    return Lead([answer(summary)], curve(summary), flags(found), findings(summary), found)
