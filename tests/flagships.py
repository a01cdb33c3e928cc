"""A mock of a hosted model that thinks, as OpenAI, Anthropic and Gemini serve one."""

import json
import re
from dataclasses import dataclass, field

from chat_server import needle
from loopback import Answer
from streaming import chat_events, claude_events, gemini_events, sse

_OFF = re.compile(r'"(none|disabled|between_tools)"|"thinkingBudget": 0')
_YES = {"supported": True}


def refusal(message, status=400):
    return Answer({"error": {"type": "invalid_request_error", "message": message}}, status)


@dataclass
class Flagship:
    """It thinks `thinks(prompt's tokens)` tokens, and then answers without fault up to its true `length`."""

    length: int = 10**6
    thinks: object = lambda tokens: 300
    solve: object = needle
    count: object = lambda text: len(text) // 4 + 7
    can_stop: bool = False
    tells: bool = True
    """Its record, and how many tokens it thought."""
    refuses: tuple = ("temperature", "frequency_penalty", "presence_penalty", "chat_template_kwargs")
    most_reply: int = 64_000
    most_a_request: int = 64_000
    """Beyond it, Gemini asks to be continued."""
    fails_when_cut: bool = False
    tier: str | None = None
    answers_as: str | None = None
    contract: object = lambda kind, value: value
    """It is given each request, and each thing that is sent back."""
    bodies: list = field(default_factory=list)

    def __call__(self, call):
        path = call.path.partition("?")[0]
        if call.body is None:
            return self._record(path) if self.tells and "/models/" in path else refusal("No route", 404)
        body, vendor = (
            call.body,
            "openai" if "/chat/" in path else "claude" if "/messages" in path else "gemini",
        )
        turns = body.get("messages") or body["contents"]
        text = turns[0].get("content") or turns[0]["parts"][0]["text"]
        tokens = self.count(text)
        if "count" in path.lower():
            return {"input_tokens": tokens} if vendor == "claude" else {"totalTokens": tokens}
        self.contract(f"{vendor} request", body)
        settings = {name: value for name, value in body.items() if name not in ("messages", "contents")}
        settings |= settings.pop("generationConfig", {})
        limit = next(value for name, value in settings.items() if re.match("max.*okens", name))
        stops = bool(_OFF.search(json.dumps(settings)))
        if flaw := self._flaw(settings, limit, stops, turns):
            return refusal(flaw)
        self.bodies.append(body)
        wanted = 0 if stops else self.thinks(tokens)
        if "continuationToken" in body:
            wanted -= self.most_a_request
        thought = min(wanted, limit, self.most_a_request)
        cut = wanted + 10 > min(limit, self.most_a_request)
        if cut and self.fails_when_cut:
            return refusal(
                "Could not finish the message because max_tokens or model output limit was reached."
            )
        answer = "" if cut else self.solve(text) if tokens <= self.length else "It is not there."
        name = self.answers_as or body.get("model") or re.search(r"models/(.*):", path)[1]
        write, events = {
            "openai": (self._chat, chat_events),
            "claude": (self._claude, claude_events),
            "gemini": (self._gemini, gemini_events),
        }[vendor]
        reply = self.contract(
            f"{vendor} reply", write(name, answer, tokens, thought, thought + 10 * (not cut))
        )
        if not (body.get("stream") or "stream" in path):
            return reply
        return sse(
            [
                each if isinstance(each, str) else self.contract(f"{vendor} event", each)
                for each in events(reply)
            ]
        )

    def _flaw(self, settings, limit, stops, turns):
        if stops and not self.can_stop:
            return "This model's thinking cannot be turned off."
        if '"minimal"' in json.dumps(settings):
            return "Unsupported value: the effort 'minimal'."
        if len(turns) > 1:
            return "This model does not support prefill."
        if limit > self.most_reply:
            return f"max_tokens: {limit} > {self.most_reply}"
        return next((f"Unsupported parameter: '{name}'." for name in self.refuses if name in settings), None)

    def _record(self, path):
        name = path.rpartition("/")[2]
        if "v1beta" in path:
            return self.contract("gemini model", {"name": name, "inputTokenLimit": 10**6, "thinking": True})
        if name.startswith("gpt"):
            return self.contract(
                "openai model", {"id": name, "created": 1, "object": "model", "owned_by": "openai"}
            )
        no = {"supported": False}
        types = {
            "adaptive": _YES,
            "enabled": no,
            "between_tools": no,
            "disabled": {"supported": self.can_stop},
        }
        effort = _YES | dict.fromkeys(("low", "medium", "high", "max"), _YES)
        return {
            "id": name,
            "lifecycle": "active",
            "max_input_tokens": 10**6,
            "capabilities": {
                "thinking": self.contract("claude thinking", _YES | {"types": types}),
                "effort": self.contract("claude effort", effort),
            },
        }

    def _chat(self, name, answer, tokens, thought, written):
        usage = {"prompt_tokens": tokens, "completion_tokens": written, "total_tokens": tokens + written}
        message = {"role": "assistant", "content": answer}
        return {
            "id": "c",
            "object": "chat.completion",
            "created": 1,
            "model": name,
            "service_tier": self.tier,
            "choices": [{"index": 0, "message": message, "finish_reason": "stop" if answer else "length"}],
            "usage": usage
            | ({"completion_tokens_details": {"reasoning_tokens": thought}} if self.tells else {}),
        }

    def _claude(self, name, answer, tokens, thought, written):
        usage = {"input_tokens": tokens, "output_tokens": written}
        blocks = [{"type": "thinking", "thinking": "", "signature": "s"}] if thought else []
        return {
            "id": "m",
            "type": "message",
            "role": "assistant",
            "model": name,
            "content": [*blocks, {"type": "text", "text": answer}] if answer else blocks,
            "stop_reason": "end_turn" if answer else "max_tokens",
            "usage": usage | ({"output_tokens_details": {"thinking_tokens": thought}} if self.tells else {}),
        }

    def _gemini(self, name, answer, tokens, thought, written):
        candidate = {"content": {"role": "model", "parts": [{"text": answer}] if answer else []}}
        if not answer and thought == self.most_a_request:
            candidate |= {"finishReason": "CONTINUATION", "continuationToken": "bW9yZQ=="}
        usage = {
            "promptTokenCount": tokens,
            "thoughtsTokenCount": thought,
            "candidatesTokenCount": written - thought,
        }
        return {
            "candidates": [{"finishReason": "STOP" if answer else "MAX_TOKENS"} | candidate],
            "usageMetadata": usage,
            "modelVersion": name,
        }
