"""Any function from prompt to reply, as a model."""

import asyncio
import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from longrule.core.backend import Backend, ModelInfo, Reply, Request
from longrule.core.errors import UsageError
from longrule.core.options import RunOptions
from longrule.core.tokenizer import Tokenizer

_BUDGET_NAMES = ("max_tokens", "max_new_tokens")


async def _awaited(pending: Any) -> Any:
    return await pending


class FunctionBackend(Backend):
    def __init__(self, function: Callable[..., Any], tokenizer: Tokenizer, options: RunOptions) -> None:
        super().__init__(getattr(function, "__name__", type(function).__name__), options)
        self._function = function
        self._tokenizer = tokenizer
        self._budget_name: str | None = None
        with suppress(ValueError, TypeError):
            parameters = inspect.signature(function).parameters
            self._budget_name = next((name for name in _BUDGET_NAMES if name in parameters), None)

    def describe(self) -> ModelInfo:
        unbounded = (
            "The function takes no max_tokens, so replies may be longer than RULER allows, and score higher."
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
            # In a thread of its own, because a notebook's thread already runs a loop.
            with ThreadPoolExecutor(1) as thread:
                reply = thread.submit(asyncio.run, _awaited(reply)).result()
        if not isinstance(reply, str):
            raise UsageError(
                f"{self.name} returned {type(reply).__name__}. It must return the reply as a string."
            )
        return Reply(reply)
