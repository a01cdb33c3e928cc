"""Sorting a server's errors: try again, give up on the sample, or stop the run."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from longrule.backends.http.rates import rate_limits
from longrule.core.errors import LongruleError, RetryError, SampleError, ThrottledError, UsageError
from longrule.core.rates import RateLimit

_TOO_LONG = re.compile(
    r"context[_ ](length|size|window)|prompt is too long|max_model_len|max_num_tokens|max_seq_len|maximum model length"
    r"|(input|prompt)\b.{0,60}\b(exceeds|too long|longer than)",
    re.IGNORECASE,
)
_QUOTA = re.compile(
    r"insufficient_quota|credit[_ ]balance|spend(ing)?[_ ](limit|cap)|usage[_ ]limit|quotaId\W+\w*PerDay"
    r"|credits are depleted",
    re.IGNORECASE,
)
_BUDGET = re.compile(r"(budget|key) limit exceeded|budget[_ ](has been )?exceeded", re.IGNORECASE)
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key (not valid|expired)|invalid_api_key", re.IGNORECASE)
_FILTER = re.compile(
    r"content_filter|content_policy|ResponsibleAIPolicy|invalid_prompt|moderation|flagged", re.IGNORECASE
)
_NO_MODEL = re.compile(r"model_not_found|not a valid model|invalid model|DeploymentNotFound", re.IGNORECASE)
_CROWDED = re.compile(r"context size has been exceeded", re.IGNORECASE)
"""llama.cpp, when requests that would each fit share one context."""
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}
"""What these errors would have been answered with, had a stream not begun."""
_NOT_JSON = "not a JSON object: "
_LONGEST_ERROR = 4000
"""A longer body quotes the prompt, whose words must not decide what the fault is."""


@dataclass(frozen=True)
class Fault:
    status: int
    """For an error inside a 200, the code that the error gives, if it gives one."""
    message: str
    body: str
    where: str
    wait: float | None
    """From Retry-After and its relatives."""
    rate_limits: tuple[RateLimit, ...] = ()
    accepted: bool = False
    """It came after a 200, so the request may be billed."""

    @classmethod
    def read(
        cls, response: httpx.Response, data: Any, text: str, where: str, scrub: Callable[[str], str] = str
    ) -> "Fault | None":
        """None if the response is a JSON object and no error."""
        status, limits = response.status_code, rate_limits(response.headers, data)
        if response.is_success:
            if not isinstance(data, dict):
                return cls(
                    200, f"{_NOT_JSON}{' '.join(scrub(text).split())[:100]!r}", "", where, None, accepted=True
                )
            if not (data := _error_within(data)):
                return None
            # The text may also hold a part of the model's reply.
            text, code = json.dumps(data), data.get("code")
            named = _STATUSES.get(str(code)) or _STATUSES.get(str(data.get("type")), 200)
            status = code if isinstance(code, int) and 400 <= code < 600 else named
        message = " ".join(scrub(_message(data) or text).split())[:400]
        body = scrub(text) if len(text) <= _LONGEST_ERROR else message
        wait = _wait(response, text)
        if response.is_success and status == 429:
            wait = wait or 0  # the headers had left, so that they name no wait says nothing
        return cls(status, message, body, where, wait, limits, response.is_success)

    @property
    def lacks_route(self) -> bool:
        if self.status == 200:
            # A web page, or LM Studio's way to say 404. An object that breaks off is worth another try.
            return bool(re.match(rf"{_NOT_JSON}['\"][^{{'\"]|Unexpected endpoint", self.message))
        missing = self.status in (400, 404, 405, 422, 501) or 300 <= self.status < 400
        return missing and not (_BAD_KEY.search(self.body) or _QUOTA.search(self.body))

    @property
    def refuses_request(self) -> bool:
        """The server objects to the request, and no general rule knows why."""
        error = self.error("", "")
        return self.status in (400, 422) and isinstance(error, SampleError) and error.cause == "rejected"

    @property
    def may_refuse_stream(self) -> bool:
        if self.status in (400, 422, 500) and not self.accepted:
            return self.refuses_request or bool(re.search(r"\bstream", self.message, re.IGNORECASE))
        return self.status in (404, 405, 406, 501) and not self.accepted

    def spent(self) -> LongruleError:
        return LongruleError(f"The quota or credit is spent. {self} Repeat the command once it is back.")

    def __str__(self) -> str:
        return f"{self.where} answered {self.status}: {self.message.rstrip('.') or 'no details'}."

    def error(self, key_advice: str, window_fix: str) -> LongruleError:
        status, body = self.status, self.body
        # A server that is only busy may use the words of a limit. Gemini names a wait for a spent day too.
        passing = status == 503 or (
            status == 429 and self.wait is not None and "minute" in self.message.lower()
        )
        if (passing and "request too large" not in body.lower()) or (status == 500 and _CROWDED.search(body)):
            return self._again()
        if status == 402 and self.wait is not None:
            return self._again()  # OpenRouter, while the requests in flight hold all of the credit
        if _BUDGET.search(body):
            return LongruleError(
                f"The budget that is set at the service for this key is spent. {self} "
                "Raise it there, or wait until it renews, and repeat the command."
            )
        if status == 402 or _QUOTA.search(body):
            return self.spent()
        if status == 429 and "request too large" in body.lower():
            return SampleError(
                "rejected",
                f"{self} One prompt is above your quota for a minute: use shorter lengths, or have it raised.",
            )
        if status == 413:
            return SampleError(
                "too_long", f"{self} Raise the limit on a request's size, or use a shorter length."
            )
        if status not in (401, 429) and _TOO_LONG.search(body):
            return SampleError("too_long", f"{self} {window_fix}".strip())
        if status in (200, 400, 403) and _FILTER.search(body):
            return SampleError("filtered", str(self))
        if status == 403 and _NO_MODEL.search(body):
            return UsageError(f"{self} Check the model's name, and that this key's project may use it.")
        if status in (401, 403) or _BAD_KEY.search(body):
            return LongruleError(f"The key was refused. {self} {key_advice}")
        if status < 500 and _NO_MODEL.search(body):
            return UsageError(f"{self} Check the model's name.")
        if status in (200, 408, 409, 425, 429) or (status >= 500 and status != 501):
            return self._again()
        if status in (404, 405, 501) or status < 400:
            return UsageError(f"{self} Check the model's name and --base-url.")
        return SampleError(
            "rejected", f"{self} --extra-body can change a field of the request, or remove it with null."
        )

    def _again(self) -> RetryError:
        if self.status not in (402, 429):
            return RetryError(str(self), self.wait)
        error = ThrottledError(str(self), self.wait)
        error.rate_limits = self.rate_limits
        return error


def _error_within(data: dict[str, Any]) -> dict[str, Any]:
    """An error that came with a 200: flat, under `error`, or in the first choice."""
    choices = data.get("choices")
    for part in (data, choices[0] if isinstance(choices, list) and choices else None):
        if isinstance(part, dict) and (error := part.get("error")):
            return error if isinstance(error, dict) else {"error": error, "code": part.get("code")}
    return data if data.get("object") == "error" else {}


def _message(data: Any, depth: int = 0) -> str:
    """Servers nest their message in many ways, some as JSON inside a string."""
    if depth > 6:
        return ""
    if isinstance(data, list):
        return _message(data[0], depth + 1) if data else ""
    if isinstance(data, dict):
        key = next((key for key in ("error", "message", "detail", "msg") if data.get(key)), "")
        # FastAPI names the field apart, and OpenRouter keeps the provider's own words apart.
        field, metadata = data.get("loc"), data.get("metadata")
        words = (
            _message(data.get(key), depth + 1),
            str(field[-1]) if isinstance(field, list) and field else "",
            _message(metadata.get("raw"), depth + 1) if isinstance(metadata, dict) else "",
        )
        return ": ".join(filter(None, words))
    try:
        return _message(json.loads(data), depth + 1) if str(data).startswith("{") else str(data or "")
    except ValueError:
        return str(data)


def _wait(response: httpx.Response, text: str) -> float | None:
    number = re.compile(r"[0-9]+(\.[0-9]+)?")
    if number.fullmatch(value := response.headers.get("retry-after-ms", "")):
        return float(value) / 1000
    if number.fullmatch(value := response.headers.get("retry-after", "")):
        return float(value)
    try:
        return max(0.0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
    except (ValueError, TypeError):
        delay = re.search(r'"retryDelay"\s*:\s*"([0-9]+(\.[0-9]+)?)s"', text)
        return float(delay[1]) if delay else None
