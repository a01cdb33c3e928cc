"""Several servers of one model, as one back end."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, TypeVar

from longrule.core.backend import Backend, ModelInfo, Reply, Request
from longrule.core.errors import RetryError, UsageError
from longrule.core.options import RunOptions
from longrule.core.pool import Pool
from longrule.core.secrets import public_url
from longrule.core.tokenizer import Tokenizer

T = TypeVar("T")
_FIRST_REST, _LONGEST_REST = 2.0, 60.0
_MUST_AGREE = ("window", "tokenizer", "decoding", "takes", "continues")


def _identity(info: ModelInfo) -> dict[str, Any]:
    return info.build | {name: getattr(info, name) for name in _MUST_AGREE}


class BalancedBackend(Backend):
    def __init__(self, kind: Callable[[str, RunOptions], Backend], name: str, options: RunOptions) -> None:
        self._urls = options.base_url or ()
        self._servers = [kind(name, options.model_copy(update={"base_url": (url,)})) for url in self._urls]
        self._rests = [_FIRST_REST] * len(self._urls)
        first = self._servers[0]
        super().__init__(first.name, options)
        self.accepts, self.settings_type = first.accepts, first.settings_type
        self.negotiates = first.negotiates

    @property
    def addresses(self) -> tuple[str, ...]:
        return tuple(address for server in self._servers for address in server.addresses)

    def describe(self) -> ModelInfo:
        infos = [server.describe() for server in self._servers]
        first = _identity(infos[0])
        for url, other in zip(self._urls, map(_identity, infos), strict=True):
            for name in {**first, **other}:
                if first.get(name) != other.get(name):
                    raise UsageError(
                        f"The servers differ in {name}: {public_url(self._urls[0])} has {first.get(name)!r}, and "
                        f"{public_url(url)} has {other.get(name)!r}. Start them alike, or run each on its own."
                    )
        info = replace(
            infos[0],
            replicas=len(infos),
            slots=min((each.slots for each in infos if each.slots), default=None),
            shared_tokens=min((each.shared_tokens for each in infos if each.shared_tokens), default=None),
            paid=any(each.paid for each in infos),
            warnings=tuple(dict.fromkeys(warning for each in infos for warning in each.warnings)),
        )
        self._pool = Pool(len(infos), *info.capacity(self.options))
        return info

    def least_thinking(self) -> Literal["off", "low"] | None:
        return self._servers[0].least_thinking()

    def tokenizer(self) -> Tokenizer | None:
        return self._servers[0].tokenizer()

    def choose_tokenizer(
        self, named: Callable[[], Tokenizer], warn: Callable[[str], None], *, resumed: bool
    ) -> Tokenizer:
        return self._servers[0].choose_tokenizer(named, warn, resumed=resumed)

    def use_tokenizer(self, tokenizer: Tokenizer) -> None:
        for server in self._servers:
            server.use_tokenizer(tokenizer)

    def start(self, length: int) -> None:
        for server in self._servers:
            server.start(length)

    def count(self, request: Request) -> int | None:
        return self._send(request, lambda server: server.count(request))

    def complete(self, request: Request) -> Reply:
        return self._send(request, lambda server: server.complete(request))

    def _send(self, request: Request, call: Callable[[Backend], T]) -> T:
        if request.server is not None:
            return call(self._servers[request.server])
        sample = request.sample
        group = (*sample.key[:2], sample.haystack) if sample and sample.haystack is not None else None
        with self._pool.lease(request.max_tokens + (sample.tokens if sample else 0), group) as number:
            try:
                answer = call(self._servers[number])
            except RetryError:
                # A dead server fails fastest, and would otherwise draw every request.
                awake = self._pool.awake()
                if number in awake and len(awake) > 1:
                    self._pool.rest(number, self._rests[number])
                    self._rests[number] = min(_LONGEST_REST, 2 * self._rests[number])
                raise
            self._rests[number] = _FIRST_REST
            return answer

    def close(self) -> None:
        for server in self._servers:
            server.close()
