"""The one retry policy."""

import random
import threading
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


def wait_after(error: RetryError, tries: int) -> float:
    if (error.wait or 0) > _LONGEST_RETRY_AFTER:
        raise LongruleError(
            f"{error} It asks for a wait of {error.wait:,.0f} s. Repeat the command then."
        ) from None
    # Jitter keeps requests that failed together from coming back together.
    backoff = min(_LONGEST_BACKOFF, FIRST_WAIT * 2.0 ** min(tries - 1, 30)) * random.uniform(0.75, 1.25)
    return max(backoff, error.wait or 0)


def with_retries(call: Callable[[], T], retries: int, stopping: threading.Event | None = None) -> T:
    tries = 0
    while True:
        try:
            return call()
        except RetryError as error:
            tries += 1
            wait = wait_after(error, tries)
            if tries > retries:
                raise SampleError(
                    "transport", f"{error} (Tried {tries} times.)" if retries else str(error)
                ) from None
            pause(wait, stopping or threading.Event())
