"""Rate limits as the vendors document them, for a mock server or a simulation."""

import math
import threading
import time
from dataclasses import dataclass

from chat_server import needle
from loopback import Answer
from streaming import chat_events, claude_events, gemini_events, sse


@dataclass
class Limiter:
    """`style` is how it words its answers. It refills steadily, unless it counts a `window` of 60 seconds."""

    style: str
    limit: int = 500_000
    window: bool = False
    counts_refusals: bool = False
    names_wait: bool = True

    def __post_init__(self):
        self.level, self.at, self.counted = self.limit, None, []
        self.passed, self.refusals = [], 0
        self._lock = threading.Lock()

    def admit(self, tokens, now):
        """The refusal or None, and the headers."""
        with self._lock:
            if self.window:
                self.counted = [each for each in self.counted if each[0] > now - 60]
                self.level = self.limit - sum(size for _, size in self.counted)
            elif self.at is not None:
                self.level = min(self.limit, self.level + (now - self.at) * self.limit / 60)
            self.at, fits = now, tokens <= self.level
            if fits or self.counts_refusals:
                self.level -= tokens
                self.counted.append((now, tokens))
            if fits:
                self.passed.append((now, tokens))
                return None, self._headers()
            self.refusals += 1
            return self._refusal(math.ceil(self._wait(tokens, now))), self._headers()

    def use(self):
        """The share of what the limit allows from the first request to the last, with its first minute in full."""
        minutes = (self.passed[-1][0] - self.passed[0][0]) / 60
        return sum(tokens for _, tokens in self.passed) / (self.limit * (minutes + 1))

    def _wait(self, tokens, now):
        lacking = min(tokens, self.limit) - self.level
        if not self.window:
            return max(1, lacking * 60 / self.limit)
        for at, size in self.counted:
            if (lacking := lacking - size) <= 0:
                return at + 60 - now
        return 60

    def _headers(self):
        name = {"openai": "x-ratelimit-{}-tokens", "anthropic": "anthropic-ratelimit-input-tokens-{}"}.get(
            self.style
        )
        left = str(max(0, int(self.level)))
        return {name.format("limit"): str(self.limit), name.format("remaining"): left} if name else {}

    def _refusal(self, wait):
        if self.style == "gemini":
            quota = {"quotaId": "GenerateContentInputTokensPerModelPerMinute", "quotaValue": str(self.limit)}
            details = [{"violations": [quota]}, {"retryDelay": f"{wait}s"}]
            error = {"code": 429, "message": "You exceeded your current quota.", "details": details}
            return Answer({"error": error}, 429)
        headers = self._headers() | ({"retry-after": str(wait)} if self.names_wait else {})
        return Answer({"error": {"type": "rate_limit_error", "message": "Rate limit reached."}}, 429, headers)


SERVICES = {
    "OpenAI: headers, and refusals count": {"style": "openai", "counts_refusals": True},
    "Anthropic: headers": {"style": "anthropic"},
    "Gemini: no headers": {"style": "gemini"},
    "no headers, and refusals count": {"style": "bare", "counts_refusals": True},
    "no headers, and no Retry-After": {"style": "bare", "names_wait": False},
    "Gemini, by a strict 60 s window": {"style": "gemini", "window": True},
}


class LimitedService:
    """A handler for `loopback.serve` in the vendors' three formats, streamed or not. Its "model" reads the needle."""

    def __init__(self, limiter, count, clock, seconds=0):
        self.limiter, self.count, self.clock, self.seconds = limiter, count, clock, seconds

    def __call__(self, call):
        gemini, claude = "enerateContent" in call.path, call.path.endswith("/messages")
        if not (gemini or claude or call.path.endswith("/chat/completions")):
            return Answer({}, 404)
        text = call.body["contents"][0]["parts"][0]["text"] if gemini else call.body["messages"][0]["content"]
        tokens = self.count(text)
        refusal, headers = self.limiter.admit(tokens, self.clock())
        if refusal:
            return refusal
        time.sleep(self.seconds * tokens / 131_072)
        if gemini:
            candidate = {"content": {"parts": [{"text": needle(text)}]}, "finishReason": "STOP"}
            body = {"candidates": [candidate], "usageMetadata": {"promptTokenCount": tokens}}
        elif claude:
            usage = {"input_tokens": tokens, "output_tokens": 5}
            body = {
                "content": [{"type": "text", "text": needle(text)}],
                "stop_reason": "end_turn",
                "usage": usage,
            }
        else:
            choice = {"message": {"content": needle(text)}, "finish_reason": "stop"}
            body = {"choices": [choice], "usage": {"prompt_tokens": tokens, "completion_tokens": 5}}
        events = gemini_events if gemini else claude_events if claude else chat_events
        answer = sse(events(body)) if call.body.get("stream") or ":stream" in call.path else Answer(body)
        answer.headers |= headers
        return answer
