"""Keeping requests in flight. This thread makes the next prompt while the others wait for replies."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from queue import Empty, SimpleQueue
from typing import TypeVar

from longrule.core.errors import RefusedError
from longrule.core.records import Record
from longrule.core.samples import Key
from longrule.prompts.source import SampleSource
from longrule.runner.attempt import Try
from longrule.runner.caller import Caller
from longrule.runner.limits import LimitError
from longrule.runner.plan import most_tokens
from longrule.runner.prices import Tokens
from longrule.runner.schedule import Schedule
from longrule.runner.thinking_room import STARVED, ThinkingRoom

T = TypeVar("T")
_INTERRUPT_GRACE, _ERROR_GRACE = 2, 30
"""Seconds to wait for replies that are on their way when the run stops, and are already paid for."""


class Dispatcher:
    def __init__(
        self,
        caller: Caller,
        source: SampleSource,
        schedule: Schedule,
        make: Callable[[Key], Try],
        save: Callable[[Record], Record | None],
        room: ThinkingRoom | None = None,
    ) -> None:
        """`save` may return the record as the schedule should see it."""
        self._room = room or ThinkingRoom(caller.model, source)
        self._rooms: dict[Key, int] = {}
        self._caller = caller
        self._source = source
        self._schedule = schedule
        self._make = make
        self._save = save
        self._flying: dict[Key, int] = {}
        self._landed: SimpleQueue[tuple[Key, Record | BaseException]] = SimpleQueue()
        self._held: dict[Key, list[Key]] = {}
        self._released: deque[Key] = deque()
        info, load = caller.model.info, caller.load
        # Workers with a model of their own queue a haystack's questions behind its first, so none need wait here.
        self._holds = info.remote or info.replicas == 1
        depth = 1 if self._holds else source.share
        self._slots = load.slots * depth
        self._token_cap = load.tokens and load.tokens * depth

    def run(self) -> None:
        try:
            while True:
                while not self._landed.empty():
                    self._collect()
                if (key := self._next()) is not None:
                    self._launch(key, self._when_free(partial(self._make, key)))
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
            questions = self._source.questions(key.task, key.length)
            leader = key._replace(number=key.number - key.number % questions)
            if leader not in self._flying or not self._holds:
                return key
            self._held.setdefault(leader, []).append(key)
        return None

    def _launch(self, key: Key, one_try: Try) -> None:
        self._rooms[key] = self._room.at(key.length)
        model = replace(self._caller.model, reply_room=self._rooms[key])
        most = most_tokens(model, self._source, key.task, key.length)
        size = most.prompt + most.reply
        while self._flying and (len(self._flying) >= self._slots or self._over_cap(size)):
            self._collect()
        self._when_free(lambda: self._caller.reserve(most))
        self._flying[key] = size
        work = (key, one_try, most, len(self._flying))
        if self._caller.model.info.threads:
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

    def _fly(self, key: Key, one_try: Try, most: Tokens, in_flight: int) -> None:
        try:
            record = self._caller.answer(key, one_try, most)
            record.in_flight = min(in_flight, self._caller.pacer.in_flight or in_flight)
            if self._room.is_outgrown(record):
                record.problem = STARVED
            self._landed.put((key, self._save(record) or record))
        except BaseException as error:
            self._landed.put((key, error))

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
        room = self._rooms.pop(key)
        if isinstance(outcome, RefusedError) and outcome.setting == "room" and self._room.shrink(room):
            self._released.append(key)
        elif isinstance(outcome, BaseException):
            raise outcome
        elif outcome.problem is STARVED:
            self._room.grow(outcome)
            self._released.append(key)
        else:
            self._schedule.finished(outcome)

    def _wind_down(self, grace: float) -> None:
        self._caller.stopping.set()
        until = min(time.monotonic() + grace, self._caller.limits.deadline or math.inf)
        with suppress(Empty):
            for _ in self._flying:
                self._landed.get(timeout=max(0, until - time.monotonic()))
