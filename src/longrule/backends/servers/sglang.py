"""`sglang:`"""

from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

from pydantic import BaseModel, PositiveInt

from longrule.backends.http import Service
from longrule.backends.servers.completions import Card, tokenizer_at
from longrule.backends.servers.tokenizing import TokenizingBackend
from longrule.core.backend import ModelInfo
from longrule.core.shapes import known

_TRUNCATES = (
    "SGLang runs with --allow-auto-truncate, which cuts the question off a prompt that is too long. "
    "Start it without that flag."
)


class _Settings(BaseModel):
    """The few that we record. The others include the server's key."""

    model_path: str | None = None
    tokenizer_path: str | None = None
    revision: str | None = None
    quantization: str | None = None
    dtype: str | None = None
    kv_cache_dtype: str | None = None
    json_model_override_args: str | None = None
    allow_auto_truncate: bool = False
    max_total_num_tokens: PositiveInt | None = None
    max_running_requests: PositiveInt | None = None
    version: str | None = None


class SglangBackend(TokenizingBackend):
    scheme = "sglang"
    title = "SGLang"
    service = Service(
        "http://localhost:30000",
        window_fix="Start SGLang with a larger --context-length; if its KV pool is the limit, "
        "raise --mem-fraction-static.",
    )
    tokenize_under = "v1/"
    detokenize_fields: ClassVar[dict[str, Any]] = {"skip_special_tokens": False}

    def names(self, card: Card) -> tuple[str, ...]:
        return (card.id, f"{card.parent}:{card.id}") if card.parent else (card.id,)

    def target(self) -> dict[str, Any]:
        # Asked for an adapter by its name alone, SGLang answers with the base model.
        card, base = self.cards
        return {"model": base.id} | ({} if card is base else {"lora_path": card.id})

    @cached_property
    def _settings(self) -> _Settings:
        answers = (
            self.client.get(self.route(path), optional=True) for path in ("server_info", "get_server_info")
        )
        return self.read_description(_Settings, next(filter(None, answers), {}))

    def describe(self) -> ModelInfo:
        info, settings = super().describe(), self._settings
        card, base = self.cards
        # The pool's size follows the free memory, so it limits the window but is no part of the build.
        pool = settings.max_total_num_tokens
        build = known(
            root=settings.model_path,
            adapter=None if card is base else card.root or card.id,
            revision=settings.revision,
            quantization=settings.quantization,
            dtype=settings.dtype,
            kv_cache_dtype=settings.kv_cache_dtype,
            overrides=settings.json_model_override_args,
        )
        return replace(
            info,
            window=min(info.window, pool) if info.window and pool else info.window,
            tokenizer=tokenizer_at(settings.tokenizer_path, info.tokenizer, settings.model_path),
            build=info.build | build,
            warnings=(_TRUNCATES,) if settings.allow_auto_truncate else (),
            slots=settings.max_running_requests,
            shared_tokens=pool,
            claimed=info.window,
        )

    def version(self) -> str | None:
        return self._settings.version
