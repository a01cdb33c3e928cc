"""Turning an ended batch into records, by the path that a live reply takes."""

import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import IO, Any

from longrule import store
from longrule.backends.apis.batches import BatchState
from longrule.backends.apis.batches.transfer import lines_of
from longrule.core.backend import Reply, Request
from longrule.core.errors import LongruleError, RetryError, SampleError
from longrule.core.events import Events
from longrule.core.files import writing
from longrule.core.records import Problem, Record
from longrule.core.seeds import digest
from longrule.core.shapes import text_at
from longrule.core.text import printable
from longrule.prompts.source import SampleSource
from longrule.runner.attempt import attempt
from longrule.runner.batch.account import Account
from longrule.runner.batch.pricing import at_batch_price
from longrule.runner.batch.sending import QUEUE_ADVICE
from longrule.runner.caller import Caller, used_tokens
from longrule.runner.plan import Plan, most_tokens
from longrule.runner.thinking_room import STARVED, ThinkingRoom
from longrule.store.batches import BatchedSample, StoredBatch


class Collector:
    def __init__(
        self,
        account: Account,
        plan: Plan,
        caller: Caller,
        source: SampleSource,
        append: Callable[[Record], None],
    ) -> None:
        self._account, self._plan, self._source, self._append = account, plan, source, append
        self._model, self._on_reply = at_batch_price(caller.model), caller.on_reply
        self.unrecorded_cost = 0.0
        """The most that was billed for replies which could not be read."""

    def collect(self, batch: StoredBatch, events: Events) -> bool:
        """Whether the batch has ended. A collection that is cut short may be repeated."""
        folder, batch_id = self._plan.folder, batch.id or ""
        with writing(folder), tempfile.TemporaryFile(dir=folder) as lines:
            try:
                state = self._account.retried(partial(self._account.api.state, batch_id))
                if not state.ended:
                    return False
                self._account.retried(partial(self._download, batch, state, lines))
            except LongruleError as error:
                raise LongruleError(
                    f"The batch {batch_id} could not be collected. {error} Repeat the command with the key and "
                    f"address that sent it. If it is gone, delete {batch.path(folder)} to send its samples again."
                ) from None
            status = printable(self._account.api.http.scrub(state.status))
            self._record_all(batch, lines, status, events)
        if others := sorted({key.task for key in batch.waiting}):
            events.warn(
                f"{batch_id} also has replies for {', '.join(others)} that this command does not ask for. "
                "Repeat the command that sent it, to collect them."
            )
        return True

    def _download(self, batch: StoredBatch, state: BatchState, lines: IO[bytes]) -> None:
        """Whole, before any is used: a reply that went missing on the way would be paid for again."""
        lines.seek(0)
        lines.truncate()
        for route in state.results:
            self._account.api.http.send("GET", route, lines)
            lines.write(b"\n")
        if (found := len({place for place, _ in self._results(batch, lines)})) < state.replies:
            raise RetryError(f"Its results have {found:,} of {state.replies:,} replies.")

    def _results(self, batch: StoredBatch, lines: IO[bytes]) -> Iterator[tuple[int, dict[str, Any]]]:
        api = self._account.api
        places = {batch.label(place): place for place in range(len(batch.samples))}
        for result in map(api.http.parse, filter(bytes.strip, lines_of(lines))):
            if (label := text_at(result, api.id_field)) in places:
                yield places[label], result

    def _record_all(self, batch: StoredBatch, lines: IO[bytes], status: str, events: Events) -> None:
        recorded = {
            record.key for record in store.read_records(self._plan.folder) if record.batch == batch.name
        }
        asked = {
            place: sample
            for place, sample in enumerate(batch.samples)
            if not sample.collected and sample.key[:2] in self._plan.cells
        }
        due = {place: sample for place, sample in asked.items() if sample.key not in recorded}
        total, scored = len(due), 0
        for place, result in self._results(batch, lines):
            if sample := due.pop(place, None):
                self._append(record := self._record(batch, sample, result))
                scored += not record.problem
                events.status(f"Collecting a batch: {total - len(due):,} of {total:,} samples")
        advice = f" {QUEUE_ADVICE}" if status.startswith("failed") else ""
        problem = Problem(
            cause="transport", message=f"The batch ended without this reply ({status}).{advice}"
        )
        for sample in due.values():
            self._append(_unanswered(batch, sample, problem))
        for sample in asked.values():
            sample.collected = True
        if total:
            events.note(f"Collected {batch.id} ({status}): {scored:,} of {total:,} samples have a score.")

    def _record(self, batch: StoredBatch, sent: BatchedSample, result: dict[str, Any]) -> Record:
        def read(_: Request) -> Reply:
            try:
                return self._account.api.reply(result)
            except SampleError:
                raise
            except LongruleError as error:  # it would stop a live run, but the other replies are paid for
                refusal = SampleError("rejected", str(error))
                refusal.unbilled = error.unbilled
                raise refusal from None

        model = replace(self._model, reply_room=sent.reply_room)
        sample = self._source.make(sent.key, sent.scale)
        if digest(sample.prompt.text) != sent.prompt_sha256:
            raise LongruleError(
                f"The prompts of {batch.id} cannot be made again, so its replies cannot be scored. Use the versions "
                f"and files that sent it, or delete {batch.path(self._plan.folder)} to send its samples again."
            )
        record, outcome = attempt(model, self._source, sample, read, 0)
        record.batch, record.seconds = batch.name, None
        most = most_tokens(model, self._source, *sent.key[:2])
        if isinstance(outcome, SampleError):
            record.problem = Problem.of(outcome)
            if model.pricer and not outcome.unbilled:
                self.unrecorded_cost += model.pricer(most)
        else:
            self._on_reply(outcome, time.monotonic())
            record.cost = model.pricer(used_tokens(outcome, most)) if model.pricer else None
        if ThinkingRoom(self._model, self._source).is_outgrown(record):
            record.problem = STARVED
        return record


def _unanswered(batch: StoredBatch, sent: BatchedSample, problem: Problem) -> Record:
    task, length, index = sent.key
    return Record(task=task, length=length, index=index, batch=batch.name, problem=problem)
