"""Stopping before a limit. A request holds its greatest possible use until its real use is known."""

import math
import threading
import time
from typing import NamedTuple

from longrule.core.errors import LongruleError
from longrule.core.text import format_dollars, format_tokens
from longrule.runner.prices import Tokens

_TIME_MARGIN = 1.25


class LimitError(LongruleError):
    def __init__(self, limit: str) -> None:
        super().__init__(f"Stopped before {limit}. Repeat the command to go on.")
        self.limit = limit


class Budget(NamedTuple):
    """What one command may spend."""

    dollars: float | None = None
    tokens: int | None = None
    seconds: float | None = None
    agreed: bool = False
    """The user need not be asked before a dear run."""


class Limits:
    """The spending of one command."""

    def __init__(self, budget: Budget, started: float) -> None:
        self.budget = budget
        self.deadline = started + budget.seconds if budget.seconds else None
        self.tokens, self.cost = 0, 0.0
        self._held: list[Tokens] = []
        self._held_cost = 0.0
        self._seconds: dict[int, float] = {}
        self._lock = threading.Lock()

    def __str__(self) -> str:
        price = f" ({format_dollars(self.cost)})" if self.cost else ""
        return f"{format_tokens(self.tokens)} tokens{price} spent"

    def reserve(self, most: Tokens, cost: float) -> None:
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
        most_tokens, most_cost = self.budget.tokens, self.budget.dollars
        if (
            most_tokens
            and self.tokens + sum(each.prompt + each.reply for each in self._held) + tokens > most_tokens
        ):
            raise LimitError(f"--max-tokens {format_tokens(most_tokens)}")
        if most_cost and self.cost + self._held_cost + cost > most_cost + 1e-9:
            raise LimitError(f"--max-cost {format_dollars(most_cost)}")

    def left(self) -> Budget:
        """A limit of 0 would be none."""
        dollars, tokens = self.budget.dollars, self.budget.tokens
        return self.budget._replace(
            dollars=dollars and max(1e-9, dollars - self.cost), tokens=tokens and max(1, tokens - self.tokens)
        )

    def charge(self, tokens: int, cost: float) -> None:
        with self._lock:
            self.tokens, self.cost = self.tokens + tokens, self.cost + cost

    def settle(
        self, most: Tokens, held_cost: float, tokens: int = 0, cost: float = 0, seconds: float | None = None
    ) -> None:
        with self._lock:
            self._held.remove(most)
            self._held_cost -= held_cost
            self.tokens, self.cost = self.tokens + tokens, self.cost + cost
            if seconds is not None:
                size = most.prompt.bit_length()
                self._seconds[size] = max(seconds, 0.9 * self._seconds.get(size, 0))

    def out_of_time(self) -> LimitError:
        return LimitError(f"--max-time {self.budget.seconds:g}s")

    def _likely_seconds(self, prompt: int) -> float:
        """From recent requests of the nearest size, in proportion."""
        size = prompt.bit_length()
        near = min(self._seconds, key=lambda known: abs(known - size), default=None)
        return 0 if near is None else _TIME_MARGIN * self._seconds[near] * 2.0 ** (size - near)
