"""The one thread that runs the model while the runner's threads wait, and how it is stopped."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import torch

from longrule.backends.hf.batcher import Batcher, Generation
from longrule.backends.hf.generate import Written
from longrule.core.errors import LongruleError


class Worker:
    def __init__(self, model: Any, batcher: Batcher) -> None:
        self._batcher = batcher
        # Not a daemon thread: one that is inside torch while Python exits aborts the process.
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="longrule-model")
        self._closed = False
        self._lock = threading.Lock()
        stacks = (part for part in model.modules() if isinstance(part, torch.nn.ModuleList))
        parts = [model, *(part for stack in stacks for layer in stack for part in (layer, *layer.children()))]
        self._hooks = [part.register_forward_pre_hook(self._require_open) for part in parts]

    def run(self, generation: Generation) -> Written:
        with self._lock:
            self._require_open()
            self._batcher.waiting.append(generation)
            self._thread.submit(self._batcher.drain)
        return generation.outcome.result()

    def close(self) -> None:
        """Waits for the part of a layer that is being computed, and fails every unfinished generation."""
        with self._lock:
            self._closed = True
        # On the model's thread, so that a second Ctrl-C cannot leave the hooks on a caller's model.
        with suppress(RuntimeError):  # Python is exiting.
            self._thread.submit(self._let_go)
        self._thread.shutdown()

    def _let_go(self) -> None:
        for hook in self._hooks:
            hook.remove()
        self._batcher.release()

    def _require_open(self, *_: Any) -> None:
        if self._closed:
            raise LongruleError("The model was closed before it replied.")
