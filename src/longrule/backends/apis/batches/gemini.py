"""Gemini's batches: a file goes up by the Files API, and a batch is a long-running operation."""

import io
from typing import IO, Any
from urllib.parse import quote

from longrule.backends.apis.batches.base import PAGE, BatchApi, BatchState, required
from longrule.backends.apis.batches.transfer import lines_of, size_of
from longrule.core.backend import Reply
from longrule.core.shapes import at, count_at, objects_at, text_at

_ENDED = ("succeeded", "failed", "cancelled", "expired")
_STATUSES = {3: 400, 5: 404, 8: 429, 9: 400}
"""From gRPC's codes."""


class GeminiBatches(BatchApi):
    id_field = "key"

    def _entry(self, body: dict[str, Any]) -> dict[str, Any]:
        return {"request": body}

    def _beside(self, service: str, route: str) -> str:
        """Uploads and downloads have the same routes under a prefix."""
        return f"../{service}/{self.backend.client.url.path.rpartition('/')[2]}/{route}"

    def upload(self, name: str, lines: IO[bytes]) -> str:
        size = str(size_of(lines))
        start = {
            "X-Goog-Upload-Protocol": "resumable",
            "X-Goog-Upload-Command": "start",
            "X-Goog-Upload-Header-Content-Length": size,
            "X-Goog-Upload-Header-Content-Type": "application/jsonl",
        }
        file = {"file": {"displayName": name}}
        told = self.http.send("POST", self._beside("upload", "files"), io.BytesIO(), json=file, headers=start)
        whole = {
            "X-Goog-Upload-Command": "upload, finalize",
            "X-Goog-Upload-Offset": "0",
            "Content-Length": size,
        }
        url = required(dict(told), "x-goog-upload-url")
        return required(self.http.ask("POST", url, content=lines_of(lines), headers=whole), "file", "name")

    def create(self, name: str, lines: IO[bytes], uploaded: str) -> str:
        route = f"{self._path.rpartition(':')[0]}:batchGenerateContent"
        body = {"batch": {"displayName": name, "inputConfig": {"fileName": uploaded}}}
        return required(self.http.ask("POST", route, json=body), "name")

    def page(self, cursor: str) -> tuple[list[BatchState], str]:
        data = self.http.ask("GET", f"batches?pageSize={PAGE}" + (cursor and f"&pageToken={quote(cursor)}"))
        return [self._state(each) for each in objects_at(data, "operations")], text_at(data, "nextPageToken")

    def state(self, batch_id: str) -> BatchState:
        return self._state(self.http.ask("GET", quote(batch_id)))

    def _state(self, data: dict[str, Any]) -> BatchState:
        # The API says BATCH_STATE_RUNNING, and its guide JOB_STATE_RUNNING.
        status = text_at(data, "metadata", "state").rpartition("_")[2].lower()
        why = text_at(data, "error", "message")
        file = text_at(data, "metadata", "output", "responsesFile") or text_at(
            data, "response", "responsesFile"
        )
        counted = str(at(data, "metadata", "batchStats", "successfulRequestCount"))  # 64 bits come as text
        return BatchState(
            required(data, "name"),
            status in _ENDED or data.get("done") is True,
            f"{status}: {why}" if why else status,
            name=text_at(data, "metadata", "displayName"),
            # One that ends in any other way may keep none of its replies.
            replies=(int(counted) if counted.isdecimal() else int(not file)) if status == "succeeded" else 0,
            results=(self._beside("download", f"{quote(file)}:download?alt=media"),) if file else (),
        )

    def reply(self, result: dict[str, Any]) -> Reply:
        if isinstance(response := result.get("response"), dict):
            return self.backend.decode(response)
        error = result.get("error") or result.get("status")
        code = count_at(error, "code") or 500
        raise self.http.error(_STATUSES.get(code, code), {"error": error})
