"""The workers of a run, kept alive. One that dies is replaced, while the others take its samples."""

import math
import threading
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from longrule.core.errors import LongruleError, SampleError, first_line
from longrule.core.events import Events
from longrule.core.pool import Pool
from longrule.runner.executors.ray.cluster import Cluster

_LIVES = 3
"""Tries to start a worker, and workers that may die of one request."""


class WorkerDiedError(LongruleError):
    pass


def ask(cluster: Cluster, actor: Any, method: str, *arguments: Any, timeout: float | None = None) -> Any:
    ray = cluster.ray
    try:
        answer = ray.get(actor.call.remote(method, *arguments), timeout=timeout)
    except ray.exceptions.RayTaskError:
        raise
    except ray.exceptions.GetTimeoutError:
        raise WorkerDiedError(f"it did not answer in {timeout:g} s") from None
    except ray.exceptions.RayError as error:
        raise WorkerDiedError(first_line(error)) from None
    if isinstance(answer, LongruleError):
        raise answer
    return answer


def placed(cluster: Cluster, actor: Any) -> Any:
    try:
        ask(cluster, actor, "placed", timeout=cluster.patience)
    except WorkerDiedError as error:
        cluster.ray.kill(actor)
        raise LongruleError(
            f"A worker did not start: {error}. Every machine needs longrule installed, and the cluster needs "
            "free GPUs for --workers times --gpus-per-worker."
        ) from None
    return actor


class Crew:
    def __init__(
        self,
        cluster: Cluster,
        pool: Pool,
        spawn: Callable[[], Any],
        ready: Callable[[Any], None],
        events: Events,
    ) -> None:
        self._cluster, self._pool, self._spawn, self._ready, self._events = (
            cluster,
            pool,
            spawn,
            ready,
            events,
        )
        self._actors: list[Any] = [None] * cluster.workers
        self._lost = 0
        self._closed = False
        self._lock = threading.Lock()

    def start(self, running: Iterable[Any]) -> None:
        actors = [*running]
        actors += [None] * (self._cluster.workers - len(actors))
        threads = ThreadPoolExecutor(len(actors))
        try:
            self._actors = list(threads.map(self._start_one, actors))
        finally:
            threads.shutdown(wait=False)

    def call(
        self,
        method: str,
        *arguments: Any,
        tokens: int = 0,
        group: Hashable = None,
        timeout: float | None = None,
    ) -> Any:
        for _ in range(_LIVES):
            with self._pool.lease(tokens, group) as number:
                actor = self._actors[number]
                try:
                    return ask(self._cluster, actor, method, *arguments, timeout=timeout)
                except WorkerDiedError as error:
                    cause = str(error)
                    self._replace(number, actor, cause)
        raise SampleError(
            "transport", f"{_LIVES} workers were lost on this sample, perhaps for lack of memory: {cause}."
        )

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._pool.fail(LongruleError("The run has ended."))

    def _start_one(self, actor: Any = None) -> Any:
        for _ in range(_LIVES):
            if self._closed:
                raise LongruleError("The run has ended.")
            actor = placed(self._cluster, actor or self._spawn())
            try:
                self._ready(actor)
                return actor
            except WorkerDiedError as error:
                cause, actor = str(error), None
        raise LongruleError(
            f"A worker died {_LIVES} times while loading the model: {cause}. Check its memory."
        )

    def _replace(self, number: int, actor: Any, cause: str) -> None:
        with self._lock:
            if self._closed or self._actors[number] is not actor or number not in self._pool.awake():
                return
            self._pool.rest(number, math.inf)
        self._cluster.ray.kill(actor)
        self._events.warn(
            f"Worker {number + 1} was lost: {cause}. Its samples are sent again, and it is replaced."
        )
        threading.Thread(target=self._revive, args=(number,), daemon=True).start()

    def _revive(self, number: int) -> None:
        try:
            self._actors[number] = self._start_one()
            self._pool.rest(number, 0)
        except Exception as error:
            with self._lock:
                self._lost += 1
                if self._lost == len(self._actors):
                    self._pool.fail(
                        LongruleError(f"No worker is left. {first_line(error)}. Repeat the command to go on.")
                    )
                elif not self._closed:
                    self._events.warn(f"Going on without worker {number + 1}. {first_line(error)}.")
