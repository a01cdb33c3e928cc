"""`openrouter:` reaches many providers, whose builds of one model must not mix in a run."""

import math
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from longrule.backends.apis import models
from longrule.backends.apis.base import Setup
from longrule.backends.apis.caching import BREAKPOINT, CACHE_CONTROL
from longrule.backends.apis.completions import EXPLICIT_CACHE, ChatCompletions, read_reply
from longrule.backends.apis.refusals import extra_body
from longrule.backends.http import Fault, Service
from longrule.core.backend import Reply
from longrule.core.errors import LongruleError, RefusedError, UsageError
from longrule.core.shapes import at, count_at, known, objects_at, text_at

_NEUTRAL = {"frequency_penalty": 0, "presence_penalty": 0, "repetition_penalty": 1}
_MARKED_AT_ALIBABA = (
    "deepseek/deepseek-v3.2",
    "qwen/qwen-plus",
    "qwen/qwen3-coder-flash",
    "qwen/qwen3-coder-plus",
    "qwen/qwen3-max",
    "qwen/qwen3.6-plus",
)
Endpoint = dict[str, Any]


class OpenRouterBackend(ChatCompletions):
    service = Service(
        "https://openrouter.ai/api/v1",
        ("OPENROUTER_API_KEY",),
        r"([a-z]+\.)?openrouter\.ai",
        window_fix="Use shorter --lengths, or pin a provider with a larger window through --extra-body.",
    )
    provider = "openrouter"

    def _ask(self) -> Setup:
        endpoints = self._endpoints()
        fields: dict[str, Any] = {
            "plugins": [{"id": "context-compression", "enabled": False}],
            # Without require_parameters, a provider that lacks a setting drops it silently.
            "provider": {"allow_fallbacks": False, "require_parameters": True},
        }
        if self.takes_temperature and (not endpoints or _taking("temperature", endpoints)):
            fields["temperature"] = 0
            endpoints = _taking("temperature", endpoints)
        for name, value in _NEUTRAL.items():
            if endpoints and _taking(name, endpoints) == endpoints:
                fields[name] = value
        fields |= known(reasoning=self._reasoning(endpoints))
        if models.bills_cache_writes(self.name):
            fields |= EXPLICIT_CACHE
        limits = [count_at(e, key) for e in endpoints for key in ("context_length", "max_prompt_tokens")]
        window = min(filter(None, limits), default=None)
        setup = Setup(fields, window)
        if type(mandatory := at(told := self._listed_reasoning(), "mandatory")) is bool:
            setup = replace(setup, thinks=mandatory or at(told, "default_enabled"), can_stop=not mandatory)
        if len(endpoints) > 1:
            return replace(setup, warnings=(self._pin_advice(endpoints),))
        only = at(endpoints, 0)
        build = known(
            provider=text_at(only, "tag"), quantization=text_at(only, "quantization"), window=window
        )
        return replace(setup, build=build)

    def _listed_reasoning(self) -> Any:
        listed = objects_at(self._get("models", optional=True), "data")
        names = (self.name, self.name.partition(":")[0])  # a variant such as :nitro is not listed
        return next((e.get("reasoning") for name in names for e in listed if e.get("id") == name), None)

    def _endpoints(self) -> list[Endpoint]:
        """Those that the user's `provider` settings leave."""
        data = self._get(f"models/{quote(self.name, safe='/:')}/endpoints", optional=True)
        listed = endpoints = objects_at(data, "data", "endpoints")
        for setting in ("only", "order"):
            if isinstance(names := at(self.client.extra, "provider", setting), list):
                endpoints = [e for e in endpoints if _names(e) & {str(name).lower() for name in names}]
        if isinstance(kinds := at(self.client.extra, "provider", "quantizations"), list):
            endpoints = [e for e in endpoints if e.get("quantization") in kinds]
        if listed and not endpoints:
            raise UsageError(
                f"No provider of {self.name} matches --extra-body. Choose from: {_tags(listed)}."
            )
        return endpoints

    def _reasoning(self, endpoints: list[Endpoint]) -> dict[str, Any]:
        if self.thinking.mode == "on":
            if self.thinking.effort:
                return {"effort": self._effort()}
            return {"max_tokens": self._budget(1024 if models.claude(self.name) else 1)}
        may_think = not endpoints or _taking("reasoning", endpoints)
        return {"effort": "none"} if self.thinking.mode == "off" and may_think else {}

    def _pin_advice(self, endpoints: list[Endpoint]) -> str:
        pin = extra_body(self.options, {"provider": {"only": [text_at(endpoints, 0, "tag")]}})
        return (
            f"Several providers serve {self.name} ({_tags(endpoints)}), and the run stops if a second one "
            f"answers. Pin one, as with {pin}."
        )

    def _cache_mark(self) -> dict[str, Any] | None:
        if models.bills_cache_writes(self.name):
            return BREAKPOINT
        at_alibaba = text_at(self.setup.build, "provider").startswith("alibaba")
        if models.claude(self.name) or (at_alibaba and self.name in _MARKED_AT_ALIBABA):
            return CACHE_CONTROL
        return None

    def _decode(self, data: dict[str, Any]) -> Reply:
        reply, usage = read_reply(data), data.get("usage")
        cost = _dollars(at(usage, "cost"))
        if cost is not None and at(usage, "is_byok"):
            # With the user's own key at the provider, `cost` is only OpenRouter's fee.
            cost += _dollars(at(usage, "cost_details", "upstream_inference_cost")) or 0
        snapshot = " via ".join(filter(None, (reply.snapshot, text_at(data, "provider"))))
        return replace(reply, cost=cost, snapshot=snapshot or None)

    def _sort(self, fault: Fault) -> LongruleError | None:
        if fault.status == 404 and "parameters" in fault.message:
            # It does not say which, so they go one by one.
            flag = extra_body(self.options, {"temperature": None})
            message = f"{fault} Drop --reasoning or --no-reasoning, pin another provider, or pass {flag}."
            for name in (*EXPLICIT_CACHE, "temperature"):
                if name in self._sent:
                    return RefusedError(message, "field", {name: None})
            return RefusedError(message, "thinking")
        return super()._sort(fault)


def _taking(parameter: str, endpoints: list[Endpoint]) -> list[Endpoint]:
    return [e for e in endpoints if parameter in (e.get("supported_parameters") or ())]


def _names(endpoint: Endpoint) -> set[str]:
    """A tag is a provider, or a provider and its variant: deepinfra/fp8."""
    tag = text_at(endpoint, "tag").lower()
    return {tag, tag.partition("/")[0], text_at(endpoint, "provider_name").lower()}


def _tags(endpoints: list[Endpoint]) -> str:
    return ", ".join(sorted({text_at(e, "tag") for e in endpoints}))


def _dollars(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and 0 <= value < math.inf else None
