"""`openai:` is OpenAI itself, and any chat server that speaks its format."""

from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from tiktoken.model import encoding_name_for_model

from longrule.backends.apis import models
from longrule.backends.apis.base import Setup
from longrule.backends.apis.caching import BREAKPOINT
from longrule.backends.apis.compatible import survey
from longrule.backends.apis.completions import EXPLICIT_CACHE, GREEDY, ChatCompletions
from longrule.backends.apis.refusals import retirement
from longrule.backends.http import Fault, Service
from longrule.core.backend import Request
from longrule.core.errors import LongruleError, UsageError
from longrule.core.shapes import count_at, text_at


class OpenAiBackend(ChatCompletions):
    service = Service(
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        r"([a-z]+\.)?api\.openai\.com",
        window_fix=(
            "Use shorter --lengths. On your own server, raise the context (Ollama: OLLAMA_CONTEXT_LENGTH or "
            "num_ctx; llama.cpp: -c; vLLM: --max-model-len) and turn truncation off."
        ),
    )
    provider = "openai"
    address_variable = "OPENAI_BASE_URL"
    offers_logprobs = True

    def _ask(self) -> Setup:
        fields = self._fields()
        if self.client.official:
            if models.bills_cache_writes(self.name):
                fields |= EXPLICIT_CACHE
            setup = Setup({}, _input_limit(self.name), tokenizer=self._encoding())
        else:
            setup = survey(self.client, self.name)
            if self.thinking.mode != "default" and not models.gpt(self.name):
                fields["chat_template_kwargs"] = self.thinking.template_variables
        return replace(setup, fields=fields | setup.fields, warnings=setup.warnings + self._retirement())

    def _retirement(self) -> tuple[str, ...]:
        record = {}
        if self.client.official or models.gpt(self.name):
            with suppress(LongruleError):  # a key may be allowed to chat, and not to read models
                record = self._get(f"models/{quote(self.name, safe=':')}", optional=True)
        return retirement(self.name, text_at(record, "shutdown_date"))

    def _fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        reasons = bool(models.gpt(self.name)) and models.thinks_by_default(self.name)
        if self.takes_temperature:
            # The vendors' newer models have no penalties, and refuse even a zero.
            plain = not (reasons or models.claude(self.name) or models.gemini(self.name))
            fields |= GREEDY if plain else {"temperature": 0}
        if self.thinking.mode == "on":
            fields["reasoning_effort"] = self._effort()
        elif self.thinking.mode == "off" and (reasons or not models.gpt(self.name)):
            fields["reasoning_effort"] = "none"
        return fields

    def _limit_name(self) -> str:
        newer = self.client.official or (models.gpt(self.name) or (0, 0)) >= (5, 0)
        return "max_completion_tokens" if newer else "max_tokens"

    def _cache_mark(self) -> dict[str, Any] | None:
        return BREAKPOINT if "prompt_cache_options" in self._sent else None

    def _sort(self, fault: Fault) -> LongruleError | None:
        bare = self.provider == "openai" and "/v1" not in self.client.url.path
        if bare and fault.status in (404, 405) and isinstance(fault.error("", ""), UsageError):
            return UsageError(f"{fault} Check the model's name, and whether --base-url needs /v1 at its end.")
        return super()._sort(fault)

    def _encoding(self) -> str | None:
        try:
            return f"tiktoken:{encoding_name_for_model(self.name)}"
        except KeyError:
            return None

    def _count(self, request: Request) -> int | None:
        if not self.client.official:
            return None
        body = {
            "model": self.name,
            "input": [*request.earlier_turns(), {"role": "user", "content": request.message}],
        }
        data = self.client.post("responses/input_tokens", body, request.timeout, optional=True)
        return count_at(data, "input_tokens")


def _input_limit(name: str) -> int | None:
    """OpenAI's list of models has no windows. From GPT-5 on, 128,000 tokens of the window are kept for the reply."""
    from genai_prices import Usage, calc_price

    try:
        window = calc_price(Usage(), model_ref=name, provider_id="openai").model.context_window
    except LookupError:
        return None
    if window and window >= 400_000 and (models.gpt(name) or (0, 0)) >= (5, 0):
        return 922_000 if 1_000_000 <= window <= 1_050_000 else window - 128_000
    return window
