"""What the chat back ends share: the address, the key, and saying truly how a reply was decoded."""

import os
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal

from longrule.backends.apis import models, refusals
from longrule.backends.http import Fault, HttpClient, Service
from longrule.backends.http.client import merge
from longrule.backends.http.streams import Streamer
from longrule.core.backend import SERVER_OPTIONS, Backend, ModelInfo, Reply, Request
from longrule.core.errors import LongruleError, ThinkingError, UsageError
from longrule.core.options import RunOptions
from longrule.core.secrets import public_fields
from longrule.core.shapes import at
from longrule.core.thinking import EMPTY_THOUGHT_TOKENS


@dataclass(frozen=True)
class Setup:
    """What a service tells of a model, and what is therefore sent with every prompt."""

    fields: dict[str, Any]
    window: int | None = None
    build: dict[str, Any] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    continues: bool = False
    tokenizer: str | None = None
    slots: int | None = None
    claimed: int | None = None
    thinks: bool | None = None
    """Unasked. Here and below, None leaves it to the model's name."""
    can_stop: bool | None = None


class ChatApi(Backend):
    accepts = SERVER_OPTIONS
    negotiates = True
    service: ClassVar[Service]
    provider: ClassVar[str]
    address_variable: ClassVar[str | None] = None
    temperature_path: ClassVar[tuple[str, ...]] = ("temperature",)

    def __init__(self, name: str, options: RunOptions) -> None:
        super().__init__(name, options)
        if options.prompt == "base":
            raise UsageError(
                "A chat API applies its own template, so --prompt base cannot be used. "
                "Run a base model with vllm:, sglang:, trtllm:, llamacpp:, ollama: or hf:."
            )
        self.thinking = options.thinking
        self.takes_temperature = models.takes_temperature(name, self.thinking.mode)
        address = options.address or os.environ.get(self.address_variable or "") or self.service.url
        self.client = HttpClient(
            self.service, options.model_copy(update={"base_url": address and (address,)}), self._sort
        )
        self.client.url = self.client.url.copy_with(path=self._base_path(self.client.url.path.rstrip("/")))
        self._streamer = Streamer(self.client)
        self._sent: dict[str, Any] = {}

    @property
    def addresses(self) -> tuple[str, ...]:
        return (str(self.client.url).rstrip("/"),)

    def _base_path(self, path: str) -> str:
        """Vendors publish their addresses both with and without the version."""
        return path

    @abstractmethod
    def _ask(self) -> Setup:
        """Asks through `_get`, which stays silent without a key."""

    @abstractmethod
    def _encode(self, request: Request) -> tuple[str, dict[str, Any]]: ...

    @abstractmethod
    def _decode(self, data: dict[str, Any]) -> Reply: ...

    def _count(self, request: Request) -> int | None:
        return None

    @cached_property
    def setup(self) -> Setup:
        setup = self._ask()
        if setup.thinks is None:
            setup = replace(setup, thinks=models.thinks_by_default(self.name))
        if setup.can_stop is None and models.thinks_by_default(self.name):
            setup = replace(setup, can_stop=models.can_stop_thinking(self.name))
        if self.thinking.mode == "off" and setup.can_stop is False:
            raise UsageError(
                f"{self.name} cannot stop thinking. Pass --reasoning low in place of --no-reasoning."
            )
        self._sent = merge(setup.fields, self.client.extra)
        return replace(setup, warnings=(*setup.warnings, *self._warnings(setup)))

    def describe(self) -> ModelInfo:
        setup = self.setup
        sent = {name: value for name, value in self._sent.items() if name in setup.fields}
        greedy = at(setup.fields, *self.temperature_path) == 0 == at(sent, *self.temperature_path)
        return ModelInfo(
            window=setup.window,
            claimed=setup.claimed,
            window_fix=self.service.window_fix,
            tokenizer=setup.tokenizer,
            build=setup.build,
            decoding={"greedy": greedy, **public_fields(sent)},
            warnings=setup.warnings,
            takes="messages",
            takes_history=True,
            continues=setup.continues,
            stand_in="tiktoken:o200k_base",
            remote=True,
            slots=setup.slots,
            provider=self.provider,
            paid=self.client.official,
        )

    def least_thinking(self) -> Literal["off", "low"] | None:
        if not self.setup.thinks:
            return None
        return "off" if self.setup.can_stop else "low"

    def count(self, request: Request) -> int | None:
        return None if self.client.lacks_key else self._count(request)

    def start(self, length: int) -> None:
        self.client.require_key()

    def complete(self, request: Request) -> Reply:
        path, body = self.encode(request)
        data, rate_limits = self._streamer.post(path, body, request)
        return replace(self.decode(data), rate_limits=rate_limits)

    def encode(self, request: Request) -> tuple[str, dict[str, Any]]:
        """The path and the whole body of an ordinary request, with the user's extra fields."""
        path, body = self._encode(request)
        return path, merge(body, self.client.extra)

    def decode(self, data: dict[str, Any]) -> Reply:
        """Reads and checks the body of an ordinary reply."""
        reply = self._decode(data)
        thought = reply.thinking.strip() or (reply.thinking_tokens or 0) > EMPTY_THOUGHT_TOKENS
        if self.thinking.mode == "off" and thought:
            raise ThinkingError(
                "The model thought in spite of --no-reasoning. Pass --reasoning low in its place, "
                "or the server's own switch with --extra-body.",
            )
        return reply

    def close(self) -> None:
        self.client.close()

    def _get(self, path: str, *, optional: bool = False) -> dict[str, Any]:
        """A dry run must work with no key and no network."""
        return {} if self.client.lacks_key else self.client.get(path, optional=optional)

    def _warnings(self, setup: Setup) -> list[str]:
        warnings = []
        if at(setup.fields, *self.temperature_path) is None:
            warnings.append(
                f"Decoding is not greedy: {self.name} takes no temperature with these settings, "
                "so a repeated run can give other replies."
            )
        effort = refusals.sent_effort(self._sent)
        if self.thinking.mode == "on" and effort not in (None, self.thinking.effort):
            asked = f"the effort {self.thinking.effort}" if self.thinking.effort else "a thinking budget"
            warnings.append(
                f"{self.name} cannot be sent {asked}. It gets the effort {effort}, "
                f"and room for {self.thinking.tokens:,} tokens of thinking."
            )
        return warnings

    def _effort(self) -> str:
        effort = self.thinking.nearest_effort
        return "low" if effort == "minimal" and not models.takes_minimal(self.name) else effort

    def _budget(self, least: int) -> int:
        if self.thinking.tokens < least:
            raise UsageError(f"{self.name} takes no thinking budget below {least}. Pass --reasoning {least}.")
        return self.thinking.tokens

    def _sort(self, fault: Fault) -> LongruleError | None:
        return refusals.refusal(fault, self._sent, self.options)
