"""Making many samples on every core, in order and in bounded memory."""

import multiprocessing
import os
import pickle
import signal
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from longrule.core.samples import Key, Sample
from longrule.prompts.source import SampleSource

_CHUNK_TOKENS = 500_000
_TOKENS_A_PROCESS = 20_000_000
"""About what one makes in the time that it takes to start."""
_AHEAD = 2
"""Chunks for each process."""
_source: SampleSource


def processes_for(tokens: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, tokens // _TOKENS_A_PROCESS))


def _start(new_source: Callable[[], SampleSource]) -> None:
    global _source
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_follow_parent, daemon=True).start()
    os.environ.setdefault("FASTOKENS_BPE_THREADS", "1")  # the other cores have their own process
    _source = new_source()
    _source.corpus_entries(list(_source.specs))


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _make(keys: list[Key], path: Path) -> None:
    # A pipe would stall while its reader is busy, and hang if this process died half way through.
    path.write_bytes(pickle.dumps([_source.make(key) for key in keys]))


def _chunks(source: SampleSource, keys: Iterable[Key]) -> Iterator[list[Key]]:
    chunk: list[Key] = []
    tokens = 0
    for key in keys:
        # A haystack's questions are made together.
        if tokens >= _CHUNK_TOKENS and key.number % source.questions(key.task, key.length) == 0:
            yield chunk
            chunk, tokens = [], 0
        chunk.append(key)
        tokens += key.length
    yield chunk


class _Sent(NamedTuple):
    keys: list[Key]
    path: Path
    future: Future[None]


def _fetch(source: SampleSource, chunk: list[Sample] | _Sent) -> list[Sample]:
    if not isinstance(chunk, _Sent):
        return chunk
    try:
        chunk.future.result()
    except (BrokenExecutor, OSError):
        return list(map(source.make, chunk.keys))
    samples: list[Sample] = pickle.loads(chunk.path.read_bytes())
    chunk.path.unlink()
    return samples


def make_samples(
    source: SampleSource, keys: Iterable[Key], new_source: Callable[[], SampleSource], processes: int
) -> Generator[Sample, None, None]:
    """This process works too: while the others start, while it would wait, and if one of them dies."""
    if processes == 1:
        yield from map(source.make, keys)
        return
    before = set(multiprocessing.active_children())
    # Forking would copy the tokenizers' thread pools without their threads.
    pool = ProcessPoolExecutor(processes - 1, multiprocessing.get_context("spawn"), _start, (new_source,))
    folder = tempfile.TemporaryDirectory(prefix="longrule-")
    queue: deque[list[Sample] | _Sent] = deque()

    def busy(chunk: list[Sample] | _Sent) -> bool:
        return isinstance(chunk, _Sent) and not chunk.future.done()

    try:
        started = [pool.submit(os.getpid) for _ in range(processes - 1)]
        for number, chunk in enumerate(_chunks(source, keys)):
            sent = None
            if sum(map(busy, queue)) < _AHEAD * sum(each.done() for each in started):
                with suppress(BrokenExecutor):
                    path = Path(folder.name, str(number))
                    sent = _Sent(chunk, path, pool.submit(_make, chunk, path))
            queue.append(sent or list(map(source.make, chunk)))
            while queue and (not busy(queue[0]) or len(queue) > 2 * _AHEAD * processes):
                yield from _fetch(source, queue.popleft())
        while queue:
            yield from _fetch(source, queue.popleft())
    finally:
        for child in set(multiprocessing.active_children()) - before:
            child.kill()
        pool.shutdown()
        folder.cleanup()
