"""When the next request may leave: by the user's limits, those that the service tells, and its refusals.

It is told the time, and never waits. `pacer.py` does that.
"""

import math
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from longrule.core.rates import RateLimit

MINUTE = 60
_RESERVE = 0.25
"""Of a told limit. It is waited for once, and then absorbs miscounts and others' use of the key."""
_LONG_PROMPT, _SHORT_WAIT = 32_000, 2
_AFTER_REFUSAL, _AFTER_REPLY, _AFTER_CALM = 0.95, 1.02, 1.05
"""The learnt rate starts below what got through, and creeps up until it is refused again."""
_MEMORY = 4 * MINUTE
"""After so long without a refusal, it climbs fast. Dropping it at once would let out a burst."""


@dataclass(eq=False)
class Sent:
    at: float
    tokens: int
    refused: bool = False


class _Bucket:
    """Our copy of a limit that refills steadily."""

    def __init__(self, limit: RateLimit, told_by: Sent) -> None:
        self.limit, self.told_at = limit, told_by.at
        self._level, self._at = float(limit.left or 0), told_by.at

    def ready(self, tokens: int) -> float:
        full = self.limit.per_minute
        needed = min(full, _cost(self.limit, tokens) + _RESERVE * full)
        return self._at + (needed - self._level) * MINUTE / full

    def take(self, sent: Sent) -> None:
        full = self.limit.per_minute
        self._level = min(full, self._level + (sent.at - self._at) * full / MINUTE) - _cost(
            self.limit, sent.tokens
        )
        self._at = sent.at


def _cost(limit: RateLimit, tokens: int) -> int:
    return tokens if limit.unit == "tokens" else 1


class Pace:
    def __init__(
        self, requests: float | None = None, tokens: int | None = None, *, learns: bool = True
    ) -> None:
        """No 60 seconds will hold more than `requests` and `tokens`. Unless it `learns`, that is all."""
        self._learns = learns
        self._most_requests, self._most_tokens = requests or math.inf, tokens or math.inf
        self.flying: list[Sent] = []
        self._log: deque[Sent] = deque()
        self._buckets: dict[tuple[str, int], _Bucket] = {}
        self._limits: dict[int, list[tuple[str, int]]] = {}
        """By the size of request, as long prompts may have a limit of their own."""
        self._replies: Counter[int] = Counter()
        self._slots = self._rate = math.inf
        self._resume = -math.inf
        self._longest_wait = 0.0
        self._last_was_refused = False

    def ready(self, tokens: int) -> float:
        """The earliest time. Infinity means that a reply must come first."""
        if len(self.flying) + 1 > self._slots or self._starts_slowly(tokens):
            return math.inf
        told = (bucket.ready(tokens) for bucket in self._buckets_for(tokens))
        return max(self._resume, self._spaced(), self._minute_has_room(tokens), *told)

    def send(self, tokens: int, now: float) -> Sent:
        sent = Sent(now, tokens)
        self.flying.append(sent)
        self._log.append(sent)
        while self._log[0].at < min(self.flying[0].at, now - 2 * MINUTE):
            self._log.popleft()
        for bucket in self._buckets_for(tokens):
            bucket.take(sent)
        return sent

    def failed(self, sent: Sent) -> None:
        self.flying.remove(sent)

    def answered(self, sent: Sent, limits: Sequence[RateLimit]) -> None:
        self.flying.remove(sent)
        self._learn(sent, limits if self._learns else ())
        self._slots += 1 / self._slots
        self._replies[sent.tokens.bit_length()] += 1
        self._rate *= _AFTER_REPLY if sent.at < self._resume + _MEMORY else _AFTER_CALM
        self._last_was_refused = False

    def refused(self, sent: Sent, limits: Sequence[RateLimit], wait: float, now: float) -> bool:
        """Whether every request now waits. Otherwise this one must, alone."""
        self.flying.remove(sent)
        sent.refused = True
        if not self._learns:
            return False
        self._learn(sent, limits)
        foreseeable = any(each.left is not None and each.left < _cost(each, sent.tokens) for each in limits)
        in_a_row, self._last_was_refused = self._last_was_refused, True
        if not (foreseeable or in_a_row or sent.tokens >= _LONG_PROMPT or wait > _SHORT_WAIT):
            return False  # a busy service refuses a few by chance
        earlier, self._resume = self._resume, max(self._resume, now + wait)
        if foreseeable:
            return True  # the bucket now knows better
        self._slots = max(1, min(self._slots, len(self.flying)))
        self._longest_wait = max(self._longest_wait, wait)
        # One refusal says nothing of the rate, as another program may have used up the minute.
        repeated = now - earlier < _MEMORY or self._rate < math.inf
        if repeated and any(each.at >= earlier and not each.refused for each in self._log):
            passed = sum(each.tokens for each in self._log if not each.refused)
            self._rate = _AFTER_REFUSAL * passed / (self._resume - self._log[0].at)
        return True

    def _learn(self, sent: Sent, limits: Sequence[RateLimit]) -> None:
        counted = {(each.unit, each.per_minute): each for each in limits if each.left is not None}
        self._limits[sent.tokens.bit_length()] = list(counted)
        for name, limit in counted.items():
            if name not in self._buckets or self._buckets[name].told_at <= sent.at:
                # The service's count replaces ours: it knows what it leaves out, such as cache reads.
                self._buckets[name] = bucket = _Bucket(limit, sent)
                for later in self._since(sent):
                    if name in self._limits.get(later.tokens.bit_length(), counted):
                        bucket.take(later)

    def _since(self, sent: Sent) -> list[Sent]:
        return list(takewhile(lambda each: each is not sent, reversed(self._log)))[::-1]

    def _buckets_for(self, tokens: int) -> list[_Bucket]:
        size = tokens.bit_length()
        near = min(self._limits, key=lambda known: abs(known - size), default=size)
        return [self._buckets[name] for name in self._limits.get(near, ())]

    def _starts_slowly(self, tokens: int) -> bool:
        """Until a limit is told, each reply lets one more long prompt out. A refused burst can use up minutes."""
        size = tokens.bit_length()
        if not self._learns or tokens < _LONG_PROMPT or self._limits.get(size):
            return False
        return sum(each.tokens.bit_length() == size for each in self.flying) > self._replies[size]

    def _spaced(self) -> float:
        """Requests are spread evenly, as services judge short bursts too."""
        if not self._log:
            return -math.inf
        last = self._log[-1]
        # Refusals that come by chance must not slow the run further and further.
        learnt = 0 if last.refused else min(last.tokens / self._rate, 2 * self._longest_wait, MINUTE)
        return last.at + max(learnt, MINUTE / self._most_requests, MINUTE * last.tokens / self._most_tokens)

    def _minute_has_room(self, tokens: int) -> float:
        if self._most_tokens < math.inf:
            for earlier in reversed(self._log):
                tokens += earlier.tokens
                if tokens > self._most_tokens:
                    return earlier.at + MINUTE
        return -math.inf
