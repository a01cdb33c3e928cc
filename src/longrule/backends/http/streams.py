"""Sending a prompt. A long request is streamed, as a proxy cuts a connection that stays silent."""

from longrule.backends.http import events
from longrule.backends.http.client import Body, HttpClient
from longrule.backends.http.events import BrokenStreamError, Fold, Json
from longrule.backends.http.faults import Fault
from longrule.core.backend import Request
from longrule.core.shapes import at

_LONG_MESSAGE, _LONG_REPLY = 30_000, 1000
"""Characters, and tokens."""
_ODD_STREAMS = 2


class Streamer:
    """A server that refuses streams, or only ever ends them oddly, gets ordinary requests from then on."""

    def __init__(self, client: HttpClient) -> None:
        self._client = client
        self._declined = "stream" in client.extra
        self._odd = 0
        self._has_streamed = False
        self._gives_usage = True

    def post(self, path: str, body: Json, request: Request) -> Body:
        long = (
            len(request.text if request.history else request.message) >= _LONG_MESSAGE
            or request.max_tokens >= _LONG_REPLY
        )
        able = self._has_streamed or not (self._declined or self._odd >= _ODD_STREAMS)
        streamed = long and able and not request.top_logprobs and _as_stream(path, body)
        if streamed:
            answer = self._stream(*streamed, request.timeout)
            if not isinstance(answer, Fault):
                return answer
            if self._has_streamed or not answer.may_refuse_stream:
                raise self._client.error(answer)
        answer = self._client.ask("POST", path, body, request.timeout)
        if isinstance(answer, Fault):
            raise self._client.error(answer)
        self._declined |= bool(streamed)
        self._gives_usage = _has_usage(answer.data)
        return answer

    def _stream(self, path: str, body: Json, fold: Fold, timeout: float) -> Body | Fault:
        def whole(received: list[Json]) -> Json:
            data = fold(received)
            # Without the prompt's count, a server that cuts prompts would go unnoticed.
            if self._gives_usage and not _has_usage(data) and not _is_filtered(data):
                raise BrokenStreamError("has no count of its tokens", ended=True)
            self._has_streamed = True
            return data

        try:
            return self._client.ask("POST", path, body, timeout, whole)
        except BrokenStreamError as error:
            self._odd += error.ended
            raise


def _as_stream(path: str, body: Json) -> tuple[str, Json, Fold] | None:
    if path == "chat/completions":
        return (
            path,
            body | {"stream": True, "stream_options": {"include_usage": True}},
            events.chat_completion,
        )
    if path == "messages":
        return path, body | {"stream": True}, events.anthropic_message
    if path.endswith(":generateContent"):
        return (
            path.removesuffix(":generateContent") + ":streamGenerateContent?alt=sse",
            body,
            events.gemini_content,
        )
    return None


def _has_usage(data: Json) -> bool:
    return bool(data.get("usage") or data.get("usageMetadata"))


def _is_filtered(data: Json) -> bool:
    """A filter ends a stream on the spot."""
    return (
        bool(at(data, "promptFeedback", "blockReason"))
        or at(data, "choices", 0, "finish_reason") == "content_filter"
    )
