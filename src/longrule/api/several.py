"""`run` and `find` for several models: one forecast, one budget, turns in the one run loop, and a ranking."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from longrule import store
from longrule.analysis.headline import THRESHOLDS
from longrule.analysis.ranking.result import Base, Failure, Ranking
from longrule.analysis.ranking.table import held_warnings, rank
from longrule.analysis.rules import choose_rule
from longrule.analysis.summary import Run
from longrule.api import running
from longrule.api.entrants import Entrant
from longrule.api.purse import Purse
from longrule.core.errors import LongruleError, UsageError, first_line
from longrule.core.events import Events
from longrule.core.options import Options
from longrule.experiments import Experiment
from longrule.experiments.grid import Grid
from longrule.reports.ranking import advice
from longrule.runner.batch.pricing import charge_batches
from longrule.runner.forecast import Forecast, JointForecast, confirm_cost, joined
from longrule.runner.limits import Limits
from longrule.runner.model import Model
from longrule.runner.plan import Plan
from longrule.runner.session import RunSession
from longrule.store.batches import forget_batches, read_batches

_BASE_SAMPLES = 400
"""Over all tasks. They put a score of 95 within about 2 points."""
_BASE_PART = 0.5
"""The most of a budget that goes to the threshold."""


@dataclass(eq=False)
class _Turn:
    """One model's part in one stage."""

    entrant: Entrant
    kind: type[Experiment]
    settings: Options | None
    folder: Path | None
    """None leaves it to the experiment."""
    changes: dict[str, Any] = field(default_factory=dict)
    plan: Plan = field(init=False)
    model: Model = field(init=False)
    ahead: Forecast = field(init=False)
    run: Run | None = None

    def experiment(self, **changes: Any) -> Experiment:
        return self.kind(self.entrant.options.model_copy(update=self.changes | changes), self.settings)

    def look_ahead(self, events: Events) -> None:
        experiment = self.experiment(dry_run=True, max_cost=None)
        self.plan, self.model, self.ahead = running.look_ahead(
            experiment, self.entrant.spec(), events, self.folder
        )


class _Labelled(Events):
    """Says whose turn it is. Warnings wait for the end, where those that models share are said once."""

    def __init__(self, events: Events, label: str) -> None:
        self._events, self._label, self.warnings = events, label, list[str]()

    def note(self, text: str) -> None:
        self._events.note(f"{self._label}: {text}")

    def inform(self, text: str) -> None:
        self._events.inform(text)

    def warn(self, text: str) -> None:
        self.warnings.append(text)

    def confirm(self, question: str) -> bool:
        return self._events.confirm(f"{self._label}: {question}")

    def download(self, name: str, done: int, total: int) -> None:
        self._events.download(name, done, total)

    def status(self, text: str) -> None:
        self._events.status(f"{self._label}: {text}")

    def progress(self, samples: int, tokens: int, tokens_left: int) -> None:
        self._events.progress(samples, tokens, tokens_left)


class Contest:
    """Making one loads no weights and sends no prompt. `scratch` takes the runs that must not be kept."""

    def __init__(
        self,
        kind: type[Experiment],
        settings: Options,
        entrants: Sequence[Entrant],
        events: Events,
        scratch: Path | None = None,
    ) -> None:
        if not entrants:
            raise UsageError("Name at least one model.")
        if kind.stored_as:
            raise UsageError(
                "Only `run` and `find` take several models. Measure each alone, and `longrule report A B` shows both."
            )
        self._started, self._events, self._options = time.monotonic(), events, entrants[0].options
        self._options.refuse(("shard",), "A shard is part of one model's run. Run each model alone.")
        self._home = self._options.out.parent if self._options.out else Path("runs")
        if store.is_run(self._home):
            raise UsageError(f"{self._home} holds one model's run. Choose another --out for several.")
        self._voices = {entrant.label: _Labelled(events, entrant.label) for entrant in entrants}
        self._errors: dict[str, Exception] = {}
        self._interrupted = False
        self._turns: list[_Turn] = []
        for place, entrant in enumerate(entrants):
            unsaved = scratch and entrant.in_memory and not entrant.options.out
            turn = _Turn(entrant, kind, settings, scratch / str(place) if scratch and unsaved else None)
            with self._surviving(turn) as voice:
                turn.look_ahead(voice)
                self._turns.append(turn)
        self._require_one(self._turns)
        self._refuse_conflicts()
        self._tell_failures()
        self._base_turns = self._plan_threshold() if kind.adaptive else []
        self.folders = {turn.entrant.label: turn.plan.folder for turn in self._turns}
        self.runs: dict[str, Run] = {}

    @contextmanager
    def _surviving(self, turn: _Turn) -> Iterator[Events]:
        label = turn.entrant.label
        try:
            yield self._voices[label]
        except (
            Exception
        ) as error:  # a user's function may raise anything, and the others' results are paid for
            self._errors[label] = error

    def _tell_failures(self) -> None:
        for label, error in self._errors.items():
            self._events.warn(f"{label} failed: {_cause(error)}")

    def _require_one(self, turns: Sequence[_Turn]) -> None:
        if turns:
            return
        if not self._errors:
            raise KeyboardInterrupt
        label, error = list(self._errors.items())[-1]
        if isinstance(error, LongruleError) and len({str(each) for each in self._errors.values()}) > 1:
            self._tell_failures()
            error.args = (f"{label}: {error}",)
        raise error

    def _refuse_conflicts(self) -> None:
        owners: dict[str, str] = {}
        for turn in self._turns:
            label, folder = turn.entrant.label, turn.plan.folder
            # Some file systems ignore case.
            if (other := owners.setdefault(str(folder).casefold(), label)) != label:
                raise UsageError(
                    f"{other} and {label} would share {folder}. Give them labels that differ more."
                )
            if self._options.max_cost and turn.model.pricer is None and turn.model.info.remote:
                raise UsageError(
                    f"--max-cost needs a price, and none is known for {label}. "
                    'Give one with the model, as "MODEL --price 3,15", or 0,0 if it is free.'
                )

    def _plan_threshold(self) -> list[_Turn]:
        """A search needs its threshold first. Under the relative rule, a grid at the shortest length gives it."""
        turns = self._turns
        if choose_rule(turns[0].plan.asked, self._options) != "relative":
            styles = {turn.entrant.options.prompt for turn in turns}
            if self._options.threshold is None and len(styles) > 1:
                self._hold_to(max(THRESHOLDS[style]["all"] for style in styles))
            return []
        plan = turns[0].plan
        most = min(quota.samples for quota in plan.cells.values())
        changes = {
            "lengths": (max(min(turn.plan.lengths) for turn in turns),),
            "samples": min(most, math.ceil(_BASE_SAMPLES / len(plan.asked.grid))),
            # Other problems, so that the threshold does not depend on the samples that are tested against it.
            "seed": self._options.seed + 1,
            "share": 1,
            "no_context": False,
        }
        base = []
        for turn in turns:
            folder = turn.plan.folder.parent / ".threshold" / turn.plan.folder.name
            base.append(first := _Turn(turn.entrant, Grid, None, folder, changes))
            first.look_ahead(Events())
        return base

    def _hold_to(self, threshold: float) -> None:
        for turn in self._turns:
            turn.changes |= {"rule": None, "threshold": threshold}

    def forecast(self) -> JointForecast:
        turns = [*self._base_turns, *self._turns]
        parts = {
            label: joined([turn.ahead for turn in turns if turn.entrant.label == label])
            for label in self.folders
        }
        return JointForecast(
            **dict(joined(list(parts.values())))
            | {"warnings": _said_once({label: part.warnings for label, part in parts.items()})},
            models=parts,
            failed={label: _cause(error) for label, error in self._errors.items()},
            guess=self._turns[0].kind.adaptive,
        )

    def run(self) -> Ranking:
        purse, base, base_costs = self._agree(), None, {}
        if self._base_turns:
            self._events.note("First the shortest length of each model, for the one threshold.")
            self.runs = self._take_turns(self._base_turns, purse, _BASE_PART)
            first = rank(self.runs)
            if first.threshold is None or self._interrupted:
                self.folders = {turn.entrant.label: turn.plan.folder for turn in self._base_turns}
                first.complete = False
                first.warnings.append("No search was made, so the results are of the shortest length alone.")
                return self._conclude(first)
            base, base_costs = first.base, {place.label: place.cost or 0 for place in first.ranking}
            self._hold_to(round(first.threshold, 2))
        self.runs = self._take_turns(self._turns, purse)
        forget_batches(self.folders.values())
        return self._conclude(self._ranked(base, base_costs))

    def _agree(self) -> Purse:
        ahead, turns = self.forecast(), self._turns
        self._events.note(ahead.in_full())
        for warning in ahead.warnings:
            self._events.warn(warning)
        dearest = max(turns, key=lambda turn: turn.model.info.paid)
        budget = dearest.experiment().budget(dearest.model, ahead)
        unpriced = [turn.ahead for turn in turns if turn.model.info.paid and turn.ahead.cost is None]
        if ahead.samples:
            agreed = confirm_cost(ahead, budget, self._events, paid=bool(unpriced))
            if ahead.cost is not None and unpriced and (rest := joined(unpriced)).samples:
                agreed = confirm_cost(rest, budget._replace(agreed=agreed), self._events, paid=True)
            budget = budget._replace(agreed=agreed)
        purse = Purse(budget, self._started)
        purse.turns.append(earlier := Limits(budget, self._started))
        charge_batches(earlier, (batch for folder in self.folders.values() for batch in read_batches(folder)))
        return purse

    def _take_turns(self, turns: Sequence[_Turn], purse: Purse, part: float = 1) -> dict[str, Run]:
        """Those that their share stopped go again, as long as another has left some of its own."""
        waiting = [turn for turn in turns if turn.entrant.label not in self._errors]
        while waiting:
            stopped = []
            for place, turn in enumerate(waiting):
                limits = purse.share([each.ahead for each in waiting[place:]], part)
                if not self._interrupted and self._take_turn(turn, purse, limits):
                    stopped.append(turn)
            waiting = stopped if any(turn.ahead.samples for turn in waiting if turn not in stopped) else []
        done = [turn for turn in turns if turn.run and turn.entrant.label not in self._errors]
        self._require_one(done)
        return {turn.entrant.label: turn.run for turn in done if turn.run}

    def _take_turn(self, turn: _Turn, purse: Purse, limits: dict[str, Any]) -> bool:
        """Returns whether a limit stopped it."""
        sessions: list[RunSession] = []
        experiment = turn.experiment(**limits, yes=purse.budget.agreed)
        try:
            with self._surviving(turn) as voice:
                turn.run = running.run(experiment, turn.entrant.spec(), voice, turn.folder, sessions.append)
        except KeyboardInterrupt:
            self._interrupted = True
        self._tell_failures()  # at once, as the other turns may take hours
        for session in sessions:
            purse.turns.append(session.caller.limits)
            self._interrupted |= session.interrupted
            if turn.run and session.stopped and turn.entrant.label not in self._errors:
                if not session.interrupted:
                    turn.run.summary.warnings[0] = (
                        "Stopped at its share of the limit. Repeat the command to go on."
                    )
                return True
        return False

    def _ranked(self, base: Base | None, base_costs: dict[str, float]) -> Ranking:
        ranking = rank(self.runs, base)
        for place in ranking.ranking:
            if base_costs.get(place.label):
                place.cost = (place.cost or 0) + base_costs[place.label]
        if not all(turn.run.summary.complete for turn in self._base_turns if turn.run):
            ranking.warnings.append("The threshold is from fewer samples than planned. A repeat may move it.")
        return ranking

    def _conclude(self, ranking: Ranking) -> Ranking:
        ranking.failed = [
            Failure(
                label=label, error=_cause(self._errors[label]) if label in self._errors else "Interrupted."
            )
            for label in self._voices
            if label not in self.runs
        ]
        ranking.complete &= not ranking.failed
        ranking.advice = advice(ranking)
        unsaved = not self._options.out and any(turn.folder for turn in self._turns)
        if not (self._options.no_report or unsaved or any(run.summary.waiting for run in self.runs.values())):
            self._leave_report(ranking)
        said = {
            label: [*self._voices[label].warnings, *held_warnings(run, label, ranking)]
            for label, run in self.runs.items()
        }
        ranking.warnings += _said_once(said)
        return ranking

    def _leave_report(self, ranking: Ranking) -> None:
        from longrule.api.reporting import write_report

        try:
            page = write_report(list(self.runs.values()), self._home / "report.html", ranking=ranking)[0]
            self._events.note(f"Report: {page}")
        except LongruleError as error:
            self._events.warn(str(error))  # the table is worth printing all the same


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, LongruleError) else f"{type(error).__name__}: {first_line(error)}."


def _said_once(warnings: dict[str, list[str]]) -> list[str]:
    """Each after the labels of the models that it is about."""
    texts = dict.fromkeys(text for each in warnings.values() for text in each)
    return [f"{', '.join(label for label, own in warnings.items() if text in own)}: {text}" for text in texts]
