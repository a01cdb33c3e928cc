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
class Generation:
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


class Batcher:
    """Any thread may append to `waiting`. All else is for the one thread that runs the model."""

    def __init__(self, model: Any, end_ids: list[int], forget: Callable[[], None]) -> None:
        """`forget` frees what the plain path keeps between prompts."""
        self.waiting: deque[Generation] = deque()
        self.fast = phases.matches_plain_path(model)
        self._model, self._end_ids, self._forget = model, end_ids, forget
        self._running: list[Generation] = []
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
        """The errors of unfinished generations lead here, and must not keep the weights in memory."""
        del self._model, self._forget

    def _advance(self) -> None:
        """Reading goes first, so that the steps which follow serve as many prompts as they can."""
        generation = self.waiting[0] if self.waiting else None
        plain = generation is not None and (generation.alone or not self.fast)
        if generation and plain and not self._running:
            self._answer_plainly(self.waiting.popleft())
        elif (
            generation
            and not plain
            and (not self._running or _tokens([*self._running, generation]) <= self._most_tokens)
        ):
            self._running.append(self.waiting.popleft())
            self._attempt(self._read, [generation])
        else:
            self._attempt(self._step, list(self._running))

    def _answer_plainly(self, generation: Generation) -> None:
        try:
            generation.outcome.set_result(generation.plain())
        except BaseException as error:
            generation.fail(error)

    def _attempt(self, phase: Callable[[list[Generation]], None], generations: list[Generation]) -> None:
        """No prompt is blamed here. One that fails by itself goes to the plain path, which decides."""
        try:
            phase(generations)
            return
        except LongruleError:
            raise
        except Exception as error:
            if not is_out_of_memory(error):
                self.fast, generations = False, self._running
            elif len(self._running) > 1:
                self._most_tokens = _tokens(self._running) // 2
            else:
                generations[0].alone = True
        self._put_back(generations)
        device.free_memory()

    def _put_back(self, generations: list[Generation]) -> None:
        """They start again, as their caches may be half written."""
        for generation in [each for each in reversed(self._running) if each in generations]:
            generation.cache, generation.new = None, []
            self._running.remove(generation)
            self.waiting.appendleft(generation)

    def _read(self, generations: list[Generation]) -> None:
        (generation,) = generations
        self._forget()
        started = time.perf_counter()
        generation.cache, logits = phases.prefill(self._model, generation.ids)
        (token,) = _greedy(logits)  # also waits for the device
        generation.first_token_seconds = time.perf_counter() - started
        self._append(generation, token)

    def _step(self, generations: list[Generation]) -> None:
        logits = phases.decode(
            self._model,
            [each.cache for each in generations],
            [each.new[-1] for each in generations],
        )
        for generation, token in zip(generations, _greedy(logits), strict=True):
            self._append(generation, token)

    def _append(self, generation: Generation, token: int | None) -> None:
        if token is None:
            self._running.remove(generation)
            generation.fail(not_numbers(len(generation.ids) + len(generation.new)))
            return
        generation.new.append(token)
        if token in self._end_ids or len(generation.new) >= generation.budget:
            self._running.remove(generation)
            generation.cache = None
            generation.outcome.set_result((generation.new, generation.first_token_seconds, None))


def _tokens(generations: list[Generation]) -> int:
    return sum(len(each.ids) + each.budget for each in generations)


def _greedy(logits: Any) -> list[int | None]:
    """None for a row whose logits are no numbers."""
    tokens = logits.argmax(-1).where(logits.amax(-1).isfinite(), -1).tolist()
    return [None if token < 0 else token for token in tokens]
