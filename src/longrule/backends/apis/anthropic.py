"""`anthropic:` speaks the Messages API."""

from typing import Any
from urllib.parse import quote

from longrule.backends.apis import models
from longrule.backends.apis.base import ChatApi, Setup
from longrule.backends.apis.caching import CACHE_CONTROL, user_turn
from longrule.backends.apis.reading import joined, malformed, total, unfinished, written
from longrule.backends.apis.refusals import retirement
from longrule.backends.http import Fault, Service
from longrule.core.backend import Finish, Reply, Request
from longrule.core.errors import LongruleError, SampleError
from longrule.core.shapes import at, count_at, known, objects_at, text_at
from longrule.core.thinking import EFFORT_TOKENS

_FINISHES: dict[str, Finish] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "refusal": "refusal",
}


class AnthropicBackend(ChatApi):
    service = Service(
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY",),
        r"api\.anthropic\.com",
        key_header="x-api-key",
        # Later versions refuse a temperature for every model.
        headers={"anthropic-version": "2023-06-01"},
        window_fix="Use shorter --lengths.",
    )
    provider = "anthropic"
    address_variable = "ANTHROPIC_BASE_URL"

    def _base_path(self, path: str) -> str:
        return path.removesuffix("/messages").removesuffix("/v1") + "/v1"

    def _ask(self) -> Setup:
        model = self._get(f"models/{quote(self.name, safe='')}", optional=not self.client.official)
        stage = text_at(model, "lifecycle")
        warnings = retirement(self.name, text_at(model, "retires_at"), retired=stage == "retired")
        types = _supported(at(model, "capabilities", "thinking", "types"))
        fields = self._thinking_fields(types, _supported(at(model, "capabilities", "effort")))
        thinks = self.thinking.mode == "on"
        if self.takes_temperature and not thinks:
            fields["temperature"] = 0
        window, version = count_at(model, "max_input_tokens"), models.claude(self.name)
        can_stop = bool(types & {"disabled", "between_tools"}) if types else None
        return Setup(
            fields,
            window,
            known(snapshot=text_at(model, "id"), window=window),
            warnings,
            continues=version is not None and version < (4, 6) and not thinks,
            # The record does not say whether thinking is the default, and turning it off does no harm.
            thinks=can_stop is False or (version is None and "adaptive" in types) or None,
            can_stop=can_stop,
        )

    def _thinking_fields(self, types: set[str], efforts: set[str]) -> dict[str, Any]:
        """`types` and `efforts` are those that the model's record lists, if it does."""

        def taken(usual: str, other: str) -> str:
            return other if other in types and usual not in types else usual

        version = models.claude(self.name) or (0, 0)
        if self.thinking.mode == "default":
            return {}
        if self.thinking.mode == "off":
            newer = "sonnet" in self.name and version >= (5, 5)
            kind = taken("between_tools", "disabled") if newer else taken("disabled", "between_tools")
            return {"thinking": {"type": kind}}
        # 4.6 takes either; those before it only a budget, and those after it only an effort.
        older = version < ((4, 6) if self.thinking.effort else (4, 7))
        if (taken("enabled", "adaptive") if older else taken("adaptive", "enabled")) == "enabled":
            return {"thinking": {"type": "enabled", "budget_tokens": self._budget(1024)}}
        order = list(EFFORT_TOKENS)
        wanted = order.index(self.thinking.nearest_effort)
        offered = [effort for effort in order if effort in efforts] or order[1:]
        effort = min(offered, key=lambda each: abs(order.index(each) - wanted))
        return {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}

    def _prompt(self, request: Request) -> dict[str, Any]:
        messages = [*request.earlier_turns(), user_turn(request, CACHE_CONTROL)]
        # A prefill that ends in white space is refused; the model writes the space itself.
        if prefix := request.prefix.rstrip():
            messages.append({"role": "assistant", "content": prefix})
        return {"model": self.name, "messages": messages}

    def _count(self, request: Request) -> int | None:
        body = self._prompt(request) | known(thinking=self.setup.fields.get("thinking"))
        data = self.client.post("messages/count_tokens", body, request.timeout, optional=True)
        return count_at(data, "input_tokens")

    def _encode(self, request: Request) -> tuple[str, dict[str, Any]]:
        # The limit must be above the budget, even for a request that only measures the prompt.
        limit = max(request.max_tokens, (count_at(self.setup.fields, "thinking", "budget_tokens") or 0) + 1)
        return "messages", self._prompt(request) | self.setup.fields | {"max_tokens": limit}

    def _decode(self, data: dict[str, Any]) -> Reply:
        return _read(data)

    def _sort(self, fault: Fault) -> LongruleError | None:
        # Anthropic's own rate limits always name a wait. A gateway's may not.
        if fault.status == 429 and fault.wait is None and self.client.official:
            return fault.spent()
        return super()._sort(fault)


def _supported(capabilities: Any) -> set[str]:
    names = capabilities if isinstance(capabilities, dict) else ()
    return {name for name in names if at(capabilities, name, "supported") is True}


def _read(data: dict[str, Any]) -> Reply:
    blocks, usage, reason = objects_at(data, "content"), data.get("usage"), text_at(data, "stop_reason")
    if blocks != data.get("content"):
        raise malformed("no list of content blocks")
    if reason == "model_context_window_exceeded":
        raise SampleError("too_long", "The window filled up before the reply ended. Use shorter --lengths.")
    if reason == "refusal" and data.get("stop_details"):
        category = text_at(data, "stop_details", "category")[:60] or "no category"
        raise SampleError("filtered", f"Anthropic's safety classifier stopped the reply ({category}).")
    if reason not in _FINISHES:
        raise unfinished(reason)
    cached, stored = (count_at(usage, f"cache_{kind}_input_tokens") for kind in ("read", "creation"))
    prompt = total(count_at(usage, "input_tokens"), cached, stored)
    text = joined([block for block in blocks if block.get("type") == "text"])
    thinking = "".join(text_at(block, "thinking") for block in blocks)
    return Reply(
        text,
        _FINISHES[reason],
        prompt_tokens=prompt,
        output_tokens=written(count_at(usage, "output_tokens"), prompt, text + thinking, _FINISHES[reason]),
        thinking=thinking,
        thinking_tokens=count_at(usage, "output_tokens_details", "thinking_tokens"),
        cached_tokens=cached,
        cache_write_tokens=stored,
        snapshot=text_at(data, "model") or None,
    )
