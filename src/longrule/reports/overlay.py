"""Several runs on one curve."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from longrule.analysis.comparison.result import Comparison
from longrule.analysis.ranking.result import Ranking
from longrule.analysis.summary import Run
from longrule.core.lengths import format_length
from longrule.reports import colours, plots, ranking
from longrule.reports.blocks import Chart, Lead, LegendEntry, Notice, Section, Table, Value, score_value
from longrule.reports.literal import clipped
from longrule.reports.sections import lead
from longrule.reports.views import GridView, view_of


@dataclass(frozen=True)
class NamedRun:
    """One of several runs."""

    run: Run
    label: str
    stem: str
    """Of its anchors and exported files."""
    key: LegendEntry
    outcome: Comparison | str | None
    """Against the first run; or why there is no verdict; or None for the first run itself."""

    @property
    def view(self) -> GridView:
        return view_of(self.run.summary)


def entries(runs: Mapping[str, Run], outcomes: Sequence[Comparison | str]) -> list[NamedRun]:
    stems = ["a", "b"] if len(runs) == 2 else ["a", *(f"b{place}" for place in range(1, len(runs)))]
    against: list[Comparison | str | None] = [None, *outcomes]
    return [
        NamedRun(run, label, stem, colours.series_key(place, label), outcome)
        for place, ((label, run), stem, outcome) in enumerate(zip(runs.items(), stems, against, strict=True))
    ]


def _curves(runs: Sequence[NamedRun], ranked: Ranking) -> Chart:
    series = [plots.Series(entry.key, entry.run.summary.lengths) for entry in runs]
    gaps = [
        line for entry in runs for line in lead.gap_lines(entry.run.summary, f"{entry.label} has no score")
    ]
    return Chart(
        "overlay",
        "Score by context length",
        lambda figure: plots.curve(figure, series, ranked.threshold, {}, {}),
        [*(entry.key for entry in runs), *lead.threshold_keys(runs[0].run.summary)],
        " ".join([_intervals(runs, lead.INTERVALS), *_unlike(runs), *gaps]),
    )


def _intervals(runs: Sequence[NamedRun], usual: str) -> str:
    whose: dict[str, list[str]] = {}
    for entry in runs:
        if own := entry.view.own_intervals:
            whose.setdefault(own, []).append(entry.label)
    return " ".join([usual, *(f"Those of {', '.join(labels)} are {own}." for own, labels in whose.items())])


def _unlike(runs: Sequence[NamedRun]) -> list[str]:
    differ = len({frozenset(entry.run.manifest.grid) for entry in runs}) > 1
    return ["The runs have different tasks, so their curves are means of different things."] if differ else []


def _notices(runs: Sequence[NamedRun]) -> list[Notice]:
    """What several runs share is said once."""
    whose: dict[Notice, list[str]] = {}
    for entry in runs:
        for notice in lead.notices(entry.run.summary, entry.view.obstacles(entry.run)):
            whose.setdefault(notice, []).append(entry.label)
    found = [
        notice if len(labels) == len(runs) else replace(notice, text=f"{', '.join(labels)}: {notice.text}")
        for notice, labels in whose.items()
    ]
    found += [Notice("Warning", text) for text in _unlike(runs)]
    # A comparison repeats each run's own warnings, after a letter.
    said = tuple(text for entry in runs for text in (*entry.run.summary.warnings, *entry.run.advice))
    for entry in runs:
        if isinstance(entry.outcome, Comparison):
            texts = [text for text in entry.outcome.warnings if not text.endswith(said)]
            found += [
                Notice("Warning", f"{entry.label} (B) against {runs[0].label} (A): {text}") for text in texts
            ]
    return sorted(found, key=lambda notice: notice.label == "Warning")


def _ranking(ranked: Ranking) -> Table:
    header, *rows = ranking.rows(ranked)
    left_out = {"lengths", "effective_range", "avg_range", "fails_at", "depends_on_unscored"}
    records = [place.model_dump(exclude=left_out) for place in ranked.ranking]
    return Table("ranking", "Best first", header, rows, records, ranking.method(ranked))


def overlay_lead(runs: Sequence[NamedRun], ranked: Ranking) -> Lead:
    found, lines = _notices(runs), ranking.findings(ranked)
    return Lead(
        [ranked.advice], _curves(runs, ranked), lead.flags(found), lines, found, table=_ranking(ranked)
    )


def side_by_side(runs: Sequence[NamedRun]) -> Section:
    lengths = sorted({length for entry in runs for length in entry.run.manifest.lengths})
    rows: list[list[Value | str]] = []
    for entry in runs:
        scores = {row.length: score_value(row, missing=row.note or "") for row in entry.run.summary.lengths}
        name = clipped(entry.label, 60)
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
