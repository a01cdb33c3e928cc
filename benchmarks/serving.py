"""How busy a run keeps a mock server, how soon it starts, and what a second Ray worker adds.

The mock waits and counts, and answers only the first check. It fails if a target is missed.
"""

import sys
import tempfile
import threading
import time

from chat_server import OVERHEAD, needle
from loopback import Answer, serve
from making import tokenizer
from measuring import target, watch
from tiny_model import SMOLLM2

SLOTS, SECONDS, LENGTH = 32, 2, 131_072


class Slots:
    """Takes token ids as vLLM does, or chat messages. Only a prompt of nearly `length` is a sample."""

    def __init__(self, slots, seconds, length):
        self.slots, self.seconds, self.length = slots, seconds, length
        self.free, self.first, self.starts = threading.Semaphore(slots), None, []

    def __call__(self, call):
        if call.path == "/v1/models":
            return {"data": [{"id": "m", "max_model_len": 2 * LENGTH}]}
        if not call.path.endswith("completions"):
            return Answer({"detail": "Not Found"}, 404)
        self.first = self.first or time.perf_counter()
        counter, ids = tokenizer(SMOLLM2), call.body.get("prompt")
        text = None if ids else call.body["messages"][-1]["content"]
        tokens, reply = len(ids) if ids else counter.count(text) + OVERHEAD, "no"
        if tokens > self.length / 2:
            with self.free:
                self.starts.append(time.perf_counter())
                time.sleep(self.seconds)
        else:
            reply = needle(text or counter.inner.decode(ids))  # for the run's first check
        choice = {"text": reply, "message": {"role": "assistant", "content": reply}, "finish_reason": "stop"}
        return {"choices": [choice], "usage": {"prompt_tokens": tokens, "completion_tokens": 1}}

    @property
    def rate(self):
        """Samples a second, from the first one's start to the last one's end."""
        return len(self.starts) / (max(self.starts) + self.seconds - min(self.starts))


def run(scheme, mock, flags):
    with serve(mock, keep_calls=False) as server, tempfile.TemporaryDirectory() as work:
        line = (
            f"run {scheme}:m --base-url {server.url}/v1 --tokenizer {SMOLLM2} --lengths {mock.length} {flags}"
        )
        started = time.perf_counter()
        return started, watch(f"{line} --no-report --yes --out", work)


def busy(scheme):
    mock = Slots(SLOTS, SECONDS, LENGTH)
    started, done = run(scheme, mock, f"--samples 100 --concurrency {SLOTS}")
    share, wait = mock.rate * SECONDS / SLOTS, mock.first - started
    print(f"{scheme}: {len(mock.starts):,} prompts of 128K in {done.seconds:.0f} s, {done.megabytes:.0f} MB")
    return [
        target(f"  slots busy: {share:.1%} (at least 90%)", share >= 0.9),
        target(
            f"  first request: {wait:.1f} s (within 5); first sample: {min(mock.starts) - started:.1f} s",
            wait <= 5,
        ),
    ]


def workers():
    rates, seconds = [], []
    for count in (1, 2):
        mock = Slots(SLOTS, 0.5, 4096)
        _, done = run("vllm", mock, f"--samples 8 --concurrency 1 --workers {count}")
        print(
            f"{count} worker(s): {mock.rate:.2f} samples a second; {done.seconds:.0f} s with start-up",
            flush=True,
        )
        rates.append(mock.rate)
        seconds.append(done.seconds)
    gain = rates[1] / rates[0]
    text = f"two workers: {gain:.2f} times one (at least 1.8); {seconds[0] / seconds[1]:.2f} with start-up"
    return [target(text, gain >= 1.8)]


def main():
    tokenizer(SMOLLM2).count("warm " * LENGTH)
    parts = {"vllm": lambda: busy("vllm"), "openai": lambda: busy("openai"), "workers": workers}
    met = [each for name in sys.argv[1:] or parts for each in parts[name]()]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
