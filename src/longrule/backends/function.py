"""Any function from prompt to reply, as a model."""

import asyncio
import inspect
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from longrule.core.backend import Backend, ModelInfo, Reply, Request
from longrule.core.errors import UsageError
from longrule.core.options import RunOptions
from longrule.core.tokenizer import Tokenizer

_BUDGET_NAMES = ("max_tokens", "max_new_tokens")
_loops: dict[int, asyncio.AbstractEventLoop] = {}
"""By process, as a fork does not keep the loop's thread."""
_loops_lock = threading.Lock()


def _loop() -> asyncio.AbstractEventLoop:
    """One for all runs, because clients and locks stay bound to the loop that first used them."""
    with _loops_lock:
        if os.getpid() not in _loops:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            # In a thread of its own, because a notebook's thread already runs a loop.
            threading.Thread(target=loop.run_forever, name="longrule-async", daemon=True).start()
        return _loops[os.getpid()]


async def _outcome(pending: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    try:
        return await pending, None
    except (KeyboardInterrupt, SystemExit) as error:  # these would end the loop
        return None, error


class FunctionBackend(Backend):
    accepts = ()
    elsewhere = "Set it inside your function"

    def __init__(self, function: Callable[..., Any], tokenizer: Tokenizer, options: RunOptions) -> None:
        super().__init__(getattr(function, "__name__", type(function).__name__), options)
        self._function = function
        self._tokenizer = tokenizer
        self._waiting: set[Future[Any]] = set()
        self._budget_name: str | None = None
        with suppress(ValueError, TypeError):
            parameters = inspect.signature(function).parameters
            self._budget_name = next((name for name in _BUDGET_NAMES if name in parameters), None)

    def describe(self) -> ModelInfo:
        unbounded = (
            "The function takes no max_tokens. Replies a little over RULER's budget may score higher, "
            "and those far over it are not scored."
        )
        return ModelInfo(
            window=None,
            takes="text",
            continues=not self._tokenizer.server_side_template or self.options.prompt == "base",
            remote=(self.options.concurrency or 1) > 1,
            warnings=() if self._budget_name else (unbounded,),
        )

    def complete(self, request: Request) -> Reply:
        budget = {self._budget_name: request.max_tokens} if self._budget_name else {}
        reply = self._function(request.text, **budget)
        if inspect.isawaitable(reply):
            reply = self._wait(reply)
        if not isinstance(reply, str):
            raise UsageError(
                f"{self.name} returned {type(reply).__name__}. It must return the reply as a string."
            )
        return Reply(reply)

    def close(self) -> None:
        for future in self._waiting.copy():
            future.cancel()

    def _wait(self, pending: Awaitable[Any]) -> Any:
        future = asyncio.run_coroutine_threadsafe(_outcome(pending), _loop())
        self._waiting.add(future)
        try:
            reply, error = future.result()
        finally:
            future.cancel()
            self._waiting.discard(future)
        if error:
            raise error
        return reply
