"""Stopping before a limit. A request holds its greatest possible use until its real use is known."""

import math
import threading
import time
from collections.abc import Callable

from longrule.core.errors import LongruleError, UsageError
from longrule.core.options import LoadOptions
from longrule.core.text import format_dollars, format_tokens
from longrule.runner.prices import Pricer, Tokens

_TIME_MARGIN = 1.25


class LimitError(LongruleError):
    def __init__(self, limit: str) -> None:
        super().__init__(f"Stopped before {limit}. Repeat the command to go on.")


class Limits:
    """The spending of one command."""

    def __init__(self, options: LoadOptions, pricer: Pricer | None, started: float) -> None:
        if options.max_cost and pricer is None:
            raise UsageError(
                "--max-cost needs a price, and none is known for this model. Give one with --price."
            )
        self._options = options
        self._price: Callable[[Tokens], float] = pricer or (lambda _: 0.0)
        self.deadline = started + options.max_time if options.max_time else None
        self.tokens, self.cost = 0, 0.0
        self._held: list[Tokens] = []
        self._held_cost = 0.0
        self._seconds: dict[int, float] = {}
        self._lock = threading.Lock()

    def reserve(self, most: Tokens) -> None:
        cost = self._price(most)
        with self._lock:
            self._require_room(most.prompt + most.reply, cost)
            if self.deadline and time.monotonic() + self._likely_seconds(most.prompt) > self.deadline:
                raise self.out_of_time()
            self._held.append(most)
            self._held_cost += cost

    def before_a_try(self) -> float:
        """The seconds left. Failed tries may have used up the room that a request reserved."""
        with self._lock:
            self._require_room(0, 0)
        if (left := (self.deadline or math.inf) - time.monotonic()) <= 0:
            raise self.out_of_time()
        return left

    def _require_room(self, tokens: int, cost: float) -> None:
        most_tokens, most_cost = self._options.max_tokens, self._options.max_cost
        if (
            most_tokens
            and self.tokens + sum(each.prompt + each.reply for each in self._held) + tokens > most_tokens
        ):
            raise LimitError(f"--max-tokens {format_tokens(most_tokens)}")
        if most_cost and self.cost + self._held_cost + cost > most_cost + 1e-9:
            raise LimitError(f"--max-cost {format_dollars(most_cost)}")

    def charge(self, tokens: int, cost: float) -> None:
        with self._lock:
            self.tokens, self.cost = self.tokens + tokens, self.cost + cost

    def settle(self, most: Tokens, tokens: int = 0, cost: float = 0, seconds: float | None = None) -> None:
        held_cost = self._price(most)
        with self._lock:
            self._held.remove(most)
            self._held_cost -= held_cost
            self.tokens, self.cost = self.tokens + tokens, self.cost + cost
            if seconds is not None:
                size = most.prompt.bit_length()
                self._seconds[size] = max(seconds, 0.9 * self._seconds.get(size, 0))

    def out_of_time(self) -> LimitError:
        return LimitError(f"--max-time {self._options.max_time:g}s")

    def _likely_seconds(self, prompt: int) -> float:
        """From recent requests of the nearest size, in proportion."""
        size = prompt.bit_length()
        near = min(self._seconds, key=lambda known: abs(known - size), default=None)
        return 0 if near is None else _TIME_MARGIN * self._seconds[near] * 2.0 ** (size - near)
