"""What runs in a worker: one try of one sample, from its key."""

import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from longrule.core.backend import ModelInfo, Reply, Request
from longrule.core.errors import LongruleError, SampleError
from longrule.core.events import Events
from longrule.core.options import RunOptions
from longrule.core.records import Calibration, Protocol, Record
from longrule.core.samples import Key, Prompt
from longrule.runner.attempt import attempt
from longrule.runner.caller import Answered, make_request
from longrule.runner.file_plan import open_files
from longrule.runner.plan import Plan, Subject, named_subject, plan_run
from longrule.tasks.suites import TaskSpec


class Replica:
    def __init__(
        self, model: str, options: RunOptions, specs: Sequence[TaskSpec] | None, folder: str
    ) -> None:
        self._model, self._options, self._specs = model, options, specs
        self._making = threading.Lock()
        with suppress(OSError):
            os.chdir(folder)  # relative paths then mean what they mean to the driver

    def call(self, method: str, *arguments: Any) -> Any:
        """Our errors are returned, as Ray would wrap them in a traceback."""
        try:
            return getattr(self, method)(*arguments)
        except LongruleError as error:
            return error

    @cached_property
    def _subject(self) -> Subject:
        return named_subject(self._model, self._options)

    @cached_property
    def _plan(self) -> Plan:
        files = None if self._specs else open_files(self._options)
        return plan_run(self._subject, self._options, Events(), self._specs, files)

    def placed(self) -> None:
        """Returns once the cluster has room for this worker."""

    def describe(self) -> ModelInfo:
        return self._subject.backend.describe()

    def protocol(self) -> Protocol:
        return self._plan.protocol()

    def start(self, length: int) -> None:
        self._plan.backend.start(length)

    def count(self, request: Request) -> int | None:
        return self._plan.backend.count(request)

    def complete(self, request: Request) -> Reply:
        return self._plan.backend.complete(request)

    def answer(
        self, key: Key, scale: float | None, calibration: Calibration | None, timeout: float
    ) -> tuple[Record, Reply | SampleError]:
        plan = self._plan
        with self._making:
            if calibration and calibration != plan.maker.calibration:
                plan.maker.calibrate(calibration)
            sample = plan.maker.make(key, scale)
        outcome: list[Reply | SampleError] = []

        def ask(prompt: Prompt) -> Answered:
            request = make_request(plan, prompt, plan.most_tokens(*key[:2]), sample, timeout)
            started = time.perf_counter()
            try:
                reply = plan.backend.complete(request).with_known_count()
            except SampleError as error:
                outcome.append(error)
                raise
            outcome.append(reply)
            return Answered(reply, time.perf_counter() - started, 0, None)

        return attempt(plan, plan.maker, sample, ask), outcome[0]
