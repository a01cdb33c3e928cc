"""OpenAI's Batch API: a file of requests in, and files of replies and errors out."""

from typing import IO, Any
from urllib.parse import quote

from longrule.backends.apis.batches.base import PAGE, BatchApi, BatchState, required
from longrule.core.backend import Reply
from longrule.core.shapes import at, count_at, objects_at, text_at

_ENDED = ("completed", "failed", "expired", "cancelled")


class OpenAiBatches(BatchApi):
    def _entry(self, body: dict[str, Any]) -> dict[str, Any]:
        return {"method": "POST", "url": f"/v1/{self._path}", "body": body}

    def upload(self, name: str, lines: IO[bytes]) -> str:
        files = {"file": (f"{name}.jsonl", lines, "application/jsonl")}
        return required(self.http.ask("POST", "files", data={"purpose": "batch"}, files=files), "id")

    def create(self, name: str, lines: IO[bytes], uploaded: str) -> str:
        body = {
            "input_file_id": uploaded,
            "endpoint": f"/v1/{self._path}",
            "completion_window": "24h",
            "metadata": {"longrule": name},
        }
        return required(self.http.ask("POST", "batches", json=body), "id")

    def page(self, cursor: str) -> tuple[list[BatchState], str]:
        data = self.http.ask("GET", f"batches?limit={PAGE}" + (cursor and f"&after={quote(cursor)}"))
        states = [_state(each) for each in objects_at(data, "data")]
        return states, states[-1].id if states and data.get("has_more") else ""

    def state(self, batch_id: str) -> BatchState:
        return _state(self.http.ask("GET", f"batches/{quote(batch_id, safe='')}"))

    def reply(self, result: dict[str, Any]) -> Reply:
        status, body = count_at(result, "response", "status_code"), at(result, "response", "body")
        if status is None:
            raise self.http.unanswered(text_at(result, "error", "message") or "no details")
        if status != 200 or not isinstance(body, dict):
            raise self.http.error(status, body)
        return self.backend.decode(body)


def _state(data: dict[str, Any]) -> BatchState:
    status, why = required(data, "status"), text_at(data, "errors", "data", 0, "message")
    files = filter(None, (text_at(data, f"{kind}_file_id") for kind in ("output", "error")))
    return BatchState(
        required(data, "id"),
        status in _ENDED,
        f"{status}: {why}" if why else status,
        name=text_at(data, "metadata", "longrule"),
        replies=count_at(data, "request_counts", "completed") or 0,
        results=tuple(f"files/{quote(file, safe='')}/content" for file in files),
    )
