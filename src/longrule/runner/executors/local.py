"""Samples made in this process, and sent to its back end."""

from dataclasses import replace
from functools import partial

from longrule.core.backend import Reply, Request
from longrule.core.samples import Key
from longrule.prompts.source import SampleSource
from longrule.runner.attempt import Try, attempt
from longrule.runner.executors.base import Executor
from longrule.runner.model import Model


class LocalExecutor(Executor):
    def __init__(self, model: Model, source: SampleSource) -> None:
        self.model, self.source = model, source

    def start(self, length: int) -> None:
        self.model.backend.start(length)

    def prepare(self, key: Key, scale: float | None, reply_room: int) -> Try:
        model = replace(self.model, reply_room=reply_room)
        return partial(attempt, model, self.source, self.source.make(key, scale), self.complete)

    def complete(self, request: Request) -> Reply:
        return self.model.backend.complete(request)

    def count(self, request: Request) -> int | None:
        return self.model.backend.count(request)
