"""Six questions about one haystack on SmolLM2, with the KV cache reused and without it.

It fails unless the replies are the same and the cache takes under a third of the CPU time.
"""

import sys
import time
from contextlib import closing
from dataclasses import replace
from functools import partial

from longrule.api.prompts import open_source
from longrule.backends.hf import HuggingFaceBackend
from longrule.core.backend import Request
from longrule.core.events import Events
from longrule.core.options import GenerateOptions, RunOptions
from longrule.core.samples import Key

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TASK = "niah_multikey_2"
LENGTH = 4096
QUESTIONS = 6


def make_requests():
    maker = open_source(GenerateOptions(tokenizer=MODEL, tasks=TASK, share=QUESTIONS), Events())
    samples = [maker.make(Key(TASK, LENGTH, number)) for number in range(QUESTIONS)]
    assert {sample.haystack for sample in samples} == {0}
    return [
        Request(
            sample.prompt.message,
            sample.prompt.prefix,
            sample.prompt.text,
            partial(maker.framing.ids, sample.prompt),
            sample.budget,
            shared=sample.context[1],
        )
        for sample in samples
    ]


def timed(name, backend, requests):
    """The replies, and the CPU and wall seconds that they took."""
    cpu, wall = time.process_time(), time.perf_counter()
    replies = [backend.complete(request) for request in requests]
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    prompt, cached, written = (
        sum(getattr(reply, f"{kind}_tokens") or 0 for reply in replies)
        for kind in ("prompt", "cached", "output")
    )
    print(
        f"{name}: {cpu:.1f} s CPU, {wall:.1f} s wall; "
        f"{prompt:,} prompt tokens, {cached:,} of them cached; {written} written",
        flush=True,
    )
    return [(reply.text, reply.finish) for reply in replies], cpu, wall


def main():
    requests = make_requests()
    with closing(HuggingFaceBackend(MODEL, RunOptions(device_map="cpu", share=QUESTIONS))) as backend:
        backend.start(LENGTH)
        # The cache goes first, so that warming up counts against it.
        shared, shared_cpu, shared_wall = timed("with the cache", backend, requests)
        plain, cpu, wall = timed("without it", backend, [replace(each, shared=0) for each in requests])
    print(f"time ratio: {shared_cpu / cpu:.3f} CPU, {shared_wall / wall:.3f} wall (target: under 1/3)")
    print(f"the same replies: {shared == plain}")
    return int(shared != plain or shared_cpu >= cpu / 3)


if __name__ == "__main__":
    sys.exit(main())
