"""What runs in a worker: a local executor of its own."""

import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from longrule.core.backend import ModelInfo, Reply, Request
from longrule.core.errors import LongruleError
from longrule.core.events import Events
from longrule.core.options import RunOptions
from longrule.core.records import Calibration, Protocol
from longrule.core.samples import Key
from longrule.prompts.choice import choose_source
from longrule.runner.attempt import Outcome
from longrule.runner.executors.local import LocalExecutor
from longrule.runner.model import ModelSpec, connect, named_model
from longrule.runner.plan import protocol
from longrule.tasks.suites import TaskSpec


class Replica:
    def __init__(
        self,
        model: str,
        options: RunOptions,
        specs: Sequence[TaskSpec] | None,
        folder: str,
        begun: Protocol | None,
    ) -> None:
        self._model, self._options, self._specs, self._begun = model, options, specs, begun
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
    def _spec(self) -> ModelSpec:
        return named_model(self._model, self._options)

    @cached_property
    def _local(self) -> LocalExecutor:
        model = connect(self._spec, self._options, begun=self._begun)
        source = choose_source(self._options, Events(), self._specs)(model.framing)
        source.corpora.go_on_with(self._begun)
        return LocalExecutor(model, source)

    def placed(self) -> None:
        """Returns once the cluster has room for this worker."""

    def describe(self) -> ModelInfo:
        return self._spec.backend.describe()

    def protocol(self) -> Protocol:
        return protocol(self._local.model, self._local.source, "", list(self._local.source.specs))

    def start(self, length: int) -> None:
        self._local.start(length)

    def count(self, request: Request) -> int | None:
        return self._local.count(request)

    def complete(self, request: Request) -> Reply:
        return self._local.complete(request)

    def answer(
        self, key: Key, scale: float | None, reply_room: int, calibration: Calibration | None, timeout: float
    ) -> Outcome:
        with self._making:
            if calibration and calibration != self._local.source.calibration:
                self._local.source.calibrate(calibration)
            one_try = self._local.prepare(key, scale, reply_room)
        return one_try(timeout)
