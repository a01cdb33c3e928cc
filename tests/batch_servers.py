"""Mocks of the three vendors' batch APIs. Their "model" reads the first needle, and they keep a bill.

`make test-batches` holds what they take and send to the vendors' own SDKs.
"""

import json
from collections import Counter
from dataclasses import dataclass, field
from email.parser import BytesParser
from urllib.parse import parse_qsl, urlsplit

from chat_server import needle
from loopback import Answer

WHEN = "2026-12-01T00:00:00Z"


@dataclass
class Batch:
    id: str
    name: str
    requests: dict
    """By label."""
    status: str = "running"
    """Then done, failed, expired or cancelled."""
    results: list = field(default_factory=list)
    replies: int = 0


def lines(rows):
    return b"".join(json.dumps(row, ensure_ascii=False).encode() + b"\n" for row in rows)


class Vendor:
    """`fault(call)` gives an answer instead, and `after(call)` once the request has had its effect."""

    page_size = 2

    def __init__(self, count):
        self.count, self.answer, self.snapshot = count, needle, "m-2026-01"
        self.batches, self.files = {}, {}
        self.billed, self.live = Counter(), []
        """The prompts of batches, when they are made; and those of ordinary requests."""
        self.fault = self.after = lambda call: None
        self.url = ""

    def __call__(self, call):
        if fault := self.fault(call):
            return fault
        parts = urlsplit(call.path)
        answer = self.route(call, parts.path, dict(parse_qsl(parts.query)))
        return self.after(call) or answer or Answer(self.error(404, "Not found"), 404)

    def add(self, name, requests):
        batch = Batch(f"{self.prefix}{len(self.batches)}", name, requests)
        self.batches[batch.id] = batch
        self.billed.update(map(self.prompt, requests.values()))
        return self.shown(batch)

    def add_foreign(self, size):
        self.add("", {f"other-{n}": self.request(f"Another run's prompt {n}") for n in range(size)})
        self.billed = Counter({text: n for text, n in self.billed.items() if not text.startswith("Another")})

    def end(self, status="done", *, answered=None, refused=0, only=None):
        """Of each running batch, the first are `refused`, the next `answered`, and the rest never reached."""
        for batch in list(self.batches.values())[:only]:
            if batch.status != "running":
                continue
            batch.status = status
            for place, (label, body) in enumerate(batch.requests.items()):
                if place < refused:
                    batch.results.append(self.refusal(label, self.error(400, "prompt is too long")))
                elif answered is None or place < refused + answered:
                    batch.results.append(self.result(label, self.reply(body)))
                    batch.replies += 1
                    continue
                elif row := self.unreached(label, status):
                    batch.results.append(row)
                self.billed[self.prompt(body)] -= 1
            batch.results.reverse()

    def listed(self, cursor):
        newest = list(reversed(self.batches))
        start = newest.index(cursor) + 1 if cursor else 0
        page = newest[start : start + self.page_size]
        return [self.shown(self.batches[each]) for each in page], page, start + len(page) < len(newest)

    def ordinary(self, body):
        self.live.append(self.prompt(body))
        return self.reply(body)

    def prompt(self, body):
        content = body["messages"][0]["content"]
        return content if isinstance(content, str) else "".join(block["text"] for block in content)

    def request(self, text):
        return {"model": "m", "max_tokens": 1, "messages": [{"role": "user", "content": text}]}

    def page(self, cursor):
        data, ids, more = self.listed(cursor)
        first, last = (ids[0], ids[-1]) if ids else (None, None)
        return {"data": data, "first_id": first, "last_id": last, "has_more": more}


class OpenAi(Vendor):
    scheme, base, prefix = "openai", "/v1", "batch_"

    def creates(self, call):
        return (call.method, call.path) == ("POST", "/v1/batches")

    def route(self, call, path, query):
        match call.method, path.split("/")[2:]:
            case "POST", ["chat", "completions"]:
                return self.ordinary(call.body)
            case "POST", ["files"]:
                form = BytesParser().parsebytes(
                    f"Content-Type: {call.headers['content-type']}\n\n".encode() + call.body
                )
                parts = {p.get_param("name", header="content-disposition"): p for p in form.get_payload()}
                assert parts["purpose"].get_payload() == "batch"
                name = f"file-{len(self.files)}"
                self.files[name] = content = parts["file"].get_payload(decode=True)
                known = {"filename": parts["file"].get_filename(), "purpose": "batch", "status": "processed"}
                return {"id": name, "object": "file", "bytes": len(content), "created_at": 1, **known}
            case "POST", ["batches"]:
                rows = list(map(json.loads, self.files[call.body["input_file_id"]].splitlines()))
                assert {(row["method"], row["url"]) for row in rows} == {("POST", call.body["endpoint"])}
                return self.add(
                    call.body["metadata"]["longrule"], {row["custom_id"]: row["body"] for row in rows}
                )
            case "GET", ["batches"]:
                return {"object": "list", **self.page(query.get("after"))}
            case "GET", ["batches", name] if name in self.batches:
                return self.shown(self.batches[name])
            case "GET", ["files", name, "content"]:
                _, kind, batch = name.split("-")
                return lines(self.split(self.batches[batch])[kind])

    def split(self, batch):
        good = [row for row in batch.results if (row["response"] or {}).get("status_code") == 200]
        return {"output": good, "error": [row for row in batch.results if row not in good]}

    def shown(self, batch):
        files = {
            f"{kind}_file_id": f"file-{kind}-{batch.id}" if rows else None
            for kind, rows in self.split(batch).items()
        }
        error = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached."}
        failed = len(batch.results) - batch.replies
        return {
            "id": batch.id,
            "object": "batch",
            "completion_window": "24h",
            "created_at": 1,
            "endpoint": "/v1/chat/completions",
            "input_file_id": "file-0",
            "status": {"running": "in_progress", "done": "completed"}.get(batch.status, batch.status),
            "metadata": {"longrule": batch.name} if batch.name else None,
            "request_counts": {"total": len(batch.requests), "completed": batch.replies, "failed": failed},
            "errors": {"object": "list", "data": [error]} if batch.status == "failed" else None,
            **files,
        }

    def reply(self, body):
        text = self.prompt(body)
        message = {"role": "assistant", "content": self.answer(text)}
        return {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 1,
            "model": self.snapshot,
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {
                "prompt_tokens": (n := self.count(text)),
                "completion_tokens": 10,
                "total_tokens": n + 10,
            },
        }

    def error(self, status, message):
        return {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": None}}

    def result(self, label, body, status=200):
        response = {"status_code": status, "request_id": "req_1", "body": body}
        return {"id": "batch_req_1", "custom_id": label, "response": response, "error": None}

    def refusal(self, label, error):
        return self.result(label, error, 400)

    def unreached(self, label, status):
        error = {"code": f"batch_{status}", "message": f"The batch was {status}."}
        return status != "failed" and {
            "id": "batch_req_1",
            "custom_id": label,
            "response": None,
            "error": error,
        }


class Anthropic(Vendor):
    scheme, base, prefix = "anthropic", "", "msgbatch_"

    def creates(self, call):
        return (call.method, call.path) == ("POST", "/v1/messages/batches")

    def route(self, call, path, query):
        match call.method, path.split("/")[2:]:
            case "POST", ["messages"]:
                return self.ordinary(call.body)
            case "POST", ["messages", "count_tokens"]:
                return {"input_tokens": self.count(self.prompt(call.body))}
            case "POST", ["messages", "batches"]:
                return self.add("", {row["custom_id"]: row["params"] for row in call.body["requests"]})
            case "GET", ["messages", "batches"]:
                return self.page(query.get("after_id"))
            case "GET", ["messages", "batches", name] if name in self.batches:
                return self.shown(self.batches[name])
            case "GET", ["messages", "batches", name, "results"]:
                return lines(self.batches[name].results)

    def shown(self, batch):
        ended = batch.status != "running"
        counts = dict.fromkeys(("succeeded", "errored", "canceled", "expired"), 0)
        counts |= Counter(row["result"]["type"] for row in batch.results)
        counts["succeeded"] = batch.replies
        return {
            "id": batch.id,
            "type": "message_batch",
            "created_at": WHEN,
            "expires_at": WHEN,
            "processing_status": "ended" if ended else "in_progress",
            "request_counts": {"processing": 0 if ended else len(batch.requests), **counts},
            "results_url": f"{self.url}/v1/messages/batches/{batch.id}/results" if ended else None,
        }

    def reply(self, body):
        text = self.prompt(body)
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": self.snapshot,
            "content": [{"type": "text", "text": self.answer(text)}],
            "stop_reason": "end_turn",
            "usage": {"input_tokens": self.count(text), "output_tokens": 10},
        }

    def error(self, status, message):
        kind = {400: "invalid_request_error", 404: "not_found_error"}.get(status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": message}}

    def result(self, label, body):
        return {"custom_id": label, "result": {"type": "succeeded", "message": body}}

    def refusal(self, label, error):
        return {"custom_id": label, "result": {"type": "errored", "error": error}}

    def unreached(self, label, status):
        if status == "failed":
            return self.refusal(label, self.error(500, "Internal error"))
        return {"custom_id": label, "result": {"type": status.replace("ll", "l")}}


class Gemini(Vendor):
    scheme, base, prefix = "gemini", "", "batches/b"

    def creates(self, call):
        return call.path.endswith(":batchGenerateContent")

    def route(self, call, path, query):
        match call.method, path.replace(":", "/").split("/")[1:]:
            case "POST", ["v1beta", "models", _, "generateContent"]:
                return self.ordinary(call.body)
            case "POST", ["v1beta", "models", _, "countTokens"]:
                return {"totalTokens": self.count(self.prompt(call.body))}
            case "POST", ["upload", "v1beta", "files"] if call.headers["x-goog-upload-command"] == "start":
                size = call.headers["x-goog-upload-header-content-length"]
                return Answer(b"", headers={"X-Goog-Upload-URL": f"{self.url}{path}?upload_id={size}"})
            case "POST", ["upload", "v1beta", "files"]:
                assert (call.headers["x-goog-upload-command"], len(call.body)) == (
                    "upload, finalize",
                    int(query["upload_id"]),
                )
                self.files[name := f"files/f{len(self.files)}"] = call.body
                return Answer(
                    {"file": {"name": name, "state": "ACTIVE"}}, headers={"X-Goog-Upload-Status": "final"}
                )
            case "POST", ["v1beta", "models", _, "batchGenerateContent"]:
                batch = call.body["batch"]
                rows = map(json.loads, self.files[batch["inputConfig"]["fileName"]].splitlines())
                return self.add(batch["displayName"], {row["key"]: row["request"] for row in rows})
            case "GET", ["v1beta", "batches"]:
                data, ids, more = self.listed(query.get("pageToken"))
                return Answer(
                    ({"operations": data} if data else {}) | ({"nextPageToken": ids[-1]} if more else {})
                )
            case "GET", ["v1beta", "batches", name] if f"batches/{name}" in self.batches:
                return self.shown(self.batches[f"batches/{name}"])
            # The guide's address starts with /download, and the SDK's does not.
            case "GET", [*_, "v1beta", "files", name, "download"] if query == {"alt": "media"}:
                return lines(self.batches[f"batches/{name}"].results)

    def end(self, status="done", **how):
        """Only a batch that succeeds has results."""
        super().end(status, **how | ({} if status == "done" else {"answered": 0, "refused": 0}))

    def shown(self, batch):
        state = f"BATCH_STATE_{batch.status.replace('done', 'succeeded').upper()}"
        stats = {"requestCount": str(len(batch.requests)), "successfulRequestCount": str(batch.replies)}
        metadata = {"displayName": batch.name, "model": "models/m", "state": state, "batchStats": stats}
        if batch.status == "running":
            return {"name": batch.id, "metadata": metadata}
        if batch.status != "done":
            error = {"code": 13, "message": f"The batch {batch.status}."}
            return {"name": batch.id, "metadata": metadata, "done": True, "error": error}
        output = {"responsesFile": batch.id.replace("batches", "files")}
        return {"name": batch.id, "metadata": metadata | {"output": output}, "done": True, "response": output}

    def prompt(self, body):
        return body["contents"][0]["parts"][0]["text"]

    def request(self, text):
        return {"contents": [{"role": "user", "parts": [{"text": text}]}]}

    def reply(self, body):
        text = self.prompt(body)
        content = {"role": "model", "parts": [{"text": self.answer(text)}]}
        return {
            "candidates": [{"content": content, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": self.count(text), "candidatesTokenCount": 10},
            "modelVersion": self.snapshot,
        }

    def error(self, status, message):
        return {"error": {"code": status, "message": message}}

    def result(self, label, body):
        return {"key": label, "response": body}

    def refusal(self, label, error):
        return {"key": label, "error": error["error"] | {"code": 3}}

    def unreached(self, label, status):
        return None


VENDORS = (OpenAi, Anthropic, Gemini)
