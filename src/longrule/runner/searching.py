"""The schedule of `find`: the planner's draws as samples, answered from the folder where it has them."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable

from longrule import scoring
from longrule.analysis.search import Draw, Search
from longrule.core.events import Events
from longrule.core.lengths import format_length
from longrule.core.records import Record
from longrule.core.samples import Key
from longrule.core.text import format_tokens
from longrule.runner.plan import Plan
from longrule.runner.resume import Done
from longrule.runner.schedule import FailingLengths

_SAVE_SECONDS = 10


class SearchSchedule:
    def __init__(
        self,
        plan: Plan,
        search: Search,
        stored: Iterable[Record],
        done: Done,
        events: Events,
        save: Callable[[], None],
    ) -> None:
        self.drawn: Counter[tuple[str, int]] = Counter()
        """One more than the last sample answered in each cell."""
        self.tokens = self.cached_tokens = 0
        self._plan = plan
        self._search = search
        self._events = events
        self._save, self._saved = save, time.monotonic()
        self._failing = FailingLengths(done, events)
        self._stored: dict[Key, tuple[float | None, int, int]] = {}
        for record in stored:
            if record.problem is None and record.task in plan.maker.specs:
                self._stored.setdefault(record.key, self._outcome(record))
        self._queue: deque[Key] = deque()
        self._open: dict[Draw, list[float | None]] = {}

    def replay(self) -> bool:
        """Go as far as the folder's records reach. True if the search needs more."""
        if (key := self.next()) is not None:
            self._queue.appendleft(key)
        return key is not None

    def next(self) -> Key | None:
        while self._queue or self._draw():
            key = self._queue.popleft()
            if key in self._stored:
                self._add(key, *self._stored.pop(key))
            elif key.length in self._failing:
                self._add(key, None, 0, 0)
            else:
                return key
        return None

    def finished(self, record: Record) -> None:
        already = record.length in self._failing
        self._failing.add(record)
        # The prompts that survive a cut are the shorter ones, which are no fair draw.
        unfair = record.problem is not None and record.problem.cause in ("too_long", "cut")
        if unfair or (record.length in self._failing and not already):
            self._search.drop(record.length)
        self._add(record.key, *self._outcome(record))
        self._events.status(
            f"Testing {format_length(record.length)}; {format_tokens(self.tokens)} tokens so far"
        )
        if time.monotonic() - self._saved > _SAVE_SECONDS:
            self._save()
            self._saved = time.monotonic()

    def _draw(self) -> bool:
        if (draw := self._search.next()) is None:
            return False
        count = self._plan.maker.questions(draw.task, draw.length)
        self._open[draw] = []
        self._queue.extend(Key(draw.task, draw.length, draw.number * count + i) for i in range(count))
        return True

    def _outcome(self, record: Record) -> tuple[float | None, int, int]:
        metric = self._plan.maker.task(record.task).metric
        score = None if record.problem else scoring.score(metric, record.reply, record.answers)
        return score, record.counted_tokens or record.prompt_tokens, record.cached_tokens or 0

    def _add(self, key: Key, score: float | None, tokens: int, cached: int) -> None:
        self.drawn[key.task, key.length] = max(self.drawn[key.task, key.length], key.number + 1)
        self.tokens, self.cached_tokens = self.tokens + tokens, self.cached_tokens + cached
        count = self._plan.maker.questions(key.task, key.length)
        draw = Draw(key.task, key.length, key.number // count)
        self._open[draw].append(score)
        if len(self._open[draw]) == count:
            scores = [each for each in self._open.pop(draw) if each is not None]
            self._search.add(draw, sum(scores) / len(scores) if scores else None)
