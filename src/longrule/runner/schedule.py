"""Which sample runs next."""

from abc import ABC, abstractmethod
from collections import Counter

from longrule.core.events import Events
from longrule.core.lengths import format_length
from longrule.core.records import Record
from longrule.core.samples import Key
from longrule.runner.resume import Done

_GIVE_UP_AFTER = 3


class Schedule(ABC):
    @abstractmethod
    def pending(self) -> bool:
        """Whether the model is needed at all. Asked once, first."""

    @abstractmethod
    def next(self) -> Key | None:
        """None if there is nothing to send until a record comes. With none in flight, that ends the run."""

    @abstractmethod
    def finished(self, record: Record) -> None: ...

    def close(self) -> None:  # noqa: B027
        """Store what the records do not hold. Called however the work ends."""


class FailingLengths:
    """The lengths at which so many samples failed in a row that the rest would only fail too."""

    def __init__(self, done: Done, events: Events) -> None:
        self._done = done
        self._events = events
        self._in_a_row: Counter[int] = Counter()
        self._given_up: set[int] = set()

    def add(self, record: Record) -> None:
        if record.problem is None or record.answered:
            self._in_a_row[record.length] = 0
        # A filter is about one prompt. So may an old failure be, and on resume those come first, all in a row.
        elif record.problem.cause != "filtered" and not self._done.failed_before(record.key):
            self._in_a_row[record.length] += 1
            if self._in_a_row[record.length] >= _GIVE_UP_AFTER and record.length not in self:
                self._given_up.add(record.length)
                self._events.warn(f"Giving up on {format_length(record.length)}: {record.problem.message}")

    def __contains__(self, length: int) -> bool:
        return length in self._given_up
