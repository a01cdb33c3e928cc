"""A search: a verdict for each length that it needed, and no score for single tasks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from rich.table import Table as TerminalTable

from longrule.analysis.summary import Run
from longrule.core.lengths import format_length
from longrule.core.records import Finding
from longrule.reports import phrases
from longrule.reports.blocks import Chart, Section
from longrule.reports.sections import lead, protocol, published, scores
from longrule.reports.terminal_tables import ruled
from longrule.reports.views.grid import GridView

_INTERVALS = "The scores and intervals are the search's own."


@dataclass(frozen=True)
class SearchView(GridView):
    found: Finding

    own_intervals = "the search's own"

    def tables(self, width: int) -> Iterator[TerminalTable]:
        table = ruled("length", "verdict", "score", "interval", "samples")
        for row in self.found.lengths:
            figures = (
                ("-", "-") if row.score is None else (f"{row.score:.1f}", f"{row.low:.1f} to {row.high:.1f}")
            )
            samples = sum(drawn.get(row.length, 0) for drawn in self.found.samples.values())
            verdict = "ran out" if row.ran_out and row.verdict == "too close" else row.verdict
            lost = f" ({row.lost:,} lost)" if row.lost else ""
            table.add_row(format_length(row.length), verdict, *figures, f"{samples:,}{lost}")
        yield table

    def rule(self) -> str:
        return f"Rule: {phrases.rule(self.summary)}. {self.found.guarantee}"

    def findings(self) -> list[str | None]:
        return [f"Search: {phrases.search_answer(self.found)}."]

    def chart(self) -> Chart:
        return lead.curve(self.summary, intervals=_INTERVALS)

    def sections(self, run: Run) -> list[Section | None]:
        line = "A search draws samples according to the scores so far, so single tasks have no score to show."
        return [Section("Length", [line], [scores.length_table(self.summary, _INTERVALS)])]

    def obstacles(self, run: Run) -> list[str]:
        return published.obstacles(run, sampling="a search chose the samples")

    def protocol_words(self, run: Run) -> protocol.Words:
        return replace(super().protocol_words(run), samples="as many as an adaptive search needed")
