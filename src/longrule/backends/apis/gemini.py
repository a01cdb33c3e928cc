"""`gemini:` speaks the Gemini API's generateContent."""

import re
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

from longrule.backends.apis import models
from longrule.backends.apis.base import ChatApi, Setup
from longrule.backends.apis.reading import joined, malformed, total, unfinished, written
from longrule.backends.apis.refusals import retirement
from longrule.backends.http import Service
from longrule.core.backend import Finish, Reply, Request
from longrule.core.errors import LongruleError, SampleError
from longrule.core.shapes import at, count_at, known, objects_at, text_at

_FILTERS = (
    "SAFETY",
    "RECITATION",
    "PROHIBITED_CONTENT",
    "SPII",
    "BLOCKLIST",
    "LANGUAGE",
    "OTHER",
    "ESCALATION",
    "MODEL_ARMOR",
)
_MOST_REQUESTS = 4


@dataclass(frozen=True)
class _Paused(Reply):
    """It reached the most that one request may write."""

    token: str = ""


@dataclass(frozen=True)
class _Continued(Request):
    token: str = ""


class GeminiBackend(ChatApi):
    service = Service(
        "https://generativelanguage.googleapis.com",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        r"generativelanguage\.googleapis\.com",
        key_header="x-goog-api-key",
        window_fix="Use shorter --lengths.",
    )
    provider = "google"
    temperature_path = ("generationConfig", "temperature")

    def _base_path(self, path: str) -> str:
        return path if re.search(r"/v1\w*(/|$)", path) else f"{path}/v1beta"

    @property
    def _route(self) -> str:
        return f"models/{quote(self.name.removeprefix('models/'), safe='')}"

    def _ask(self) -> Setup:
        # No penalties: they are off unless asked for, and many models refuse the fields.
        config = known(thinkingConfig=self._thinking_config())
        if self.takes_temperature:
            config["temperature"] = 0
        model = self._get(self._route, optional=not self.client.official)
        window, version = count_at(model, "inputTokenLimit"), models.gemini(self.name)
        return Setup(
            {"generationConfig": config},
            window,
            known(version=text_at(model, "version"), window=window),
            continues=version is not None and version < (3, 0) and self.thinking.mode != "on",
            thinks=(version is None and model.get("thinking") is True) or None,
        )

    def _thinking_config(self) -> dict[str, Any]:
        version = models.gemini(self.name) or (0, 0)
        if self.thinking.mode != "on":
            return {"thinkingBudget": 0} if self.thinking.mode == "off" and version >= (2, 5) else {}
        if version >= (3, 0):
            effort = self._effort()
            return {"thinkingLevel": "high" if effort in ("xhigh", "max") else effort}
        if "pro" in self.name:
            return {"thinkingBudget": min(self._budget(128), 32768)}
        return {"thinkingBudget": min(self._budget(512 if "lite" in self.name else 1), 24576)}

    def _count(self, request: Request) -> int | None:
        data = self.client.post(
            f"{self._route}:countTokens", _prompt(request), request.timeout, optional=True
        )
        return count_at(data, "totalTokens")

    def _encode(self, request: Request) -> tuple[str, dict[str, Any]]:
        config = self.setup.fields["generationConfig"] | {"maxOutputTokens": request.max_tokens}
        resumed = {"continuationToken": request.token} if isinstance(request, _Continued) else {}
        return f"{self._route}:generateContent", _prompt(request) | {"generationConfig": config} | resumed

    def complete(self, request: Request) -> Reply:
        reply = super().complete(request)
        while (
            isinstance(reply, _Paused)
            and (reply.output_tokens or 0) < request.max_tokens
            and reply.requests < _MOST_REQUESTS
        ):
            rest = super().complete(_Continued(**vars(request), token=reply.token))
            reply = replace(
                rest,
                text=reply.text + rest.text,
                thinking=reply.thinking + rest.thinking,
                prompt_tokens=reply.prompt_tokens,
                output_tokens=total(reply.output_tokens, rest.output_tokens),
                thinking_tokens=total(reply.thinking_tokens, rest.thinking_tokens),
                requests=reply.requests + 1,
            )
        return reply

    def _decode(self, data: dict[str, Any]) -> Reply:
        reply = _read(data)
        warnings = retirement(self.name, text_at(data, "modelStatus", "retirementTime"), retired=False)
        if not (reply.snapshot and models.is_another(self.name, reply.snapshot)):
            return replace(reply, warnings=warnings)
        routed = (
            f"Google answers {self.name} with {reply.snapshot}, so these scores are that model's, and decoding may "
            "not have been greedy. Ask for it by its own name."
        )
        return replace(reply, answered_by=reply.snapshot, warnings=(routed,))


def _prompt(request: Request) -> dict[str, Any]:
    earlier = (("user" if role == "user" else "model", text) for role, text in request.history)
    turns = (*earlier, ("user", request.message), ("model", request.prefix))
    return {"contents": [{"role": role, "parts": [{"text": text}]} for role, text in turns if text]}


def _read(data: dict[str, Any]) -> Reply:
    if blocked := text_at(data, "promptFeedback", "blockReason"):
        raise SampleError("filtered", f"Gemini's filter blocked the prompt ({blocked[:60]}).")
    candidate, usage = at(data, "candidates", 0), data.get("usageMetadata")
    if not isinstance(candidate, dict):
        raise malformed("no candidates")
    reason = text_at(candidate, "finishReason")
    if reason in _FILTERS:
        raise SampleError("filtered", f"Gemini's filter stopped the reply ({reason}).")
    if reason == "PUP_LIMITED_DISABLED":
        raise LongruleError(
            f"Google has limited or disabled this account ({reason}). Take that up with Google."
        )
    if reason not in ("STOP", "MAX_TOKENS", "CONTINUATION"):
        raise unfinished(reason)
    # An empty reply has no parts, or no content at all.
    parts = objects_at(candidate, "content", "parts")
    if not isinstance(content := candidate.get("content", {}), dict) or parts != content.get("parts", []):
        raise malformed("content that is not a list of parts")
    parts = [part for part in parts if "text" in part]
    thought = count_at(usage, "thoughtsTokenCount")
    text, prompt = (
        joined([part for part in parts if not part.get("thought")]),
        count_at(usage, "promptTokenCount"),
    )
    finish: Finish = "stop" if reason == "STOP" else "length"
    reply = Reply(
        text,
        finish,
        prompt_tokens=prompt,
        output_tokens=written(total(count_at(usage, "candidatesTokenCount"), thought), prompt, text, finish),
        thinking=joined([part for part in parts if part.get("thought")]),
        thinking_tokens=thought,
        cached_tokens=count_at(usage, "cachedContentTokenCount"),
        snapshot=text_at(data, "modelVersion") or None,
        tier=text_at(usage, "serviceTier").lower() or None,
    )
    token = text_at(candidate, "continuationToken")
    return _Paused(**vars(reply), token=token) if token and reason == "CONTINUATION" else reply
