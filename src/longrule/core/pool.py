"""Sharing requests among replicas of one model: servers, or Ray workers."""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from longrule.core.errors import LongruleError

_REMEMBERED_GROUPS = 4096
_POLL_SECONDS = 0.25


@dataclass(eq=False)
class _Ticket:
    group: Hashable | None
    tokens: int
    replica: int | None = None
    served: threading.Event = field(default_factory=threading.Event)


class Pool:
    """Replicas are known by their numbers. Each takes `slots` requests at once, of `tokens` in all."""

    def __init__(self, replicas: int, slots: int, tokens: int | None) -> None:
        self._slots, self._tokens = slots, tokens or math.inf
        self._held: list[list[_Ticket]] = [[] for _ in range(replicas)]
        self._back_at = [0.0] * replicas
        self._waiting: list[_Ticket] = []
        self._homes: OrderedDict[Hashable, int] = OrderedDict()
        self._turn = 0
        self._failure: LongruleError | None = None
        self._lock = threading.Lock()

    @contextmanager
    def lease(self, tokens: int = 0, group: Hashable | None = None) -> Iterator[int]:
        """Wait for the least busy replica. A group stays with one, whose cache holds its haystack."""
        ticket = _Ticket(group, tokens)
        try:
            with self._lock:
                self._waiting.append(ticket)
                self._assign()
            while ticket.replica is None:
                if self._failure:
                    raise self._failure
                # A rest ends without a signal.
                if not ticket.served.wait(_POLL_SECONDS) and self._waiting[:1] == [ticket]:
                    with self._lock:
                        self._assign()
            yield ticket.replica
        finally:
            with self._lock:
                (self._waiting if ticket.replica is None else self._held[ticket.replica]).remove(ticket)
                self._assign()

    def awake(self) -> list[int]:
        return [replica for replica, at in enumerate(self._back_at) if at <= time.monotonic()]

    def rest(self, replica: int, seconds: float) -> None:
        """Give it no new request for so long; 0 wakes it."""
        with self._lock:
            self._back_at[replica] = time.monotonic() + seconds
            self._assign()

    def fail(self, error: LongruleError) -> None:
        """End every wait, now and later."""
        self._failure = error

    def _assign(self) -> None:
        awake = self.awake()
        for ticket in sorted(self._waiting, key=lambda each: self._homes.get(each.group) not in awake):
            home = self._homes.get(ticket.group)
            if home is not None and home in awake:
                self._give(ticket, [home])
            elif not self._give(ticket, awake):
                return  # short requests must not keep a long one waiting

    def _give(self, ticket: _Ticket, candidates: Sequence[int]) -> bool:
        if not (free := [replica for replica in candidates if self._has_room(self._held[replica], ticket)]):
            return False
        # Equally busy replicas take turns.
        replica = min(free, key=lambda each: (len(self._held[each]), (each - self._turn) % len(self._held)))
        self._turn = replica + 1
        self._waiting.remove(ticket)
        self._held[replica].append(ticket)
        if ticket.group is not None:
            self._homes[ticket.group] = replica
            if len(self._homes) > _REMEMBERED_GROUPS:
                self._homes.popitem(last=False)
        ticket.replica = replica
        ticket.served.set()
        return True

    def _has_room(self, held: Sequence[_Ticket], ticket: _Ticket) -> bool:
        tokens = sum(each.tokens for each in held) + ticket.tokens
        return not held or (len(held) < self._slots and tokens <= self._tokens)
