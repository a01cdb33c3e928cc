"""The workers as the driver sees them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from longrule import store
from longrule.core.backend import ModelInfo, Reply, Request
from longrule.core.errors import LongruleError, UsageError
from longrule.core.events import Events
from longrule.core.options import RunOptions
from longrule.core.pool import Pool
from longrule.core.records import Protocol
from longrule.core.samples import Key
from longrule.prompts.source import SampleSource
from longrule.runner.attempt import Try
from longrule.runner.executors.base import Executor
from longrule.runner.executors.ray.cluster import Cluster
from longrule.runner.executors.ray.crew import Crew, WorkerDiedError, ask, placed
from longrule.runner.executors.ray.replica import Replica
from longrule.runner.model import Model, ModelSpec
from longrule.runner.plan import most_tokens, protocol
from longrule.runner.retries import with_retries
from longrule.tasks.suites import TaskSpec

_HUNG_AFTER = 60
"""Seconds past --timeout, in which a back end can report the delay itself."""


class RayExecutor(Executor):
    """It starts before the model is connected, as only a worker can `describe` it. `serve` comes after."""

    def __init__(
        self,
        spec: ModelSpec,
        options: RunOptions,
        specs: Sequence[TaskSpec] | None,
        events: Events,
        begun: Protocol | None,
    ) -> None:
        if spec.tokenizer:
            raise UsageError(
                "Workers load their own model and tokenizer. Give both by name, or drop workers=."
            )
        self._spec, self._options, self._specs, self._events = spec, options, specs, events
        self._begun = begun
        self._cluster: Cluster | None = None
        self._crew: Crew | None = None
        self._actors: list[Any] = []

    def _spawn(self, threads: int = 1) -> Any:
        assert self._cluster
        options = self._options
        if self._spec.scheme == "hf" and self._cluster.gpus_each > 1 and options.device_map is None:
            options = options.model_copy(update={"device_map": "auto"})
        arguments = self._spec.name, options, self._specs, str(Path.cwd()), self._begun
        self._actors.append(actor := self._cluster.spawn(Replica, threads, *arguments))
        return actor

    def describe(self) -> ModelInfo:
        """The driver's machine may have no GPU, and would choose another dtype."""
        if self._cluster is None:
            self._cluster = Cluster(self._options, wants_gpu=self._spec.scheme == "hf")
            self._events.note(f"Starting {self._cluster.workers} worker(s).")
            placed(self._cluster, self._spawn())
        try:
            info: ModelInfo = ask(self._cluster, self._actors[0], "describe")
        except WorkerDiedError as error:
            raise LongruleError(f"A worker was lost as it started: {error}. Repeat the command.") from None
        # A worker with several servers feeds them all.
        slots, tokens = info.capacity(self._options)
        self._capacity = slots * info.replicas, tokens and tokens * info.replicas
        return replace(info, replicas=info.replicas * self._cluster.workers)

    def serve(self, model: Model, source: SampleSource) -> Executor:
        self._model, self._source = model, source
        return self

    def start(self, length: int) -> None:
        cluster, threads, retries = self._cluster, self._capacity[0], self._options.retries
        ours = protocol(
            replace(self._model, reply_room=self._options.reply_room),
            self._source,
            "",
            list(self._source.specs),
        )
        assert cluster

        def ready(actor: Any) -> None:
            call = partial(ask, cluster, actor)
            if changed := store.differences(ours, with_retries(partial(call, "protocol"), retries)):
                raise UsageError(
                    f"A worker differs from the driver: {'; '.join(map(str, changed))}. Give every machine the same "
                    "versions and files, and name the --dtype if their devices differ."
                )
            with_retries(partial(call, "start", length), retries)

        # An actor's threads are fixed when it is made, which was before we knew the model.
        if threads > 1:
            cluster.ray.kill(self._actors.pop())
        pool = Pool(cluster.workers, *self._capacity)
        self._crew = Crew(cluster, pool, partial(self._spawn, threads), ready, self._events)
        self._crew.start(self._actors[:1])

    def _call(self, method: str, *arguments: Any, **more: Any) -> Any:
        assert self._crew
        timeout = self._options.timeout and self._options.timeout + _HUNG_AFTER
        return self._crew.call(method, *arguments, timeout=timeout, **more)

    def _portable(self, request: Request) -> Request:
        ids = request.ids() if self._model.info.takes == "ids" else []
        return replace(request, ids=partial(list, ids), sample=None, solve=None)

    def count(self, request: Request) -> int | None:
        tokens: int | None = self._call("count", self._portable(request))
        return tokens

    def complete(self, request: Request) -> Reply:
        reply: Reply = self._call("complete", self._portable(request))
        return reply

    def prepare(self, key: Key, scale: float | None, reply_room: int) -> Try:
        source = self._source
        questions, most = source.questions(*key[:2]), most_tokens(self._model, source, *key[:2])
        group = (key.task, key.length, key.number // questions) if questions > 1 else None
        calibration = source.calibration and source.calibration.model_copy(update={"scales": {}})
        return partial(
            self._call,
            "answer",
            key,
            scale,
            reply_room,
            calibration,
            tokens=most.prompt + most.reply,
            group=group,
        )

    def close(self) -> None:
        if self._crew:
            self._crew.close()
        if self._cluster:
            # The caller's own cluster lives on, and must get its GPUs back.
            for actor in self._actors:
                with suppress(Exception):
                    self._cluster.ray.kill(actor)
            self._cluster.close()
