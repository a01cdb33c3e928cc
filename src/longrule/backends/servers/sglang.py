"""`sglang:`"""

from dataclasses import replace
from functools import cached_property

from pydantic import BaseModel, PositiveInt

from longrule.backends.http import Service
from longrule.backends.servers.completions import CompletionsBackend, hub_name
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


class SglangBackend(CompletionsBackend):
    title = "SGLang"
    service = Service(
        "http://localhost:30000",
        window_fix="Start SGLang with a larger --context-length; if its KV pool is the limit, "
        "raise --mem-fraction-static.",
    )

    @cached_property
    def _settings(self) -> _Settings:
        answers = (
            self.client.get(self.route(path), optional=True) for path in ("server_info", "get_server_info")
        )
        return self.read_description(_Settings, next(filter(None, answers), {}))

    def describe(self) -> ModelInfo:
        info, settings = super().describe(), self._settings
        # The pool's size follows the free memory, so it limits the window but is no part of the build.
        pool = settings.max_total_num_tokens
        build = known(
            root=settings.model_path,
            revision=settings.revision,
            quantization=settings.quantization,
            dtype=settings.dtype,
            kv_cache_dtype=settings.kv_cache_dtype,
            overrides=settings.json_model_override_args,
        )
        return replace(
            info,
            window=min(info.window, pool) if info.window and pool else info.window,
            tokenizer=hub_name(settings.tokenizer_path) or info.tokenizer,
            build=info.build | build,
            warnings=(_TRUNCATES,) if settings.allow_auto_truncate else (),
            slots=settings.max_running_requests,
            shared_tokens=pool,
        )

    def version(self) -> str | None:
        return self._settings.version

    def tokenize(self, text: str) -> list[int] | None:
        body = {"model": self.name, "prompt": text, "add_special_tokens": False}
        return self.client.post(self.route("v1/tokenize"), body, optional=True).get("tokens")

    def detokenize(self, ids: list[int]) -> str | None:
        body = {"model": self.name, "tokens": ids, "skip_special_tokens": False}
        return self.client.post(self.route("v1/detokenize"), body, optional=True).get("text")
