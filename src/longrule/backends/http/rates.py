"""Reading rate limits from a response."""

import re
from typing import Any, Literal

import httpx

from longrule.core.rates import RateLimit
from longrule.core.shapes import objects_at, text_at

_HEADERS: dict[str, Literal["tokens", "requests"]] = {
    "x-ratelimit-{}-tokens": "tokens",
    "x-ratelimit-{}-requests": "requests",
    "anthropic-ratelimit-input-tokens-{}": "tokens",
    "anthropic-ratelimit-requests-{}": "requests",
}


def rate_limits(headers: httpx.Headers, data: Any = None) -> tuple[RateLimit, ...]:
    """OpenAI and Anthropic send headers. Gemini names only the quota that a refused request broke."""
    found = [
        RateLimit(unit, limit, _count(headers.get(name.format("remaining"), "")))
        for name, unit in _HEADERS.items()
        if (limit := _count(headers.get(name.format("limit"), "")))
    ]
    found += [
        RateLimit("tokens", limit)
        for detail in objects_at(data, "error", "details")
        for quota in objects_at(detail, "violations")
        if re.search("InputTokens.*PerMinute", text_at(quota, "quotaId"))
        and (limit := _count(text_at(quota, "quotaValue")))
    ]
    return tuple(found)


def _count(text: str) -> int | None:
    """Azure sends -1 for what it does not know."""
    return int(text) if re.fullmatch("[0-9]{1,15}", text) else None
