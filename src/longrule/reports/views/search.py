"""A search: a verdict for each length that it needed, and no score for single tasks."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from rich.table import Table as TerminalTable

from longrule.analysis.result import Summary
from longrule.analysis.search.words import NOT_REACHED, guessed
from longrule.analysis.summary import Run
from longrule.core.flag_words import flag_words
from longrule.core.lengths import format_length
from longrule.core.options import RunOptions, SearchOptions
from longrule.core.records import GUESS_CONFIDENCE, Finding, SearchedLength
from longrule.core.secrets import is_hidden
from longrule.core.text import format_tokens
from longrule.reports import phrases
from longrule.reports.blocks import Chart, Link, Passage, Section, Table, Tone, Value, score_value
from longrule.reports.sections import lead, published
from longrule.reports.sections.samples import MISSED
from longrule.reports.terminal_tables import ruled
from longrule.reports.views.grid import GridView

_INTERVALS = "The scores and intervals are the search's own."
_TONES: dict[str, Tone] = {"pass": "good", "fail": "bad"}


def _verdict(row: SearchedLength) -> str:
    return "ran out" if row.ran_out and row.verdict == "too close" else row.verdict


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
            table.add_row(format_length(row.length), _verdict(row), *figures, self._samples(row.length))
        yield table

    def _drawn(self, length: int) -> int:
        return sum(drawn.get(length, 0) for drawn in self.found.samples.values())

    def _samples(self, length: int) -> str:
        lost = sum(row.lost or 0 for row in self.found.lengths if row.length == length)
        return f"{self._drawn(length):,}" + (f" ({lost:,} lost)" if lost else "")

    def _told(self) -> Summary:
        """A length that has samples was reached, though they may be too few for a score."""
        rows = [
            row.model_copy(update={"note": "too few samples"})
            if row.note == NOT_REACHED and self._drawn(row.length)
            else row
            for row in self.summary.lengths
        ]
        return self.summary.model_copy(update={"lengths": rows})

    def _figure(self) -> tuple[str, str]:
        """The answer: what was certified, or else the best guess."""
        found = self.found
        if found.up_to:
            verdict = {True: "yes", False: "no", None: "not settled"}[found.holds]
            close = ", but it is too close to call" if found.holds is not None and found.too_close else ""
            return f"Holds at {format_length(found.up_to)}", verdict + close
        known = "" if found.effective_range == (0, None) else phrases.allowed_range(self.summary)
        if found.effective_length is None and found.estimate:
            guess = guessed(found.estimate, found.candidates)
            return "Effective length, best guess", f"{guess}; certified: {known}" if known else guess
        if found.effective_length is None and known:
            return "Effective length, not settled", known
        return "Effective length", phrases.effective(self.summary)

    def headline(self) -> str:
        label, figure = self._figure()
        form = "; claimed: {}" if ")" in figure else " (claimed: {})"
        return f"{label}: {figure}{phrases.claimed(self.summary, form)}"

    def conclusion(self) -> str:
        found = self.found
        if found.up_to and found.holds is not None:
            close = ", though it is too close to call" if found.too_close else ""
            return f"The model {'passes' if found.holds else 'fails'} at {format_length(found.up_to)}{close}."
        if found.effective_length is None:
            return f"The effective length is not settled: the search allows {phrases.allowed_range(self.summary)}."
        return super().conclusion()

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

    def certainty(self) -> str:
        return self.found.guarantee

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
        basis = (
            f"is not certified: its range is about {GUESS_CONFIDENCE:.0%} likely, going by a fitted curve."
        )
        if found.effective_length is None:
            return f"The guess {basis}"
        crossing = guessed(found.estimate, found.candidates)
        return f"Best guess at where it crosses the threshold: {crossing}. That {basis}"

    def chart(self) -> Chart:
        return lead.curve(self._told(), intervals=_INTERVALS)

    def sections(self, run: Run) -> list[Section | None]:
        line = "A search draws samples according to the scores so far, so single tasks have no score to show."
        return [Section("Length", [line], [self._account(run)]), self._going_on(run)]

    def _account(self, run: Run) -> Table:
        verdicts = {row.length: _verdict(row) for row in self.found.lengths if row.verdict != "unmeasured"}
        tokens = {row.length: row.counted_tokens or row.prompt_tokens for row in self.summary.usage}
        rows: list[list[Value | str]] = []
        records = []
        for row in self._told().lengths:
            n, verdict = row.length, verdicts.get(row.length, "none")
            missed = sum(cell.modes.total() for (_, at), cell in run.cells.items() if at == n)
            rows.append(
                [
                    format_length(n),
                    Value(verdict, tone=_TONES.get(verdict, "")),
                    score_value(row, missing=row.note or "no score", link=Link(length=n)),
                    self._samples(n),
                    Value(f"{missed:,}", link=Link(length=n, outcome=MISSED)),
                    format_tokens(tokens.get(n, 0)),
                ]
            )
            counts = {"samples": self._drawn(n), "missed": missed, "tokens": tokens.get(n, 0)}
            records.append(row.model_dump() | {"verdict": verdict} | counts)
        header = ["Length", "Verdict", "Score", "Samples", "Missed", "Tokens"]
        caption = f"{_INTERVALS} An open length has no verdict yet, or needs none for the answer."
        return Table("lengths", "Verdict by length", header, rows, records, caption)

    def _going_on(self, run: Run) -> Section | None:
        found, model = self.found, run.manifest.protocol.model
        if found.finished or model.startswith(("loaded:", "function:")):
            return None
        given = run.manifest.options | found.model_dump(include=set(SearchOptions.model_fields))
        usual = RunOptions().model_dump(mode="json") | SearchOptions().model_dump()
        values = {name: value for name, value in given.items() if value != usual.get(name, value)}
        if found.estimate and found.estimate.tokens_to_settle and "max_tokens" in values:
            values["max_tokens"] = max(values["max_tokens"], found.estimate.tokens_to_settle)
        words = flag_words(values | {"out": run.folder or "FOLDER"}, without=["yes"])
        command = shlex.join(["longrule", "find", model, *words])
        lines = [
            "The search has not finished. This goes on from where it stopped, and pays for no sample twice."
        ]
        if is_hidden(command):
            lines.append("Put your own values in place of those that are hidden.")
        return Section("To go on", lines, [Passage(command, command=True)])

    def obstacles(self, run: Run) -> list[str]:
        return published.obstacles(run, sampling="a search chose the samples")

    def sampling(self, unit: str) -> str:
        return f"An adaptive search drew {sum(map(self._drawn, self.found.candidates)):,} samples"
