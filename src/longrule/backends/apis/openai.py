"""`openai:` is OpenAI itself, and any chat server that speaks its format."""

from dataclasses import replace
from typing import Any

from tiktoken.model import encoding_name_for_model

from longrule.backends.apis import models
from longrule.backends.apis.base import Setup
from longrule.backends.apis.caching import BREAKPOINT
from longrule.backends.apis.compatible import survey
from longrule.backends.apis.completions import GREEDY, ChatCompletions
from longrule.backends.http import Fault, Service
from longrule.core.backend import Request
from longrule.core.errors import LongruleError, UsageError
from longrule.core.shapes import count_at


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
            # These models bill cache writes. This limits them to what is marked: shared haystacks.
            if (models.gpt(self.name) or (0, 0)) >= (5, 6):
                fields["prompt_cache_options"] = {"mode": "explicit"}
            setup = Setup({}, tokenizer=self._encoding())  # OpenAI's list of models has no windows
        else:
            setup = survey(self.client, self.name)
            if self.thinking.mode != "default" and not models.gpt(self.name):
                fields["chat_template_kwargs"] = self.thinking.template_variables
        warnings = setup.warnings + self._effort_warnings(fields.get("reasoning_effort"))
        return replace(setup, fields=fields | setup.fields, warnings=warnings)

    def _fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        reasons = bool(models.gpt(self.name)) and models.thinks_by_default(self.name)
        if self.takes_temperature:
            # The vendors' newer models have no penalties, and refuse even a zero.
            plain = not (reasons or models.claude(self.name) or models.gemini(self.name))
            fields |= GREEDY if plain else {"temperature": 0}
        if self.thinking.mode == "on":
            fields["reasoning_effort"] = self.thinking.nearest_effort
        elif self.thinking.mode == "off" and (reasons or not models.gpt(self.name)):
            fields["reasoning_effort"] = "none"
        return fields

    def _limit_name(self) -> str:
        newer = self.client.official or (models.gpt(self.name) or (0, 0)) >= (5, 0)
        return "max_completion_tokens" if newer else "max_tokens"

    def _cache_mark(self) -> dict[str, Any] | None:
        return BREAKPOINT if "prompt_cache_options" in self.setup.fields else None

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
        body = {"model": self.name, "input": [{"role": "user", "content": request.message}]}
        data = self.client.post("responses/input_tokens", body, request.timeout, optional=True)
        return count_at(data, "input_tokens")
