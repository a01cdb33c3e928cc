"""Filling batches on disk and sending them. Each is on record before it leaves."""

import secrets
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import IO

from longrule.core.backend import Request
from longrule.core.errors import LongruleError, ThrottledError
from longrule.core.events import Events
from longrule.core.files import writing
from longrule.core.samples import Key
from longrule.core.seeds import digest
from longrule.core.text import format_tokens
from longrule.prompts.source import SampleSource
from longrule.runner.attempt import sample_request
from longrule.runner.batch.account import Account
from longrule.runner.batch.pricing import at_batch_price
from longrule.runner.caller import Caller
from longrule.runner.limits import LimitError
from longrule.runner.plan import Plan, most_tokens
from longrule.runner.schedule import Schedule
from longrule.runner.thinking_room import ThinkingRoom
from longrule.store.batches import BatchedSample, StoredBatch

MOST_BYTES, MOST_SAMPLES = 190_000_000, 50_000
"""Within every vendor's limits. OpenAI's are the lowest."""
QUEUE_ADVICE = "If that is the limit of your queue, set --tokens-in-flight below it."


class Sender:
    def __init__(
        self,
        account: Account,
        plan: Plan,
        caller: Caller,
        source: SampleSource,
        room: ThinkingRoom,
        out: list[StoredBatch],
        booked: tuple[int, float],
    ) -> None:
        """Batches join `out` as they leave. `booked` has the tokens and dollars of the limits that those hold."""
        self._account, self._plan, self._source, self._out = account, plan, source, out
        self._model, self._limits, self._room = at_batch_price(caller.model), caller.limits, room
        self._batch, self._booked = self._new(), booked

    def _new(self) -> StoredBatch:
        name = f"longrule-{secrets.token_hex(8)}"
        return StoredBatch(name=name, address=self._account.address)

    def send(self, schedule: Schedule, scale: Callable[[Key], float | None], events: Events) -> None:
        folder = self._plan.folder
        with writing(folder), tempfile.TemporaryFile(dir=folder) as lines:
            try:
                try:
                    self._fill(lines, schedule, scale, events)
                except LimitError:
                    self._submit(lines, events)
                    raise
                self._submit(lines, events)
            except ThrottledError as error:
                if not any(batch.waiting for batch in self._out):
                    raise LongruleError(f"The batch was turned away. {error} {QUEUE_ADVICE}") from None
                events.warn(f"The vendor takes no more batches for now. {error}")

    def _fill(
        self, lines: IO[bytes], schedule: Schedule, scale: Callable[[Key], float | None], events: Events
    ) -> None:
        queued = sum(batch.tokens for batch in self._out if batch.waiting)
        while (key := schedule.next()) is not None:
            model = replace(self._model, reply_room=self._room.at(key.length))
            most = most_tokens(model, self._source, key.task, key.length)
            tokens, cost = most.prompt + most.reply, model.pricer(most) if model.pricer else 0
            if queued and queued + tokens > (self._plan.load.tokens or queued + tokens):
                return
            # First, as measuring a sample may cost money too.
            self._limits.reserve(most, cost)
            try:
                sample = self._source.make(key, measured := scale(key))
            finally:
                self._limits.settle(most, cost)
            request = sample_request(model, self._source, sample)
            line = self._line(request)
            if self._batch.size + len(line) > MOST_BYTES or len(self._batch.samples) == MOST_SAMPLES:
                self._submit(lines, events)
                line = self._line(request)
            self._limits.charge(tokens, cost)
            queued += tokens
            self._batch.size += lines.write(line)
            self._batch.samples.append(
                BatchedSample(
                    key=key,
                    scale=measured,
                    prompt_sha256=digest(sample.prompt.text),
                    reply_room=model.reply_room,
                )
            )
            events.status(f"Making a batch: {len(self._batch.samples):,} samples")

    def _line(self, request: Request) -> bytes:
        return self._account.api.line(self._batch.label(len(self._batch.samples)), request)

    def _submit(self, lines: IO[bytes], events: Events) -> None:
        batch, account, folder = self._batch, self._account, self._plan.folder
        if not batch.samples:
            return
        batch.tokens, batch.cost = self._limits.tokens - self._booked[0], self._limits.cost - self._booked[1]
        lines.flush()  # its size is read from the disk
        uploaded = account.retried(partial(account.api.upload, batch.name, lines))
        batch.earlier = account.landmarks()
        batch.save(folder)
        try:
            # Never tried again here: a request that got no answer may have made a batch all the same.
            batch.id = account.api.create(batch.name, lines, uploaded)
        except LongruleError as error:
            if error.unbilled:
                batch.forget(folder)
                raise
            raise LongruleError(
                f"A batch may or may not have arrived. {error} Repeat the command: it finds out before it sends more."
            ) from None
        batch.save(folder)
        self._out.append(batch)
        events.note(
            f"Sent {len(batch.samples):,} samples, {format_tokens(batch.tokens)} tokens, as {batch.id}."
        )
        self._batch, self._booked = self._new(), (self._limits.tokens, self._limits.cost)
        lines.seek(0)
        lines.truncate()
