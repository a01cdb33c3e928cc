"""Keeping requests in flight. This thread makes the next prompt while the others wait for replies."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import TypeVar

from longrule.core.records import Record
from longrule.core.samples import Key, Sample
from longrule.runner.attempt import attempt
from longrule.runner.caller import Caller
from longrule.runner.limits import LimitError
from longrule.runner.plan import Plan
from longrule.runner.prices import Tokens
from longrule.runner.schedule import Schedule

T = TypeVar("T")
_DEFAULT_CONCURRENCY = 16
_INTERRUPT_GRACE, _ERROR_GRACE = 2, 30
"""Seconds to wait for replies that are on their way when the run stops, and are already paid for."""


def concurrency(plan: Plan) -> int:
    info = plan.info
    if not info.threads:
        return 1
    return plan.options.concurrency or min(_DEFAULT_CONCURRENCY, info.slots or _DEFAULT_CONCURRENCY)


class Dispatcher:
    def __init__(
        self,
        caller: Caller,
        schedule: Schedule,
        make: Callable[[Key], Sample],
        save: Callable[[Record], None],
    ) -> None:
        self._caller = caller
        self._schedule = schedule
        self._make = make
        self._save = save
        self._flying: dict[Key, int] = {}
        self._landed: SimpleQueue[tuple[Key, Record | BaseException]] = SimpleQueue()
        self._held: dict[Key, list[Key]] = {}
        self._released: deque[Key] = deque()
        self._slots = concurrency(caller.plan)
        self._token_cap = caller.plan.options.tokens_in_flight or caller.plan.info.shared_tokens

    def run(self) -> None:
        try:
            while True:
                while not self._landed.empty():
                    self._collect()
                if (key := self._next()) is not None:
                    self._launch(self._when_free(partial(self._make, key)))
                elif self._flying:
                    self._collect()
                else:
                    return
        except KeyboardInterrupt:
            self._wind_down(_INTERRUPT_GRACE)
            raise
        except BaseException:
            self._wind_down(_ERROR_GRACE)
            raise

    def _next(self) -> Key | None:
        """A haystack's other questions wait until its first is answered, or they would all miss the cache."""
        if self._released:
            return self._released.popleft()
        while (key := self._schedule.next()) is not None:
            questions = self._caller.plan.maker.questions(key.task, key.length)
            leader = key._replace(number=key.number - key.number % questions)
            if leader not in self._flying:
                return key
            self._held.setdefault(leader, []).append(key)
        return None

    def _launch(self, sample: Sample) -> None:
        most = self._caller.plan.most_tokens(sample.key.task, sample.key.length)
        size = most.prompt + most.reply
        while self._flying and (len(self._flying) >= self._slots or self._over_cap(size)):
            self._collect()
        self._when_free(lambda: self._caller.limits.reserve(most))
        self._flying[sample.key] = size
        work = (sample, most, len(self._flying))
        if self._caller.plan.info.threads:
            # Daemon threads, so that Ctrl-C need not wait for a stalled server.
            threading.Thread(target=self._fly, args=work, daemon=True).start()
        else:
            self._fly(*work)

    def _over_cap(self, size: int) -> bool:
        return self._token_cap is not None and sum(self._flying.values()) + size > self._token_cap

    def _when_free(self, step: Callable[[], T]) -> T:
        """Requests in flight hold more of the limits than they will use, so wait for them before giving up."""
        while True:
            try:
                return step()
            except LimitError:
                if not self._flying:
                    raise
                self._collect()

    def _fly(self, sample: Sample, most: Tokens, in_flight: int) -> None:
        plan = self._caller.plan
        try:
            record = attempt(plan, plan.maker, sample, partial(self._caller.ask, most=most, sample=sample))
            record.in_flight = in_flight
            self._save(record)
            self._landed.put((sample.key, record))
        except BaseException as error:
            self._landed.put((sample.key, error))

    def _collect(self) -> None:
        limits = self._caller.limits
        try:
            key, outcome = self._landed.get(
                timeout=limits.deadline and max(0, limits.deadline - time.monotonic())
            )
        except Empty:
            self._flying.clear()
            raise limits.out_of_time() from None
        del self._flying[key]
        self._released.extend(self._held.pop(key, ()))
        if isinstance(outcome, BaseException):
            raise outcome
        self._schedule.finished(outcome)

    def _wind_down(self, grace: float) -> None:
        self._caller.stopping.set()
        until = min(time.monotonic() + grace, self._caller.limits.deadline or math.inf)
        with suppress(Empty):
            for _ in self._flying:
                self._landed.get(timeout=max(0, until - time.monotonic()))
