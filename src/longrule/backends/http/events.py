"""Folding each vendor's stream of events back into the body of its ordinary reply."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from sseclient import SSEClient

from longrule.core.errors import RetryError
from longrule.core.shapes import at, count_at, objects_at, text_at

Json = dict[str, Any]
Fold = Callable[[list[Json]], Json]
_FIRST_LINE = re.compile(rb"(\xef\xbb\xbf)?\s*(data|event|id|retry)?:")
"""Gateways mislabel streams, so the content type is not asked."""
_DONE: Json = {"type": "[DONE]"}
_CHAT_TEXTS = ("content", "refusal", "reasoning", "reasoning_content")


class BrokenStreamError(RetryError):
    def __init__(self, flaw: str, *, ended: bool = False) -> None:
        super().__init__(
            f"The reply's stream {flaw}. If this lasts, turn streaming off with --extra-body '{{\"stream\": null}}'."
        )
        self.ended = ended
        """The server took it for finished, so it may always stream like this."""


def fold_stream(content: bytes, fold: Fold) -> bytes:
    """An error among the events becomes the body. What is no stream stays as it is."""
    if not _FIRST_LINE.match(content):
        return content
    events = []
    for event in _events(content):
        if event.get("error") or at(event, "choices", 0, "error") or event.get("object") == "error":
            return json.dumps(event).encode()
        events.append(event)
    return json.dumps(fold(events)).encode()


def _events(content: bytes) -> Iterator[Json]:
    for event in SSEClient(each for each in [content]).events():
        text = event.data.strip()
        try:
            data = _DONE if text == "[DONE]" else json.loads(text)
        except (ValueError, RecursionError):
            if event.event in ("message", "content_block_delta") and text.startswith("{"):
                raise BrokenStreamError("has an event that breaks off") from None
            data = None
        if event.event == "error" and not at(data, "error"):
            data = {"error": data or text or "no details"}
        if isinstance(data, dict):
            yield data


def _given(fields: Any, *but: str) -> Json:
    """Later events repeat a field as null or empty, which must not undo it."""
    items = fields.items() if isinstance(fields, dict) else ()
    return {name: value for name, value in items if value not in (None, "") and name not in but}


def chat_completion(events: list[Json]) -> Json:
    body: Json = {}
    choice: Json = {}
    pieces: dict[str, list[Any]] = {"content": []}
    for event in events:
        if "choices" in event or "usage" in event:
            body |= _given(event)
            choice |= _given(at(event, "choices", 0), "delta")
            for name, piece in _given(at(event, "choices", 0, "delta")).items():
                if name in _CHAT_TEXTS:
                    pieces.setdefault(name, []).append(piece)
    closed, finished = _DONE in events, "finish_reason" in choice
    if not (closed and finished):
        raise BrokenStreamError("ended without its closing event", ended=closed or finished)
    message = {name: _joined(each) for name, each in pieces.items()}
    return body | {"choices": [{"message": message} | choice]}


def _joined(pieces: list[Any]) -> str | list[Any]:
    """Some services send lists of typed parts between the plain pieces."""
    if all(isinstance(piece, str) for piece in pieces):
        return "".join(pieces)
    lists = (piece if isinstance(piece, list) else [{"type": "text", "text": piece}] for piece in pieces)
    return [part for each in lists for part in each]


def anthropic_message(events: list[Json]) -> Json:
    body: Json = {}
    usage: Json = {}
    blocks: dict[int | None, Json] = {}
    kinds = [event.get("type") for event in events]
    if "message_start" not in kinds or "message_stop" not in kinds:
        raise BrokenStreamError("ended without its closing event")
    for kind, event in zip(kinds, events, strict=True):
        if kind == "message_start":
            body, usage = _given(event.get("message")), _given(at(event, "message", "usage"), "output_tokens")
        elif kind == "content_block_start":
            blocks[count_at(event, "index")] = {"text": ""} | _given(event.get("content_block"))
        elif kind == "content_block_delta" and at(event, "delta", "type") in ("text_delta", "thinking_delta"):
            name = event["delta"]["type"].removesuffix("_delta")
            block, piece = blocks.get(count_at(event, "index")), event["delta"].get(name)
            if block is None or not isinstance(piece, str):
                raise BrokenStreamError("has text that belongs to no block")
            block[name] = text_at(block, name) + piece
        elif kind == "message_delta":
            body |= _given(event.get("delta"))
            usage |= _given(event.get("usage"))  # running totals
    return body | {"content": list(blocks.values()), "usage": usage}


def gemini_content(events: list[Json]) -> Json:
    body: Json = {}
    candidate: Json = {}
    usage: Json = {}
    parts: list[Json] = []
    for event in events:
        body |= _given(event)
        usage |= _given(event.get("usageMetadata"))
        candidate |= _given(at(event, "candidates", 0))
        parts += objects_at(event, "candidates", 0, "content", "parts")
    if "finishReason" not in candidate and not at(body, "promptFeedback", "blockReason"):
        raise BrokenStreamError("ended without its closing event")
    return body | {"candidates": [candidate | {"content": {"parts": parts}}], "usageMetadata": usage}
