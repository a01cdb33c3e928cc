"""A search: a verdict for each length that it needed, and no score for single tasks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from rich.table import Table as TerminalTable

from longrule.analysis.search.words import guessed
from longrule.analysis.summary import Run
from longrule.core.lengths import format_length
from longrule.core.records import GUESS_CONFIDENCE, Finding
from longrule.reports import phrases
from longrule.reports.blocks import Chart, Section, Takeaway
from longrule.reports.sections import lead, protocol, published, scores
from longrule.reports.terminal_tables import ruled
from longrule.reports.views.grid import GridView

_INTERVALS = "The scores and intervals are the search's own."


@dataclass(frozen=True)
class SearchView(GridView):
    found: Finding

    own_intervals = "the search's own"
    by_task = False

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

    def _figure(self) -> tuple[str, str]:
        """The answer: what was certified, or else the best guess."""
        found = self.found
        if found.up_to:
            verdict = {True: "yes", False: "no", None: "not settled"}[found.holds]
            close = ", but it is too close to call" if found.holds is not None and found.too_close else ""
            return f"Holds at {format_length(found.up_to)}", verdict + close
        if found.effective_length is None and found.estimate:
            return "Effective length, best guess", guessed(found.estimate, found.candidates)
        return "Effective length", phrases.effective(self.summary)

    def headline(self) -> str:
        label, figure = self._figure()
        claimed = f"claimed: {phrases.claimed(self.summary)}"
        return f"{label}: {figure}; {claimed}" if figure.endswith(")") else f"{label}: {figure} ({claimed})"

    def answer(self) -> list[str]:
        found, summary = self.found, self.summary
        against = "" if summary.threshold is None else f"A length must score above {phrases.bar(summary)}."
        guessing = found.effective_length is None and found.estimate and not found.up_to
        search, guess, settling = self.findings()
        lines = [
            self.headline(),
            guess if guessing else None,
            against,
            search,
            settling,
            *phrases.beside_rows(summary),
            phrases.spent(summary),
        ]
        return list(filter(None, lines))

    def takeaway(self) -> Takeaway:
        return Takeaway([("Claimed length", phrases.claimed(self.summary)), self._figure()], self.rule())

    def rule(self) -> str:
        return f"Rule: {phrases.rule(self.summary)}. {self.found.guarantee}"

    def findings(self) -> list[str | None]:
        found = self.found
        return [
            f"Search: {phrases.search_answer(found)}.",
            self._guess(),
            phrases.settling(self.summary, found),
        ]

    def _guess(self) -> str | None:
        found = self.found
        # One length says little of the others, and a certified end of the range needs no guess.
        if not found.estimate or found.up_to or found.at_least or found.effective_length == 0:
            return None
        model = found.estimate.model
        basis = f"is not certified. Its range is {GUESS_CONFIDENCE:.0%} likely, if scores follow {model}."
        if found.effective_length is None:
            return f"The guess {basis}"
        crossing = guessed(found.estimate, found.candidates)
        return f"Best guess at where it crosses the threshold: {crossing}. That {basis}"

    def chart(self) -> Chart:
        return lead.curve(self.summary, intervals=_INTERVALS)

    def sections(self, run: Run) -> list[Section | None]:
        line = "A search draws samples according to the scores so far, so single tasks have no score to show."
        return [Section("Length", [line], [scores.length_table(self.summary, _INTERVALS)])]

    def obstacles(self, run: Run) -> list[str]:
        return published.obstacles(run, sampling="a search chose the samples")

    def protocol_words(self, run: Run) -> protocol.Words:
        return replace(super().protocol_words(run), samples="as many as an adaptive search needed")
