"""One run against the first: its verdicts, its tasks and its replies."""

import re
from dataclasses import asdict, dataclass, replace

from longrule.analysis.comparison.result import Comparison
from longrule.analysis.methods import Measurement, study_of_runs
from longrule.analysis.result import Scored
from longrule.core.lengths import format_length
from longrule.reports import colours, comparison_text, plots
from longrule.reports.blocks import (
    Chart,
    LegendEntry,
    Link,
    Section,
    Table,
    Tone,
    Value,
)
from longrule.reports.comparison_text import signed
from longrule.reports.literal import clipped
from longrule.reports.overlay import NamedRun
from longrule.reports.sections import samples
from longrule.reports.sections.scores import task_name

_SETTINGS = 40
_LETTER = re.compile(r"(?<![\w-])[AB](?![\w-])")


@dataclass(frozen=True)
class _Pair:
    first: NamedRun
    entry: NamedRun
    comparison: Comparison

    @property
    def viewer(self) -> str:
        return f"{self.entry.stem}-pairs"

    def named(self, text: str) -> str:
        """A comparison's own sentence, with labels in place of its letters."""
        labels = {"A": self.first.label, "B": self.entry.label}
        return _LETTER.sub(lambda letter: labels[letter[0]], text.replace("B - A", "the difference"))

    def verdicts(self) -> Table:
        comparison = self.comparison
        rows: list[list[Value | str]] = []
        for row, (length, *figures, words) in zip(
            comparison.lengths, comparison_text.rows(comparison)[1:], strict=True
        ):
            verdict, _, detail = words.partition(": ")
            tone: Tone = "bad" if row.verdict == "worse" else "good" if row.verdict == "no worse" else ""
            link = Link(length=row.length, viewer=self.viewer)
            # The verdict comes first, where a phone shows it without scrolling.
            rows.append(
                [
                    length,
                    Value(verdict, (self.named(detail),) if detail else (), tone=tone, link=link),
                    *figures,
                ]
            )
        labels = (clipped(each.label, 40) for each in (self.first, self.entry))
        header = ["Length", "Verdict", *labels, "Difference", "Interval", "Flipped"]
        records = [row.model_dump() for row in comparison.lengths]
        caption = (
            f"{self.named(comparison_text.method(comparison))} A sample flipped if its two scores differ."
        )
        return Table(f"{self.entry.stem}-verdicts", "Verdict by length", header, rows, records, caption)

    def differences(self) -> Chart:
        rows, margin = self.comparison.lengths, self.comparison.margin
        points = [Scored(length=r.length, score=r.difference, low=r.low, high=r.high) for r in rows]
        series = plots.Series(replace(self.entry.key, label=self.named("B less A")), points)
        return Chart(
            f"{self.entry.stem}-difference",
            "Paired difference by length",
            lambda figure: plots.differences(figure, [series], margin),
            [series.key, LegendEntry(f"margin, {margin:g} points", colours.INK, "--")],
            "The bars hold at 95% for all lengths together.",
            height=2.8,
        )

    def by_task(self) -> tuple[list[str], list[Table]]:
        study = study_of_runs([self.first.run, self.entry.run])
        tasks, measured = self.comparison.tasks, study.methods[1].measured if study else {}
        lengths = [row.length for row in self.comparison.lengths if row.verdict]
        if len(tasks) < 2 or not lengths:
            return [], []
        cells = {
            (task, n): self._change(measured.get((n, task)), Link(task, n, viewer=self.viewer))
            for task in tasks
            for n in lengths
        }
        fell = [
            f"{sum(cells[task, row.length].text.startswith('-') for task in tasks)} at {format_length(row.length)}"
            for row in self.comparison.lengths
            if row.verdict == "worse"
        ]
        table = Table(
            f"{self.entry.stem}-by-task",
            "Difference by task",
            ["Task", *map(format_length, lengths)],
            [[task_name(task), *(cells[task, n] for n in lengths)] for task in tasks],
            [
                {"task": task, "length": n, **asdict(one)}
                for task, n in cells
                if (one := measured.get((n, task)))
            ],
            self.named("The score of B less that of A, on the same samples. ")
            + "Each has a plain 95% interval, and is bold if that leaves out 0, as one in twenty may by chance.",
        )
        return [f"Tasks that fell, out of {len(tasks)}: {', '.join(fell)}."] if fell else [], [table]

    @staticmethod
    def _change(found: Measurement | None, link: Link) -> Value:
        if found is None or found.difference is None or found.low is None or found.high is None:
            return Value("no score", tone="gap")
        tone: Tone = "bad" if found.high < 0 else "good" if found.low > 0 else ""
        return Value(
            signed(found.difference), (f"{signed(found.low)} to {signed(found.high)}",), tone=tone, link=link
        )

    def listings(self) -> list[Table]:
        stem, comparison = self.entry.stem, self.comparison
        moved = [list(line.partition(": ")[::2]) for line in comparison_text.moved(comparison)]
        settings = [[row.name, *map(comparison_text.brief, (row.a, row.b))] for row in comparison.settings]
        tables = [
            Table(f"{stem}-moved", "Tasks that moved beyond chance", ["Task", "Difference"], moved),
            Table(
                f"{stem}-settings",
                "Settings that differ",
                ["Setting", self.first.label, self.entry.label],
                settings,
            ),
        ]
        return [replace(one, prose=True, folded=len(one.rows) > _SETTINGS) for one in tables if one.rows]


def against_first(entry: NamedRun, first: NamedRun) -> list[Section]:
    title, comparison = f"{entry.label} against {first.label}", entry.outcome
    if not isinstance(comparison, Comparison):
        # The reason may quote a setting, so its letters stay.
        key = (
            [f"A is {first.label}, and B is {entry.label}."]
            if "B" in _LETTER.findall(str(comparison))
            else []
        )
        return [Section(title, [*key, f"There is no verdict. {comparison}"])]
    pair = _Pair(first, entry, comparison)
    # The first finding has effective lengths under A's threshold, and the page has one threshold.
    headline, *findings = map(
        pair.named,
        [
            comparison_text.headline(comparison),
            *comparison_text.next_steps(comparison),
            *comparison_text.findings(comparison)[1:],
        ],
    )
    spread, by_task = pair.by_task()
    blocks: list[Chart | Table] = [pair.verdicts(), *by_task, *pair.listings()]
    if any(row.verdict for row in comparison.lengths):
        blocks.insert(0, pair.differences())
    baseline, variant = (samples.Replies.of(each.run, each.label) for each in (first, entry))
    replies = samples.side_by_side(baseline, variant, pair.viewer)
    return [Section(title, [headline, *spread, *findings], blocks), *filter(None, [replies])]
