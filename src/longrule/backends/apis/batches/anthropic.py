"""Anthropic's Message Batches: the requests go inline, and a batch carries no name of ours."""

from collections.abc import Iterator
from typing import IO, Any
from urllib.parse import quote

from longrule.backends.apis.batches.base import PAGE, BatchApi, BatchState, required
from longrule.backends.apis.batches.transfer import lines_of, size_of
from longrule.core.backend import Reply
from longrule.core.shapes import at, count_at, objects_at, text_at

_ROUTE = "messages/batches"
_START, _END = b'{"requests":[', b"]}"
_COUNTS = ("processing", "succeeded", "errored", "canceled", "expired")
_STATUSES = {"invalid_request_error": 400, "billing_error": 402, "not_found_error": 404}


class AnthropicBatches(BatchApi):
    keeps_names = False

    def _entry(self, body: dict[str, Any]) -> dict[str, Any]:
        return {"params": body}

    def upload(self, name: str, lines: IO[bytes]) -> str:
        return ""

    def create(self, name: str, lines: IO[bytes], uploaded: str) -> str:
        def body() -> Iterator[bytes]:
            for number, line in enumerate(lines_of(lines)):
                yield (b"," if number else _START) + line[:-1]
            yield _END

        size = len(_START) + size_of(lines) - 1 + len(_END)
        headers = {"Content-Type": "application/json", "Content-Length": str(size)}
        return required(self.http.ask("POST", _ROUTE, content=body(), headers=headers), "id")

    def page(self, cursor: str) -> tuple[list[BatchState], str]:
        data = self.http.ask("GET", f"{_ROUTE}?limit={PAGE}" + (cursor and f"&after_id={quote(cursor)}"))
        states = [self._state(each) for each in objects_at(data, "data")]
        return states, states[-1].id if states and data.get("has_more") else ""

    def state(self, batch_id: str) -> BatchState:
        return self._state(self.http.ask("GET", f"{_ROUTE}/{quote(batch_id, safe='')}"))

    def _state(self, data: dict[str, Any]) -> BatchState:
        batch_id, status = required(data, "id"), required(data, "processing_status")
        # Behind a gateway, the address that it names is Anthropic's own.
        if not self.http.is_own(results := text_at(data, "results_url")):
            results = f"{_ROUTE}/{quote(batch_id, safe='')}/results"
        return BatchState(
            batch_id,
            status == "ended",
            status,
            requests=sum(count_at(data, "request_counts", kind) or 0 for kind in _COUNTS),
            replies=count_at(data, "request_counts", "succeeded") or 0,
            results=(results,),
        )

    def reply(self, result: dict[str, Any]) -> Reply:
        kind, message = text_at(result, "result", "type"), at(result, "result", "message")
        if kind == "errored":
            error = at(result, "result", "error")
            raise self.http.error(_STATUSES.get(text_at(error, "error", "type"), 500), error)
        if not isinstance(message, dict):
            raise self.http.unanswered(kind)
        return self.backend.decode(message)
