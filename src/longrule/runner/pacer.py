"""The queue in which requests wait for the pace. A refused one keeps its place, and is never given up."""

import itertools
import math
import threading
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from longrule.core.errors import LongruleError, SampleError, ThrottledError
from longrule.core.rates import RateLimit
from longrule.runner.pace import MINUTE, Pace, Sent
from longrule.runner.prices import Tokens
from longrule.runner.retries import StoppedError, pause, wait_after

T = TypeVar("T")
_PATIENCE = 3 * MINUTE
"""A limit for a minute has let a request through by then, if it ever will."""
_WORTH_TELLING = 5
_LOOK_UP = 0.2
"""Seconds between looks at whether the run is stopping."""


class Pacer:
    def __init__(
        self, pace: Pace, retries: int, stopping: threading.Event, tell: Callable[[str], None]
    ) -> None:
        self._pace, self._retries, self._stopping, self._tell = pace, retries, stopping, tell
        self._places = itertools.count()
        self._waiting: set[int] = set()
        self._changed = threading.Condition()
        self._passed: dict[int, float] = {}
        """When a request of each size was last answered."""
        self._limit: int | None = None
        self._told = False
        self.in_flight: int | None = None
        """How many requests were out with the latest, once any has had to wait."""

    def call(
        self, send: Callable[[], T], most: Tokens, limits: Callable[[T], Sequence[RateLimit]] = lambda _: ()
    ) -> T:
        """`send`, at its turn, and again for as long as it is throttled."""
        place, size = next(self._places), most.prompt + most.reply
        refusals: list[float] = []
        while True:
            sent = self._leave(place, size)
            try:
                answer = send()
            except ThrottledError as error:
                with self._changed:
                    self._changed.notify_all()
                    refusals.append(time.monotonic())
                    wait = self._wait_after(sent, error, most, refusals)
                    if self._pace.refused(sent, error.rate_limits, wait, refusals[-1]):
                        self._waiting.add(place)
                        continue
                pause(wait, self._stopping)
                continue
            except BaseException:
                with self._changed:
                    self._pace.failed(sent)
                    self._changed.notify_all()
                raise
            with self._changed:
                self._pace.answered(sent, limits(answer))
                self._limit = _token_limit(limits(answer)) or self._limit
                self._passed[size.bit_length()] = time.monotonic()
                self._changed.notify_all()
            return answer

    def _leave(self, place: int, size: int) -> Sent:
        with self._changed:
            self._waiting.add(place)
            try:
                while not self._stopping.is_set():
                    now = time.monotonic()
                    delay = self._pace.ready(size) - now if place == min(self._waiting) else math.inf
                    if delay <= 0:
                        sent = self._pace.send(size, now)
                        self.in_flight = self.in_flight and len(self._pace.flying)
                        return sent
                    if _WORTH_TELLING < delay < math.inf:
                        self._tell_once()
                    if place == min(self._waiting):
                        self.in_flight = self.in_flight or 1
                    self._rest(delay)
                raise StoppedError
            finally:
                self._waiting.remove(place)
                self._changed.notify_all()

    def _rest(self, seconds: float) -> None:
        self._changed.wait(min(seconds, _LOOK_UP))

    def _wait_after(self, sent: Sent, error: ThrottledError, most: Tokens, refusals: list[float]) -> float:
        limit, now = _token_limit(error.rate_limits), refusals[-1]
        self._limit = limit or self._limit
        try:
            if limit and most.prompt > limit:
                raise SampleError(
                    "rejected",
                    f"A prompt of {most.prompt:,} tokens is above your whole limit of {limit:,} tokens a minute, "
                    f"so waiting cannot help. Use shorter lengths, or have the limit raised. {error}",
                )
            as_large = (at for size, at in self._passed.items() if size >= sent.tokens.bit_length())
            passed = max(as_large, default=-math.inf)
            in_vain = [at for at in refusals if at > passed]
            if len(in_vain) > max(1, self._retries) and now - in_vain[0] > _PATIENCE:
                raise LongruleError(
                    f"{error} No request of this size has got through in {(now - in_vain[0]) / MINUTE:.0f} minutes. "
                    "If one prompt is above your limit for a minute, use shorter lengths or have the limit raised. "
                    "Otherwise repeat the command later."
                )
            return wait_after(error, max(1, len(in_vain)))
        except LongruleError:
            self._pace.failed(sent)
            raise

    def _tell_once(self) -> None:
        if not self._told:
            self._told = True
            limit = f" The service allows {self._limit:,} tokens a minute." if self._limit else ""
            self._tell(f"Slowing down to keep within the rate limit.{limit}")


def _token_limit(limits: Sequence[RateLimit]) -> int | None:
    return min((each.per_minute for each in limits if each.unit == "tokens"), default=None)
