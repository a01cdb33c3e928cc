"""Which sample runs next."""

from collections import Counter
from typing import Protocol

from longrule.core.events import Events
from longrule.core.lengths import format_length
from longrule.core.records import Record
from longrule.core.samples import Key
from longrule.runner.plan import Plan
from longrule.runner.resume import Done

_GIVE_UP_AFTER = 3


class Schedule(Protocol):
    def next(self) -> Key | None:
        """None if there is nothing to send until a record comes. With none in flight, that ends the run."""

    def finished(self, record: Record) -> None: ...


class FailingLengths:
    """The lengths at which so many samples failed in a row that the rest would only fail too."""

    def __init__(self, done: Done, events: Events) -> None:
        self._done = done
        self._events = events
        self._in_a_row: Counter[int] = Counter()
        self._given_up: set[int] = set()

    def add(self, record: Record) -> None:
        if record.problem is None:
            self._in_a_row[record.length] = 0
        # A filter is about one prompt. So may an old failure be, and on resume those come first, all in a row.
        elif record.problem.cause != "filtered" and not self._done.failed_before(record.key):
            self._in_a_row[record.length] += 1
            if self._in_a_row[record.length] >= _GIVE_UP_AFTER and record.length not in self:
                self._given_up.add(record.length)
                self._events.warn(f"Giving up on {format_length(record.length)}: {record.problem.message}")

    def __contains__(self, length: int) -> bool:
        return length in self._given_up


class GridSchedule:
    """Every sample of the plan that has no score yet."""

    def __init__(self, plan: Plan, done: Done, events: Events) -> None:
        self._failing = FailingLengths(done, events)
        self._keys = (key for key in plan.order() if key not in done and key.length not in self._failing)
        self._left = Counter(key.length for key in plan.order() if key not in done)
        self._events = events
        self._samples = self._tokens = 0
        self._report()

    def next(self) -> Key | None:
        return next(self._keys, None)

    def finished(self, record: Record) -> None:
        self._failing.add(record)
        self._left[record.length] -= 1
        self._samples, self._tokens = self._samples + 1, self._tokens + record.length
        self._report()

    def _report(self) -> None:
        left = sum(length * samples for length, samples in self._left.items() if length not in self._failing)
        self._events.progress(self._samples, self._tokens, left)
