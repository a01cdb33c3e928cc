"""The schedule of `find`: the planner's draws as samples, answered from the folder where it has them."""

import time
from collections import Counter, deque
from typing import Any

from longrule import scoring, store
from longrule.analysis.search import Draw, Search
from longrule.analysis.search.words import guessed
from longrule.analysis.tally import prompt_id
from longrule.core.events import Events
from longrule.core.lengths import format_length
from longrule.core.records import Finding, Record
from longrule.core.samples import Key
from longrule.runner.schedule import Schedule
from longrule.runner.session import RunSession

_SAVE_SECONDS = 10

_Outcome = tuple[float | None, int | None, int, int]
"""A sample's score, its prompt's id, its tokens, and how many of those were cached."""


class Settled(Schedule):
    """The folder has the answer. It is not worked out again, as another release's planner draws other samples."""

    def __init__(self, session: RunSession) -> None:
        self._session = session

    def pending(self) -> bool:
        return False

    def next(self) -> None:
        return None

    def finished(self, record: Record) -> None:
        raise AssertionError("nothing was sent")

    def close(self) -> None:
        self._session.save()


class SearchSchedule(Schedule):
    def __init__(self, session: RunSession, search: Search, about: dict[str, Any], events: Events) -> None:
        """`about` has the fields of a `Finding` that do not change."""
        self.drawn: Counter[tuple[str, int]] = Counter()
        """One more than the last sample answered in each cell."""
        self.tokens = self.cached_tokens = 0
        self._session, self._source, self._search, self._about = session, session.source, search, about
        self._events = events
        self._saved = time.monotonic()
        self._stored: dict[Key, _Outcome] = {}
        # A sample that failed in an earlier command is tried again.
        for record in store.read_records(session.plan.folder, session.manifest):
            if record.answered and record.task in self._source.specs:
                self._stored.setdefault(record.key, self._outcome(record))
        self._queue: deque[Key] = deque()
        self._open: dict[Draw, list[tuple[float | None, int | None]]] = {}
        self._draws: dict[Key, tuple[Draw, int]] = {}
        """Of each sample that is on its way, with how many samples the draw has."""

    def pending(self) -> bool:
        """Goes as far as the folder's records reach."""
        if (key := self.next()) is not None:
            self._queue.appendleft(key)
            self._search.set_concurrency(self._session.plan.load.slots)
        self._note()
        return key is not None

    def close(self) -> None:
        self._note()
        self._session.save()
        self._saved = time.monotonic()

    def _note(self) -> None:
        samples: dict[str, dict[int, int]] = {}
        for (task, length), count in sorted(self.drawn.items()):
            samples.setdefault(task, {})[length] = count
        self._session.manifest.finding = Finding(
            **self._search.result().model_dump(),
            **self._about,
            samples=samples,
            tokens=self.tokens,
            cached_tokens=self.cached_tokens,
            concurrency=self._search.changes,
        )

    def next(self) -> Key | None:
        while self._queue or self._draw():
            key = self._queue.popleft()
            if key not in self._stored:
                return key
            self._add(key, *self._stored.pop(key))
        return None

    def finished(self, record: Record) -> None:
        # The prompts that survive a cut are the shorter ones, which are no fair draw.
        if record.problem and record.problem.cause in ("too_long", "cut"):
            self._search.drop(record.length)
        self._add(record.key, *self._outcome(record))
        self._events.status(
            f"{self._so_far()}Testing {format_length(record.length)}; {self._session.caller.limits}"
        )
        if time.monotonic() - self._saved > _SAVE_SECONDS:
            self.close()

    def _so_far(self) -> str:
        """As of the last save."""
        found = self._session.manifest.finding
        if found and found.estimate and not found.up_to:
            return f"So far {guessed(found.estimate, found.candidates)}. "
        return ""

    def _draw(self) -> bool:
        if (draw := self._search.next()) is None:
            return False
        keys = self._source.draw(*draw, self._session.plan.asked_samples)
        self._open[draw] = []
        self._draws |= dict.fromkeys(keys, (draw, len(keys)))
        self._queue.extend(keys)
        return True

    def _outcome(self, record: Record) -> _Outcome:
        metric = self._source.task(record.task).metric
        score = None if record.problem else scoring.of_record(metric, record)
        return (
            score,
            None if record.question else prompt_id(record),  # a question's repeats are one draw already
            record.counted_tokens or record.prompt_tokens,
            record.cached_tokens or 0,
        )

    def _add(self, key: Key, score: float | None, prompt: int | None, tokens: int, cached: int) -> None:
        self.drawn[key.task, key.length] = max(self.drawn[key.task, key.length], key.number + 1)
        self.tokens, self.cached_tokens = self.tokens + tokens, self.cached_tokens + cached
        draw, count = self._draws.pop(key)
        self._open[draw].append((score, prompt))
        if len(self._open[draw]) == count:
            scores, prompts = zip(*self._open.pop(draw), strict=True)
            self._search.add(draw, *scores, prompts=prompts)
