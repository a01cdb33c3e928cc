"""A loopback mirror, and pins that point nowhere else."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from corpora.samples import FILES

from longrule.corpora.pins import PINS, Mirror, Pin


class Handler(BaseHTTPRequestHandler):
    """Serves /BEHAVIOUR/PATH."""

    def do_GET(self):
        self.server.requests.append(self.path)
        _, behaviour, path = self.path.split("/", 2)
        body = FILES[path]
        if behaviour in ("silent", "slow"):
            self.server.stopping.wait(5 if behaviour == "silent" else 0.3)
        if behaviour == "silent":
            return
        body = {"wrong": body.swapcase(), "long": body * 50, "short": body[:5], "padded": body + b"\n"}.get(
            behaviour, body
        )
        self.send_response({"dead": 404, "moved": 302}.get(behaviour, 200))
        self.send_header("Location", f"/good/{path}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:5] if behaviour == "cut" else body)

    def log_message(self, *args):
        pass


@pytest.fixture
def mirrors(monkeypatch, no_real_urls):
    """`mirrors("dead", "good")` pins the samples to such mirrors and returns the list of requests."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.stopping = [], threading.Event()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def mirror(behaviour, path):
        body = FILES[path] + (b"\n" if behaviour == "padded" else b"")
        url = f"http://127.0.0.1:{server.server_port}/{behaviour}/{path}"
        return Mirror(url, len(body), hashlib.sha256(body).hexdigest())

    def pin(*behaviours):
        for name in list(PINS):
            paths = [path for path in FILES if path.startswith(name)]
            pins = tuple(Pin(path, tuple(mirror(kind, path) for kind in behaviours)) for path in paths)
            monkeypatch.setitem(PINS, name, pins or PINS[name])
        return server.requests

    yield pin
    server.stopping.set()
    server.shutdown()
    server.server_close()
