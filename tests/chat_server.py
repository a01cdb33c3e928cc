"""A mock of an OpenAI-compatible chat server, whose "model" reads the first needle."""

import re
import threading
import time

from loopback import Answer
from making import tokenizer
from tiny_model import SMOLLM2

from longrule.runner.probe import PROMPTS

OVERHEAD = 11


def needle(text):
    key = re.findall(r"special magic \w+ for (.+) mentioned in the provided text\?", text)
    found = key and re.search(rf"for {re.escape(key[-1])} is: ([\w-]+)\.", text)
    return found[1] if found else "OK"


class ChatServer:
    """`message(text)` gives the reply's fields, `count(text)` the prompt's tokens, `fault(call)` an answer instead."""

    def __init__(self, message=None, count=None, fault=None, *, finish="stop", window=None, seconds=0):
        self.message = message or (lambda text: {"content": needle(text)})
        self.count = count or (lambda text: tokenizer(SMOLLM2).count(text) + OVERHEAD)
        self.fault = fault or (lambda call: None)
        self.finish, self.window, self.seconds, self.snapshot = finish, window, seconds, "m-2026-01"
        self.prompts, self.busy, self.most_busy = [], 0, 0
        self.written = 10
        self.holds = lambda: False
        """While it does, a needle's reply waits, so that requests overlap on a slow machine too."""
        self.probes = []
        """The fingerprint's prompts, which are not among `prompts`."""
        self._lock = threading.Lock()

    def __call__(self, call):
        if call.path == "/v1/models":
            return {"data": [{"id": "m", "max_model_len": self.window}]}
        if call.path != "/v1/chat/completions":
            return Answer({"error": {"message": "no such route"}}, 404)
        if fault := self.fault(call):
            return fault
        text = call.body["messages"][-1]["content"]
        with self._lock:
            (self.probes if text in PROMPTS else self.prompts).append(text)
            self.busy += 1
            if text not in PROMPTS:
                self.most_busy = max(self.most_busy, self.busy)
        until = time.monotonic() + 20
        while "hidden within" in text and self.holds() and time.monotonic() < until:
            time.sleep(0.01)
        time.sleep(self.seconds)
        with self._lock:
            self.busy -= 1
        choice = {"message": {"role": "assistant", **self.message(text)}, "finish_reason": self.finish}
        usage = (count := self.count(text)) and {"prompt_tokens": count, "completion_tokens": self.written}
        return {"model": self.snapshot, "choices": [choice], "usage": usage}
