"""One model's part in a gate: its plan, its forecast, and its folder read alone."""

import math
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from longrule import store
from longrule.analysis.summary import Run, analyse
from longrule.core.events import Events
from longrule.core.options import GateOptions, RuleOptions
from longrule.core.records import Manifest, Record
from longrule.core.samples import Key
from longrule.core.text import format_dollars, format_tokens
from longrule.experiments.adaptive import AdaptiveExperiment, guess
from longrule.experiments.base import NO_FILES
from longrule.experiments.gate.scores import Scores
from longrule.prompts.source import SampleSource
from longrule.runner.forecast import Forecast
from longrule.runner.model import Model
from longrule.runner.plan import Plan
from longrule.runner.resume import Done
from longrule.runner.schedule import FailingLengths, Schedule
from longrule.runner.session import RunSession

_USUAL_PAIRS = 250
"""At each length. In `make bench-gate`, a harmless variant that changes 3% to 5% of the scores takes about so many."""
_SAVE_SECONDS = 10
_CHOSEN = "A gate chose the number of these samples by their scores"


class GateGuess(Forecast):
    def __str__(self) -> str:
        price = "" if self.cost is None else f" ({format_dollars(self.cost)})"
        return (
            f"This gate should take about {format_tokens(self.tokens)} tokens{price} in all: less if the harm is "
            "none or large, and more if it is close to the margin. --max-tokens and --max-cost bound it."
        )

    def in_full(self) -> str:
        return str(self)


class PairedGate(AdaptiveExperiment):
    settings_type = GateOptions
    refused = NO_FILES | {
        (
            "shard",
            "workers",
            "ray",
        ): "A gate chooses each round from those before it, on one machine. Drop {flag}.",
        ("no_context",): "A gate asks no question without its documents. Drop {flag}.",
        (
            "rule",
            "threshold",
            "fail_under",
        ): "A gate holds each variant to the baseline. Drop {flag}, or use --margin.",
    }
    usual_samples = 2000
    settings: GateOptions

    def plan(self, model: Model, source: SampleSource, folder: Path) -> Plan:
        plan = super().plan(model, source, folder)
        gated = {task: dict.fromkeys(plan.lengths, 0) for task in source.specs}
        return replace(plan, asked=plan.asked.model_copy(update={"gated": gated}))

    def forecast(self, plan: Plan, done: Done, events: Events) -> Forecast:
        pairs = _USUAL_PAIRS * 0.03 / ((self.settings.margin + self.settings.tolerance) / 100)
        return guess(plan, math.ceil(pairs / len(plan.asked.grid)))

    def schedule(self, session: RunSession, events: Events) -> "Rounds":
        return Rounds(session, events)

    @classmethod
    def wrote(cls, manifest: Manifest) -> bool:
        return not (manifest.grid or manifest.finding)

    @classmethod
    def drawn(cls, manifest: Manifest) -> Manifest:
        return manifest.model_copy(update={"grid": manifest.gated})

    @classmethod
    def summarise(cls, manifest: Manifest, records: Iterable[Record], rules: RuleOptions) -> Run:
        run = analyse(cls.drawn(manifest), records, rules)
        run.summary.warnings.insert(
            0, f"{_CHOSEN}, so the intervals are only a guide. `longrule run` reuses them."
        )
        return replace(run, unpairable=f"{_CHOSEN}. Repeat `longrule gate` for its verdict.")


class Rounds(Schedule):
    """The keys that the gate has asked of one model. They are asked a round at a time."""

    def __init__(self, session: RunSession, events: Events) -> None:
        # A sample that failed in an earlier command is tried again.
        stored = store.read_records(session.plan.folder, session.manifest) if session.done else ()
        self.scores = Scores(session.manifest, (record for record in stored if record.answered))
        self.keys: deque[Key] = deque()
        self._session, self._saved = session, time.monotonic()
        self._failing = FailingLengths(session.done, events)

    def pending(self) -> bool:
        return bool(self.keys)

    def next(self) -> Key | None:
        while self.keys:
            if (key := self.keys.popleft()).length not in self.scores.obstacles:
                return key
        return None

    def finished(self, record: Record) -> None:
        self.scores.add(record)
        self._failing.add(record)
        if record.problem and record.length in self._failing:
            self.scores.obstacles.setdefault(record.length, record.problem.message)
        row = self._session.manifest.gated.setdefault(record.task, {})
        row[record.length] = max(row.get(record.length, 0), record.index + 1)
        if time.monotonic() - self._saved > _SAVE_SECONDS:
            self._session.save()
            self._saved = time.monotonic()
