"""What several benchmarks need: the real corpora, a watched command, and a line for each target."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
CORPUS = {"data_dir": _DATA} if _DATA.is_dir() else {"corpus": "builtin"}
_CORPUS_FLAGS = ["--data-dir", str(_DATA)] if _DATA.is_dir() else ["--corpus", "builtin"]


class Watched(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of its largest process."""
    together: float
    """The peak of all its processes together."""


def watch(line, *more):
    """Run a longrule command. Memory is sampled, as the kernel's peak for a child starts from its parent's."""
    command = [sys.executable, "-m", "longrule", *line.split(), *map(str, more), *_CORPUS_FLAGS]
    started, largest, together = time.perf_counter(), 0, 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    while True:
        with suppress(psutil.Error):
            sizes = [each.memory_info().rss for each in (process, *process.children())]
            largest, together = max(largest, *sizes), max(together, sum(sizes))
        with suppress(subprocess.TimeoutExpired):
            errors = process.communicate(timeout=0.1)[1]
            break
    assert process.returncode == 0, errors
    return Watched(time.perf_counter() - started, largest / 1e6, together / 1e6)


def target(text, met):
    print(text + " (MISSED)" * (not met), flush=True)
    return met
