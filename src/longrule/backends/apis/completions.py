"""OpenAI's chat completions format, which most services speak."""

from typing import Any, ClassVar

from longrule.backends.apis.base import ChatApi
from longrule.backends.apis.caching import user_turn
from longrule.backends.apis.reading import joined, malformed, unfinished, written
from longrule.backends.apis.refusals import LIMITS
from longrule.backends.logprobs import from_steps
from longrule.core.backend import Finish, Reply, Request
from longrule.core.errors import SampleError
from longrule.core.shapes import at, count_at, objects_at, text_at

EXPLICIT_CACHE = {"prompt_cache_options": {"mode": "explicit"}}
"""For models that bill cache writes. It limits them to what is marked: shared haystacks."""
GREEDY = {"temperature": 0, "frequency_penalty": 0, "presence_penalty": 0}
_STOPS = ("stop", "eos", "eos_token", "end_turn", "stop_sequence", "tool_calls", "function_call")


class ChatCompletions(ChatApi):
    offers_logprobs: ClassVar[bool] = False

    def _base_path(self, path: str) -> str:
        return path.removesuffix("/chat/completions")

    def _limit_name(self) -> str:
        return "max_tokens"

    def _cache_mark(self) -> dict[str, Any] | None:
        """None where caching needs no mark: some servers put a line break between blocks of text."""
        return None

    def _decode(self, data: dict[str, Any]) -> Reply:
        return read_reply(data)

    def _encode(self, request: Request) -> tuple[str, dict[str, Any]]:
        limit = self._limit_name()
        if limit in self.client.extra and self.client.extra[limit] is None:
            # The limit differs by task, so --extra-body could not give it under the other name.
            limit = next(name for name in LIMITS if name != limit)
        body = {"model": self.name, **self.setup.fields, limit: request.max_tokens}
        self._sent[limit] = request.max_tokens
        if request.top_logprobs and self.offers_logprobs:
            body |= {"logprobs": True, "top_logprobs": request.top_logprobs}
        messages = [*request.earlier_turns(), user_turn(request, self._cache_mark())]
        return "chat/completions", body | {"messages": messages}


def read_reply(data: dict[str, Any]) -> Reply:
    choice, usage = at(data, "choices", 0), data.get("usage")
    finish = _finish(choice)
    text, thinking = _content(at(choice, "message"), finish)
    prompt, output = count_at(usage, "prompt_tokens"), count_at(usage, "completion_tokens")
    thought = count_at(usage, "completion_tokens_details", "reasoning_tokens") or count_at(
        usage, "reasoning_tokens"
    )
    if prompt and thought and count_at(usage, "total_tokens") == prompt + (output or 0) + thought:
        output = (output or 0) + thought  # this server counts thinking apart
    return Reply(
        text,
        finish,
        prompt_tokens=prompt,
        output_tokens=written(output, prompt, text + thinking, finish),
        thinking=thinking,
        thinking_tokens=thought,
        cached_tokens=count_at(usage, "prompt_tokens_details", "cached_tokens"),
        cache_write_tokens=count_at(usage, "prompt_tokens_details", "cache_write_tokens"),
        snapshot=text_at(data, "model") or None,
        logprobs=from_steps(at(choice, "logprobs", "content")),
        system_fingerprint=text_at(data, "system_fingerprint") or None,
        tier=text_at(data, "service_tier") or None,
    )


def _finish(choice: Any) -> Finish:
    if not isinstance(choice, dict):
        raise malformed("no choices")
    reason = choice.get("finish_reason")
    if text_at(choice, "message", "refusal") or "refusal" in (reason, choice.get("native_finish_reason")):
        return "refusal"
    if reason == "content_filter":
        raise SampleError("filtered", "The provider's content filter stopped the reply.")
    if reason in ("length", "max_tokens"):
        return "length"
    # Small servers name no reason, but an empty reply needs one to be believed.
    if reason in _STOPS or (reason is None and text_at(choice, "message", "content")):
        return "stop"
    raise unfinished(str(reason))


def _content(message: Any, finish: Finish) -> tuple[str, str]:
    """The answer, and the thinking."""
    if not isinstance(message, dict):
        raise malformed("a choice without a message")
    content = message.get("content")
    thinking = text_at(message, "reasoning_content") or text_at(message, "reasoning")
    if isinstance(content, list):
        parts = objects_at(content)
        if len(parts) != len(content):
            raise malformed("content that is not text")
        for part in parts:
            thinking += text_at(part, "thinking") or joined(objects_at(part, "thinking"))
        return joined([part for part in parts if part.get("type") == "text"]), thinking
    if content is not None and not isinstance(content, str):
        raise malformed("content that is not text")
    if "content" not in message and finish == "stop" and not thinking:
        raise malformed("a message without content")
    return content or text_at(message, "refusal"), thinking
