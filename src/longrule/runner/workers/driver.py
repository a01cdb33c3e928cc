"""The workers as the driver sees them. Retries, pacing, limits and writing stay on this side."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from longrule import store
from longrule.core.backend import Backend, ModelInfo, Reply, Request
from longrule.core.errors import LongruleError, SampleError, UsageError
from longrule.core.events import Events
from longrule.core.options import RunOptions
from longrule.core.pool import Pool
from longrule.core.records import Problem, Record
from longrule.core.samples import Key
from longrule.core.tokenizer import Tokenizer
from longrule.interop.prompt_files import PromptFiles
from longrule.runner.caller import Caller
from longrule.runner.plan import Plan, Subject, named_subject, plan_run
from longrule.runner.prices import Tokens
from longrule.runner.retries import with_retries
from longrule.runner.workers.cluster import Cluster
from longrule.runner.workers.crew import Crew, WorkerDiedError, ask, placed
from longrule.runner.workers.replica import Replica
from longrule.tasks.suites import TaskSpec

_HUNG_AFTER = 60
"""Seconds past --timeout, in which a back end can report the delay itself."""


def plan_with_workers(
    model: str | Subject,
    options: RunOptions,
    events: Events,
    specs: Sequence[TaskSpec] | None = None,
    files: PromptFiles | None = None,
) -> Plan:
    """As `plan_run`. With --workers or --ray, the plan's back end stands for the workers."""
    if not options.uses_workers or options.dry_run:
        return plan_run(model, options, events, specs, files)
    subject = named_subject(model, options) if isinstance(model, str) else model
    if subject.tokenizer:
        raise UsageError("Workers load their own model and tokenizer. Give both by name, or drop workers=.")
    workers = Workers(subject, options, specs, events)
    try:
        workers.plan = plan_run(subject._replace(backend=workers), options, events, specs, files)
    except BaseException:
        workers.close()
        raise
    return workers.plan


class Workers(Backend):
    plan: Plan

    def __init__(
        self, subject: Subject, options: RunOptions, specs: Sequence[TaskSpec] | None, events: Events
    ) -> None:
        super().__init__(subject.backend.name, options)
        self._subject, self._specs, self._events = subject, specs, events
        self._cluster: Cluster | None = None
        self._crew: Crew | None = None
        self._actors: list[Any] = []

    def _spawn(self, threads: int = 1) -> Any:
        assert self._cluster
        scheme, options = self._subject.scheme, self.options
        if scheme == "hf" and self._cluster.gpus_each > 1 and options.device_map is None:
            options = options.model_copy(update={"device_map": "auto"})
        arguments = f"{scheme}:{self.name}", options, self._specs, str(Path.cwd())
        self._actors.append(actor := self._cluster.spawn(Replica, threads, *arguments))
        return actor

    def describe(self) -> ModelInfo:
        """A worker is asked, as the driver's machine may have no GPU and would choose another dtype."""
        if self._cluster is None:
            self._cluster = Cluster(self.options, wants_gpu=self._subject.scheme == "hf")
            self._events.note(f"Starting {self._cluster.workers} worker(s).")
            placed(self._cluster, self._spawn())
        try:
            info: ModelInfo = ask(self._cluster, self._actors[0], "describe")
        except WorkerDiedError as error:
            raise LongruleError(f"A worker was lost as it started: {error}. Repeat the command.") from None
        # A worker with several servers feeds them all.
        slots, tokens = info.capacity(self.options)
        self._capacity = slots * info.replicas, tokens and tokens * info.replicas
        return replace(info, replicas=info.replicas * self._cluster.workers)

    def tokenizer(self) -> Tokenizer | None:
        return self._subject.backend.tokenizer()

    def start(self, length: int) -> None:
        cluster, ours, threads = self._cluster, self.plan.protocol(), self._capacity[0]
        assert cluster

        def ready(actor: Any) -> None:
            call = partial(ask, cluster, actor)
            theirs = with_retries(partial(call, "protocol"), self.options.retries)
            if changed := store.differences(ours, theirs):
                raise UsageError(
                    f"A worker differs from the driver: {'; '.join(map(str, changed))}. Give every machine the same "
                    "versions and files, and name the --dtype if their devices differ."
                )
            with_retries(partial(call, "start", length), self.options.retries)

        # An actor's threads are fixed when it is made, which was before we knew the model.
        if threads > 1:
            cluster.ray.kill(self._actors.pop())
        pool = Pool(cluster.workers, *self._capacity)
        self._crew = Crew(cluster, pool, partial(self._spawn, threads), ready, self._events)
        self._crew.start(self._actors[:1])

    def _call(self, method: str, *arguments: Any, **more: Any) -> Any:
        assert self._crew
        timeout = self.options.timeout and self.options.timeout + _HUNG_AFTER
        return self._crew.call(method, *arguments, timeout=timeout, **more)

    def _portable(self, request: Request) -> Request:
        ids = request.ids() if self.plan.info.takes == "ids" else []
        return replace(request, ids=partial(list, ids), solve=None)

    def count(self, request: Request) -> int | None:
        tokens: int | None = self._call("count", self._portable(request))
        return tokens

    def complete(self, request: Request) -> Reply:
        """Only for the few short requests that are no samples."""
        reply: Reply = self._call("complete", self._portable(request))
        return reply

    def answer(self, caller: Caller, key: Key, scale: float | None, most: Tokens) -> Record:
        maker = self.plan.maker
        record = Record(
            task=key.task, length=key.length, index=key.number, simulated=self.plan.info.simulated
        )
        questions = maker.questions(key.task, key.length)
        group = (key.task, key.length, key.number // questions) if questions > 1 else None
        calibration = maker.calibration and maker.calibration.model_copy(update={"scales": {}})

        def send(timeout: float) -> tuple[Reply, float]:
            nonlocal record
            record, outcome = self._call(
                "answer", key, scale, calibration, timeout, tokens=most.prompt + most.reply, group=group
            )
            if isinstance(outcome, SampleError):
                raise outcome
            return outcome, record.seconds or 0

        try:
            cost = caller.call(send, most).cost
            record.cost = cost
        except SampleError as error:
            record.problem = Problem.of(error)
        return record

    def close(self) -> None:
        self._subject.backend.close()
        if self._crew:
            self._crew.close()
        if self._cluster:
            # The caller's own cluster lives on, and must get its GPUs back.
            for actor in self._actors:
                with suppress(Exception):
                    self._cluster.ray.kill(actor)
            self._cluster.close()
