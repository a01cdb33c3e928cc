"""What the chat back ends share: the address, the key, and saying truly how a reply was decoded."""

import os
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

from longrule.backends.apis import models, refusals
from longrule.backends.http import Fault, HttpClient, Service
from longrule.backends.http.client import merge
from longrule.backends.http.streams import Streamer
from longrule.core.backend import SERVER_OPTIONS, Backend, ModelInfo, Reply, Request
from longrule.core.errors import LongruleError, SampleError, UsageError
from longrule.core.options import RunOptions
from longrule.core.secrets import public_fields
from longrule.core.shapes import at

_EMPTY_THOUGHT_TOKENS = 8
"""Some servers count the tags of an empty block as thinking."""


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


class ChatApi(Backend):
    accepts = SERVER_OPTIONS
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
        if self.thinking.mode == "off" and models.always_thinks(name):
            raise UsageError(f"{name} cannot stop thinking. Pass --reasoning low in place of --no-reasoning.")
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
            continues=setup.continues,
            stand_in="tiktoken:o200k_base",
            remote=True,
            slots=setup.slots,
            provider=self.provider,
            paid=self.client.official,
        )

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
        thought = reply.thinking.strip() or (reply.thinking_tokens or 0) > _EMPTY_THOUGHT_TOKENS
        if self.thinking.mode == "off" and thought:
            raise SampleError(
                "rejected",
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
        if self.thinking.mode == "default" and models.thinks_by_default(self.name) and not self.options.room:
            off = "" if models.always_thinks(self.name) else ", or --no-reasoning"
            warnings.append(
                f"{self.name} may think, which uses up the few tokens allowed for the answer. "
                f"Pass --reasoning low{off}."
            )
        return warnings

    def _effort_warnings(self, sent: str | None) -> tuple[str, ...]:
        """For a service that is sent an effort, whatever the user gave."""
        if self.thinking.mode != "on" or sent in (None, self.thinking.effort):
            return ()
        asked = f"the effort {self.thinking.effort}" if self.thinking.effort else "a thinking budget"
        return (
            f"{self.name} cannot be sent {asked}. It gets the effort {sent}, "
            f"and room for {self.thinking.tokens:,} tokens of thinking.",
        )

    def _budget(self, least: int) -> int:
        if self.thinking.tokens < least:
            raise UsageError(f"{self.name} takes no thinking budget below {least}. Pass --reasoning {least}.")
        return self.thinking.tokens

    def _sort(self, fault: Fault) -> LongruleError | None:
        if fault.refuses_request and (advice := refusals.advice(fault, self._sent, self.options)):
            return UsageError(f"{fault} {advice}")
        return None
