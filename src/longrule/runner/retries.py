"""The one retry policy, and the pace at which requests leave."""

import random
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import TypeVar

from longrule.core.errors import LongruleError, RetryError, SampleError

T = TypeVar("T")
FIRST_WAIT = 0.5
_LONGEST_BACKOFF = 60
_LONGEST_RETRY_AFTER = 600


class StoppedError(Exception):
    """The run ended while this request was waiting to be sent."""


def pause(seconds: float, stopping: threading.Event) -> None:
    if stopping.wait(max(0, seconds)):
        raise StoppedError


def with_retries(call: Callable[[], T], retries: int, stopping: threading.Event | None = None) -> T:
    tries = 0
    while True:
        try:
            return call()
        except RetryError as error:
            tries += 1
            if (error.wait or 0) > _LONGEST_RETRY_AFTER:
                raise LongruleError(
                    f"{error} It asks for a wait of {error.wait:,.0f} s. Repeat the command then."
                ) from None
            if tries > retries:
                raise SampleError(
                    "transport", f"{error} (Tried {tries} times.)" if retries else str(error)
                ) from None
            # Jitter keeps requests that failed together from coming back together.
            backoff = min(_LONGEST_BACKOFF, FIRST_WAIT * 2 ** (tries - 1)) * random.uniform(0.75, 1.25)
            pause(max(backoff, error.wait or 0), stopping or threading.Event())


class Pacer:
    """No 60 seconds hold more than the limits. Requests are also spread evenly, as services judge short bursts."""

    def __init__(self, requests: float | None, tokens: int | None) -> None:
        self._gap = 60 / requests if requests else 0.0
        self._tokens = tokens
        self._sent: deque[tuple[float, int]] = deque()
        self._held = 0
        self._next = 0.0
        self._lock = threading.Lock()

    def book(self, tokens: int, now: float) -> float:
        """The time at which a request of this size may leave."""
        with self._lock:
            at = max(now, self._next)
            if self._tokens:
                while self._sent and (self._sent[0][0] + 60 <= at or self._held + tokens > self._tokens):
                    sent, size = self._sent.popleft()
                    at, self._held = max(at, sent + 60), self._held - size
                self._sent.append((at, tokens))
                self._held += tokens
            self._next = at + max(self._gap, 60 * tokens / self._tokens if self._tokens else 0)
            return at

    def wait(self, tokens: int, stopping: threading.Event) -> None:
        now = time.monotonic()
        pause(self.book(tokens, now) - now, stopping)
