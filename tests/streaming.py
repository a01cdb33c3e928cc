"""Ordinary replies as each vendor streams them, and a proxy that cuts idle connections."""

import json
import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

from loopback import Answer


def sse(events):
    """An event is an object, or its own text."""

    def spelled(event):
        if isinstance(event, str):
            return f"{event}\n\n".encode()
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()

    return Answer(map(spelled, events), headers={"Content-Type": "text/event-stream"})


def _pieces(text):
    return [text[at : at + 3] for at in range(0, len(text), 3)]


def chat_events(body):
    choice = body["choices"][0]
    head = {name: value for name, value in body.items() if name not in ("choices", "usage")}

    def chunk(delta, reason=None):
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}], "usage": None}

    texts = [(name, choice["message"].get(name) or "") for name in ("reasoning", "content", "refusal")]
    return [
        chunk({"role": "assistant", "content": "", "refusal": None}),
        *(chunk({name: piece}) for name, text in texts for piece in _pieces(text)),
        chunk({}, choice["finish_reason"]),
        head | {"choices": [], "usage": body["usage"]},
        "data: [DONE]",
    ]


def claude_events(body):
    usage = body["usage"]
    start = body | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": start}]
    for index, block in enumerate(body["content"]):
        kind = block["type"]
        deltas = ({"type": f"{kind}_delta", kind: piece} for piece in _pieces(block[kind]))
        events += [
            {"type": "content_block_start", "index": index, "content_block": {"type": kind, kind: ""}},
            *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": index},
        ]
    totals = {"input_tokens": None, "output_tokens": usage["output_tokens"]}
    delta = {"stop_reason": body["stop_reason"], "stop_details": body.get("stop_details")}
    return [*events, {"type": "message_delta", "delta": delta, "usage": totals}, {"type": "message_stop"}]


def gemini_events(body):
    candidate = body["candidates"][0]
    early = body | {"usageMetadata": {"promptTokenCount": body["usageMetadata"]["promptTokenCount"]}}
    return [
        *(
            early | {"candidates": [{"content": {"role": "model", "parts": [part | {"text": piece}]}}]}
            for part in candidate["content"]["parts"]
            for piece in _pieces(part["text"])
        ),
        body | {"candidates": [{name: candidate[name] for name in candidate.keys() - {"content"}}]},
    ]


@contextmanager
def idle_proxy(port, seconds):
    """Yields its address. It drops a connection on which nothing has moved for so long."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as behind, suppress(OSError):
                other = {self.request: behind, behind: self.request}
                while ready := select.select(list(other), [], [], seconds)[0]:
                    if not (data := ready[0].recv(2**16)):
                        return
                    other[ready[0]].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_address[1]}"
        finally:
            proxy.shutdown()
