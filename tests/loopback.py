"""A JSON server on loopback, for tests and benchmarks."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Call:
    method: str
    path: str
    headers: dict
    body: dict | bytes | None


@dataclass
class Answer:
    """A `body` of bytes is sent as it is, an iterator piece by piece, and None drops the connection."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if len(raw) < int(self.headers.get("Content-Length", 0)):
            raise ConnectionError
        headers = {name.lower(): value for name, value in self.headers.items()}
        is_file = "multipart" in headers.get("content-type", "") or "x-goog-upload-offset" in headers
        call = Call(self.command, self.path, headers, raw if is_file else json.loads(raw) if raw else None)
        if self.server.keep_calls:
            self.server.calls.append(call)
        answer = self.server.handle(call)
        answer = answer if isinstance(answer, Answer) else Answer(answer)
        if answer.body is None:
            self.close_connection = True
            return
        if isinstance(answer.body, Iterator):
            pieces, framing = answer.body, {"Connection": "close"}
        else:
            body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
            pieces, framing = [body], {"Content-Length": len(body)}
        self.send_response(answer.status)
        for name, value in {"Content-Type": "application/json", **framing, **answer.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        for piece in () if self.command == "HEAD" else pieces:
            self.wfile.write(piece)

    do_HEAD = do_GET = do_POST = respond

    def handle(self):
        with suppress(ConnectionError, json.JSONDecodeError):  # the client was killed, or gave up
            super().handle()

    def log_message(self, *args):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


@contextmanager
def serve(handle, *, keep_calls=True):
    """`handle(call)` returns a JSON value or an `Answer`. Yields the server, with `.url` and `.calls`."""
    server = _Server(("127.0.0.1", 0), _Handler)
    server.handle, server.calls, server.keep_calls = handle, [], keep_calls
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
