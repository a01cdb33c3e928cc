"""Several runs on one curve, and each one's paired comparison with the first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from longrule.analysis.comparison.result import Comparison
from longrule.analysis.result import Scored
from longrule.analysis.summary import Run
from longrule.core.lengths import format_length
from longrule.reports import colours, comparison_text, phrases, plots
from longrule.reports.blocks import Chart, Lead, LegendEntry, Notice, Section, Table, Tone, Value, score_value
from longrule.reports.literal import clipped
from longrule.reports.sections import lead
from longrule.reports.views import GridView, view_of

_SETTINGS = 40


@dataclass(frozen=True)
class LetteredRun:
    """One of several runs."""

    run: Run
    letter: str
    key: LegendEntry
    outcome: Comparison | str | None
    """Against the first run; or why there is no verdict; or None for the first run itself."""

    @property
    def view(self) -> GridView:
        return view_of(self.run.summary)


def entries(runs: Sequence[Run], outcomes: Sequence[Comparison | str]) -> list[LetteredRun]:
    """A comparison speaks of A and B, so further runs are B1, B2 and so on."""
    letters = ["A", "B"] if len(runs) == 2 else ["A", *(f"B{place}" for place in range(1, len(runs)))]
    against: list[Comparison | str | None] = [None, *outcomes]
    return [
        LetteredRun(
            run, letter, colours.series_key(place, f"{letter}: {phrases.title(run.summary)}"), outcome
        )
        for place, (run, letter, outcome) in enumerate(zip(runs, letters, against, strict=True))
    ]


def _curves(runs: Sequence[LetteredRun]) -> Chart:
    first = runs[0].run.summary
    series = [plots.Series(entry.key, entry.run.summary.lengths) for entry in runs]
    gaps = [
        line for entry in runs for line in lead.gap_lines(entry.run.summary, f"{entry.letter} has no score")
    ]
    return Chart(
        "overlay",
        "Score by context length",
        lambda figure: plots.curve(figure, series, first.threshold, {}, {}),
        [*(entry.key for entry in runs), *lead.threshold_keys(first, "A's threshold")],
        " ".join([_intervals(runs, lead.INTERVALS), *_unlike(runs), *gaps]),
    )


def _intervals(runs: Sequence[LetteredRun], usual: str) -> str:
    whose: dict[str, list[str]] = {}
    for entry in runs:
        if own := entry.view.own_intervals:
            whose.setdefault(own, []).append(entry.letter)
    return " ".join([usual, *(f"Those of {', '.join(letters)} are {own}." for own, letters in whose.items())])


def _unlike(runs: Sequence[LetteredRun]) -> list[str]:
    differ = len({frozenset(entry.run.manifest.grid) for entry in runs}) > 1
    return ["The runs have different tasks, so their curves are means of different things."] if differ else []


def _notices(runs: Sequence[LetteredRun]) -> list[Notice]:
    """What several runs share is said once."""
    whose: dict[Notice, list[str]] = {}
    for entry in runs:
        for notice in lead.notices(entry.run.summary, entry.view.obstacles(entry.run)):
            whose.setdefault(notice, []).append(entry.letter)
    found = [
        replace(notice, text=f"{', '.join(letters)}: {notice.text}") for notice, letters in whose.items()
    ]
    found += [Notice("Warning", text) for text in _unlike(runs)]
    # A comparison repeats each run's own warnings, after a letter.
    said = tuple(text for entry in runs for text in entry.run.summary.warnings)
    for entry in runs:
        if isinstance(entry.outcome, Comparison):
            texts = [text for text in entry.outcome.warnings if not text.endswith(said)]
            found += [Notice("Warning", f"{entry.letter} against A: {text}") for text in texts]
    return sorted(found, key=lambda notice: notice.label == "Warning")


def _verdict(entry: LetteredRun) -> str:
    if isinstance(entry.outcome, Comparison):
        words = (
            f"{comparison_text.headline(entry.outcome)} {comparison_text.effective_lengths(entry.outcome)}"
        )
    else:
        words = f"No verdict. {entry.outcome}"
    return words if entry.letter == "B" else f"With {entry.letter} as B: {words}"


def overlay_lead(runs: Sequence[LetteredRun]) -> Lead:
    found = _notices(runs)
    answers = [replace(entry.view.takeaway(), key=entry.key) for entry in runs]
    if len({entry.run.summary.threshold for entry in runs}) > 1:
        answers = [
            replace(answer, figures=[answer.figures[0], ("Effective, by its own rule", answer.figures[1][1])])
            for answer in answers
        ]
    return Lead(
        answers, _curves(runs), lead.flags(found), notices=found, verdicts=list(map(_verdict, runs[1:]))
    )


def side_by_side(runs: Sequence[LetteredRun]) -> Section:
    lengths = sorted({length for entry in runs for length in entry.run.manifest.lengths})
    rows: list[list[Value | str]] = []
    for entry in runs:
        scores = {row.length: score_value(row, missing=row.note or "") for row in entry.run.summary.lengths}
        name = Value(entry.letter, (clipped(phrases.title(entry.run.summary), 60),))
        rows.append([name, *(scores.get(n, Value("not run", tone="gap")) for n in lengths)])
    records = [
        {"run": entry.key.label, **row.model_dump()} for entry in runs for row in entry.run.summary.lengths
    ]
    header = ["Run", *map(format_length, lengths)]
    table = Table(
        "overlay",
        "Run by length",
        header,
        rows,
        records,
        _intervals(runs, "Each score has its 95% interval."),
    )
    return Section("Side by side", blocks=[table])


def _verdicts(comparison: Comparison, name: str) -> Table:
    header, *body = comparison_text.rows(comparison)
    rows: list[list[Value | str]] = []
    for row, (length, *figures, words) in zip(comparison.lengths, body, strict=True):
        verdict, _, detail = words.partition(": ")
        tone: Tone = "bad" if row.verdict == "worse" else "good" if row.verdict == "no worse" else ""
        # The verdict comes first, where a phone shows it without scrolling.
        rows.append([length, Value(verdict, (detail,) if detail else (), tone=tone), *figures])
    heads = [head[0].upper() + head[1:] for head in (header[0], header[-1], *header[1:-1])]
    records = [row.model_dump() for row in comparison.lengths]
    return Table(name, "Verdict by length", heads, rows, records, comparison_text.method(comparison))


def _differences(comparison: Comparison, key: LegendEntry, name: str) -> Chart:
    points = [Scored(length=r.length, score=r.difference, low=r.low, high=r.high) for r in comparison.lengths]
    series = plots.Series(replace(key, label="B - A"), points)
    return Chart(
        name,
        "Paired difference by length",
        lambda figure: plots.differences(figure, [series], comparison.margin),
        [series.key, LegendEntry(f"margin, {comparison.margin:g} points", colours.INK, "--")],
        "The bars hold at 95% for all lengths together.",
        height=2.8,
    )


def _listing(name: str, title: str, header: list[str], lines: Sequence[str]) -> list[Table]:
    rows = [list(line.partition(": ")[::2]) for line in lines]
    return [Table(name, title, header, rows, prose=True, folded=len(rows) > _SETTINGS)] if rows else []


def against_first(entry: LetteredRun) -> Section:
    title, comparison, stem = f"{entry.letter} against A", entry.outcome, entry.letter.lower()
    if not isinstance(comparison, Comparison):
        return Section(title, [f"There is no verdict. {comparison}"])
    lines = [comparison_text.headline(comparison), *comparison_text.findings(comparison)]
    if entry.letter != "B":
        lines.insert(0, f"B stands for {entry.key.label}.")
    blocks: list[Chart | Table] = [
        _verdicts(comparison, f"{stem}-verdicts"),
        *_listing(f"{stem}-moved", "Tasks that moved", ["Task", "B - A"], comparison_text.moved(comparison)),
        *_listing(
            f"{stem}-settings",
            "Settings that differ",
            ["Setting", "Values"],
            comparison_text.settings(comparison),
        ),
    ]
    if any(row.verdict for row in comparison.lengths):
        blocks.insert(0, _differences(comparison, entry.key, f"{stem}-difference"))
    return Section(title, lines, blocks)
