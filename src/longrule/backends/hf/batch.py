"""Which prompt is read next, which are decoded together, and what happens when that fails."""

import math
import time
import traceback
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from longrule.backends.hf import device, phases
from longrule.backends.hf.failures import is_out_of_memory
from longrule.backends.hf.generate import Written, not_numbers
from longrule.core.errors import LongruleError


@dataclass(eq=False)
class Job:
    ids: list[int]
    budget: int
    plain: Callable[[], Written]
    """Answers it on the plain path."""
    alone: bool = False
    """It must take the plain path."""
    outcome: Future[Written] = field(default_factory=Future)
    new: list[int] = field(default_factory=list)
    first_token_seconds: float = 0
    cache: Any = None

    def fail(self, error: BaseException) -> None:
        """Tensors stay behind: a daemon thread that frees one while Python exits aborts the process."""
        self.cache = None
        if isinstance(error, LongruleError):
            error.__traceback__ = None  # Even a cleared frame keeps its function's closure.
        cause: BaseException | None = error
        while cause is not None:
            traceback.clear_frames(cause.__traceback__)
            cause = cause.__context__
        self.outcome.set_exception(error)


class Batch:
    """Any thread may append to `waiting`. All else is for the one thread that runs the model."""

    def __init__(self, model: Any, end_ids: list[int], forget: Callable[[], None]) -> None:
        """`forget` frees what the plain path keeps between prompts."""
        self.waiting: deque[Job] = deque()
        self.fast = phases.matches_plain_path(model)
        self._model, self._end_ids, self._forget = model, end_ids, forget
        self._running: list[Job] = []
        self._most_tokens = math.inf
        """Until memory runs out, the runner's cap on tokens in flight is the only one."""

    def drain(self) -> None:
        try:
            while self.waiting or self._running:
                self._advance()
        except BaseException as error:
            self._put_back(self._running)
            while self.waiting:
                self.waiting.popleft().fail(error)

    def release(self) -> None:
        """The errors of unfinished jobs lead here, and must not keep the weights in memory."""
        del self._model, self._forget

    def _advance(self) -> None:
        """Reading goes first, so that the steps which follow serve as many prompts as they can."""
        job = self.waiting[0] if self.waiting else None
        plain = job is not None and (job.alone or not self.fast)
        if job and plain and not self._running:
            self._answer_plainly(self.waiting.popleft())
        elif job and not plain and (not self._running or _tokens([*self._running, job]) <= self._most_tokens):
            self._running.append(self.waiting.popleft())
            self._attempt(self._read, [job])
        else:
            self._attempt(self._step, list(self._running))

    def _answer_plainly(self, job: Job) -> None:
        try:
            job.outcome.set_result(job.plain())
        except BaseException as error:
            job.fail(error)

    def _attempt(self, phase: Callable[[list[Job]], None], jobs: list[Job]) -> None:
        """No prompt is blamed here. One that fails by itself goes to the plain path, which decides."""
        try:
            phase(jobs)
            return
        except LongruleError:
            raise
        except Exception as error:
            if not is_out_of_memory(error):
                self.fast, jobs = False, self._running
            elif len(self._running) > 1:
                self._most_tokens = _tokens(self._running) // 2
            else:
                jobs[0].alone = True
        self._put_back(jobs)
        device.free_memory()

    def _put_back(self, jobs: list[Job]) -> None:
        """They start again, as their caches may be half written."""
        for job in [each for each in reversed(self._running) if each in jobs]:
            job.cache, job.new = None, []
            self._running.remove(job)
            self.waiting.appendleft(job)

    def _read(self, jobs: list[Job]) -> None:
        (job,) = jobs
        self._forget()
        started = time.perf_counter()
        job.cache, logits = phases.prefill(self._model, job.ids)
        (token,) = _greedy(logits)  # also waits for the device
        job.first_token_seconds = time.perf_counter() - started
        self._append(job, token)

    def _step(self, jobs: list[Job]) -> None:
        logits = phases.decode(self._model, [job.cache for job in jobs], [job.new[-1] for job in jobs])
        for job, token in zip(jobs, _greedy(logits), strict=True):
            self._append(job, token)

    def _append(self, job: Job, token: int | None) -> None:
        if token is None:
            self._running.remove(job)
            job.fail(not_numbers(len(job.ids) + len(job.new)))
            return
        job.new.append(token)
        if token in self._end_ids or len(job.new) >= job.budget:
            self._running.remove(job)
            job.cache = None
            job.outcome.set_result((job.new, job.first_token_seconds, None))


def _tokens(jobs: list[Job]) -> int:
    return sum(len(job.ids) + job.budget for job in jobs)


def _greedy(logits: Any) -> list[int | None]:
    """None for a row whose logits are no numbers."""
    tokens = logits.argmax(-1).where(logits.amax(-1).isfinite(), -1).tolist()
    return [None if token < 0 else token for token in tokens]
