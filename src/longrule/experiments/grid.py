"""`run`: the same number of samples for every task at every length."""

from collections import Counter
from collections.abc import Iterable

from longrule import store
from longrule.analysis.rules import credible_finding
from longrule.analysis.summary import Run, analyse
from longrule.core.events import Events
from longrule.core.options import RuleOptions
from longrule.core.records import Manifest, Record
from longrule.core.samples import Key
from longrule.experiments.base import Experiment
from longrule.runner.forecast import Forecast, forecast
from longrule.runner.plan import Plan
from longrule.runner.resume import Done
from longrule.runner.schedule import FailingLengths, Schedule
from longrule.runner.session import RunSession

_LARGE_RUN = 100_000_000


class Grid(Experiment):
    def forecast(self, plan: Plan, done: Done, events: Events) -> Forecast:
        ahead = forecast(plan, done)
        if (
            ahead.tokens > _LARGE_RUN
            and len(plan.lengths) > 2
            and not (self.stored_as or self.options.from_dir)
        ):
            events.note("If only the effective length matters, `longrule find` needs far fewer tokens.")
        return ahead

    def schedule(self, session: RunSession, events: Events) -> Schedule:
        return GridSchedule(session.plan, session.done, events)

    @classmethod
    def summarise(cls, manifest: Manifest, records: Iterable[Record], rules: RuleOptions) -> Run:
        run = analyse(manifest, records, rules_for(manifest, rules))
        run.summary.search = credible_finding(manifest)  # of an earlier `find` in the same folder
        return run

    def conclude(self, session: RunSession, events: Events) -> Run:
        plan, run = session.plan, super().conclude(session, events)
        if session.manifest.grid != plan.asked.grid:
            events.note(
                f"The folder holds more than this command asked for: `longrule score {plan.folder}` shows it all."
            )
        if plan.shard:
            run.summary.shard_complete = not forecast(plan, Done(store.read_records(plan.folder))).samples
            state = "complete" if run.summary.shard_complete else "incomplete"
            run.summary.warnings.insert(
                0,
                f"Shard {plan.shard} is {state}. It is only a part: `longrule merge` gives the run's result.",
            )
        return run


def rules_for(manifest: Manifest, given: RuleOptions) -> RuleOptions:
    if given.rule or given.threshold is not None:
        return given
    return RuleOptions.parse(**{name: manifest.options.get(name) for name in ("rule", "threshold")})


class GridSchedule(Schedule):
    """Every sample of the plan that has no score yet."""

    def __init__(self, plan: Plan, done: Done, events: Events) -> None:
        self._failing = FailingLengths(done, events)
        self._keys = (key for key in plan.order() if key not in done and key.length not in self._failing)
        self._left = Counter({row.length: row.samples for row in forecast(plan, done).lengths})
        self._events = events
        self._samples = self._tokens = 0

    def pending(self) -> bool:
        return self._left.total() > 0

    def next(self) -> Key | None:
        if not self._samples:
            self._report()
        return next(self._keys, None)

    def finished(self, record: Record) -> None:
        self._failing.add(record)
        self._left[record.length] -= 1
        self._samples, self._tokens = self._samples + 1, self._tokens + record.length
        self._report()

    def _report(self) -> None:
        left = sum(length * samples for length, samples in self._left.items() if length not in self._failing)
        self._events.progress(self._samples, self._tokens, left)
