"""Tasks by lengths. Every other view says how it differs from this one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from rich.table import Table as TerminalTable
from rich.text import Text

from longrule.analysis.result import Scored, Summary
from longrule.analysis.summary import Run
from longrule.core.lengths import format_length
from longrule.reports import phrases
from longrule.reports.blocks import Chart, Lead, Section
from longrule.reports.sections import depths, lead, protocol, published, scores
from longrule.reports.terminal_tables import COLUMN_WIDTH, LABEL_WIDTH, in_groups, plain, ruled, score_text


@dataclass(frozen=True)
class GridView:
    summary: Summary

    has_curve: ClassVar[bool] = True
    """It has one score a length, to draw beside other runs'."""
    by_task: ClassVar[bool] = True
    """Its table is one of tasks by lengths."""
    own_intervals: ClassVar[str | None] = None
    """Whose the intervals are, where they are not the usual 95% ones."""
    samples_flag: ClassVar[str] = "--samples"

    def tables(self, width: int) -> Iterator[TerminalTable]:
        lengths = [row.length for row in self.summary.lengths]
        for shown in in_groups(lengths, (width - LABEL_WIDTH - 3) // (COLUMN_WIDTH + 1)):
            yield _table(self.summary, shown)

    def brief_tables(self, width: int) -> Iterator[TerminalTable]:
        return _brief_tables(self.summary, width) if self.by_task else self.tables(width)

    def answer(self) -> list[str]:
        """The headline, its reason, and the next step if there is one. The terminal ends with it."""
        summary = self.summary
        return list(
            filter(
                None,
                [
                    self.headline(),
                    _reason(summary, name_task=self.by_task),
                    _doubt(summary, self.samples_flag),
                    *phrases.beside_rows(summary),
                    phrases.judging(summary),
                    phrases.spent(summary),
                ],
            )
        )

    def headline(self) -> str | None:
        return f"Effective length: {phrases.effective(self.summary)}{phrases.claimed(self.summary)}"

    def rule(self) -> str:
        return f"Rule: {phrases.rule(self.summary)}. {self.certainty()}"

    def certainty(self) -> str:
        return f"The 95% intervals allow {phrases.allowed(self.summary)}."

    def conclusion(self) -> str:
        """The headline as a sentence."""
        summary = self.summary
        verb = "" if summary.effective_length is None else "is "
        claim = phrases.claimed(summary, ", against a claimed {}")
        return f"The effective length {verb}{phrases.effective(summary)}{claim}."

    def result_words(self) -> list[str]:
        if self.summary.threshold is None:
            return [self.conclusion()]
        rule = f"A length passes if it scores {phrases.rule(self.summary)}."
        return [rule, self.conclusion(), self.certainty()]

    def findings(self) -> list[str | None]:
        """What follows the rule, in order of weight."""
        return [_earlier_search(self.summary), phrases.weakest(self.summary), phrases.averages(self.summary)]

    def chart(self) -> Chart:
        return lead.curve(self.summary)

    def lead(self, run: Run) -> Lead:
        lines = [self.meaning(), *self.findings()]
        if (averages := phrases.averages(self.summary)) and averages in lines:
            lines.append(phrases.AVERAGES)
        return lead.lead(self.summary, self.answer(), self.chart(), lines, self.obstacles(run))

    def meaning(self) -> str:
        return (
            f"The effective length is the longest, in tokens, that scores above the threshold. {self.rule()}"
        )

    def sections(self, run: Run) -> list[Section | None]:
        """Those about its scores. Failures, cost and the protocol follow in every view."""
        return [scores.by_task(run), scores.by_category(run), depths.by_depth(run)]

    def obstacles(self, run: Run) -> list[str]:
        return published.obstacles(run)

    def placing(self, run: Run) -> Section | None:
        return published.among_published(run, self.obstacles(run))

    def sampling(self, unit: str) -> str:
        count = phrases.span(cell.planned for cell in self.summary.cells)
        return f"Each {unit} had {count} sample{'' if count == '1' else 's'} at each length"

    def protocol_words(self, run: Run) -> protocol.Words:
        return protocol.Words(
            test=protocol.tasks_run(run),
            sampling=self.sampling("task"),
            changes=protocol.changes(run),
            result=self.result_words(),
        )

    def subject(self, name: str) -> str:
        return lead.subject(self.summary, name, comparable=self.summary.comparable)

    def figures(self) -> dict[str, Chart]:
        """What a run leaves beside its page, by the stem of the file."""
        return {}


def _reason(summary: Summary, *, name_task: bool) -> str | None:
    """The first length beyond the answer, or else the answer's own."""
    curve = (summary.questions.lengths if summary.questions else []) or summary.lengths
    reach, scored = summary.effective_length, [row for row in curve if row.score is not None]
    if reach is None or summary.threshold is None or not scored:
        return None
    row = next((row for row in scored if row.length > reach), scored[-1])
    side = "under" if row.length > reach else "above"
    cells = [cell for cell in summary.cells if cell.length == row.length and cell.score is not None]
    worst = min(cells, key=lambda cell: cell.score or 0, default=None)
    named = name_task and len(cells) > 1
    weakest = f"; the weakest task is {worst.task}" if named and worst and worst.score != 100 else ""
    return (
        f"At {format_length(row.length)} it scores {row.score:.1f}, {side} {phrases.bar(summary)}{weakest}."
    )


def _doubt(summary: Summary, flag: str) -> str | None:
    shortest, longest = summary.effective_range
    last = summary.lengths[-1].length
    if (
        summary.stated
        or summary.effective_length is None
        or shortest == (last if longest is None else longest)
    ):
        return None
    only_longer = longest is None and shortest == summary.effective_length
    allowed = phrases.allowed(summary, "longer" if only_longer else None)
    if summary.questions:
        return f"With so few questions it could be {allowed}."
    return f"With so few samples it could be {allowed}. To narrow that, raise {flag}."


def _brief_tables(summary: Summary, width: int) -> Iterator[TerminalTable]:
    """Without the tasks' intervals, six lengths fit 80 columns."""
    cells = {(cell.task, cell.length): cell for cell in summary.cells}
    means = {row.length: row for row in summary.lengths}
    for shown in in_groups(list(means), (width - LABEL_WIDTH) // 10):
        table = ruled("score")
        for length in shown:
            table.add_column(format_length(length), justify="right", no_wrap=True)
        for task in dict.fromkeys(cell.task for cell in summary.cells):
            table.add_row(plain(task), *(_figure(cells.get((task, length))) for length in shown))
        table.add_section()
        rows = [means[length] for length in shown]
        table.add_row("mean", *map(_figure, rows), style="bold")
        if not summary.stated:
            spans = ("-" if row.low is None else f"{row.low:.0f}-{row.high:.0f}" for row in rows)
            table.add_row("95% interval", *spans, style="dim")
        if summary.questions and (kept := [row for row in summary.questions.lengths if row.length in shown]):
            table.add_row("questions counted", *map(_figure, kept), style="bold")
        yield table


def _figure(scored: Scored | None) -> str:
    return "-" if scored is None or scored.score is None else f"{scored.score:.1f}"


def _earlier_search(summary: Summary) -> str | None:
    """A search in the same folder, which may have had other tasks or another threshold."""
    if not (found := summary.search):
        return None
    tasks = ", ".join(found.tasks) if len(found.tasks) < 5 else f"{len(found.tasks)} tasks"
    above = f", above {found.threshold:.1f}" if found.threshold else ""
    return f"Search of {tasks}{above}: {phrases.search_answer(found)}."


def _table(summary: Summary, lengths: Sequence[int]) -> TerminalTable:
    table = ruled()
    table.add_column("score, as stated" if summary.stated else "score (95% interval)", no_wrap=True)
    for length in lengths:
        table.add_column(format_length(length), justify="right", no_wrap=True)
    cells = {(cell.task, cell.length): cell for cell in summary.cells}
    tasks = list(dict.fromkeys(cell.task for cell in summary.cells))
    for task in tasks:
        table.add_row(plain(task), *(score_text(cells.get((task, length))) for length in lengths))
    categories = {(row.category, row.length): row for row in summary.categories}
    if 1 < len(names := dict.fromkeys(row.category for row in summary.categories)) < len(tasks):
        table.add_section()
        for name in names:
            table.add_row(
                plain(name, "italic"), *(score_text(categories[name, length]) for length in lengths)
            )
    table.add_section()
    means = [row for row in summary.lengths if row.length in lengths]
    table.add_row(Text("mean", "bold"), *(score_text(row, row.note or "-", exact=True) for row in means))
    if summary.questions and (kept := [row for row in summary.questions.lengths if row.length in lengths]):
        table.add_row("questions counted", *(score_text(row, exact=True) for row in kept))
    table.add_row(
        "strict mean", *("-" if row.strict is None else f"{row.strict:.1f}" for row in means), style="dim"
    )
    counts = [[cell.scored for cell in summary.cells if cell.length == length] for length in lengths]
    table.add_row("samples a task", *(phrases.span(n, "-") for n in counts), style="dim")
    return table
