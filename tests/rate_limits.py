"""Rate limits as the vendors document them, for a mock server or a simulation."""

import math
import threading
from dataclasses import dataclass

from loopback import Answer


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
        """The share of the limit used from the first request to the last, leaving out the first minute's burst."""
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
        name = {"openai": "x-ratelimit-{}-tokens", "anthropic": "anthropic-ratelimit-input-tokens-{}"}.get(self.style)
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
