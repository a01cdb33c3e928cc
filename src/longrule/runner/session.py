"""One command's work on a run folder, from taking its lock to noting the end."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from longrule import store
from longrule.core.backend import Reply
from longrule.core.errors import LongruleError, RefusedError
from longrule.core.events import Events
from longrule.core.records import Manifest, Record
from longrule.core.samples import Key
from longrule.core.text import printable
from longrule.prompts.source import SampleSource
from longrule.runner.attempt import Try
from longrule.runner.batch.executor import BatchExecutor
from longrule.runner.calibration import calibrate, measure_scale
from longrule.runner.caller import Caller
from longrule.runner.choices import Choices, ChooseAgain
from longrule.runner.dispatch import Dispatcher
from longrule.runner.executors.base import Executor
from longrule.runner.first_check import UnansweredError, first_check, first_reply, is_right, is_worth_checking
from longrule.runner.forecast import Forecast
from longrule.runner.identity import Identity, is_probed
from longrule.runner.judge import Grader
from longrule.runner.limits import LimitError, Limits
from longrule.runner.model import Model
from longrule.runner.plan import Plan
from longrule.runner.reply_room import MOST_ROOM, may_talk, needed_room
from longrule.runner.resume import Done, new_session, now, resume
from longrule.runner.retries import StoppedError, with_retries
from longrule.runner.schedule import Schedule
from longrule.runner.thinking_room import STARVED, ThinkingRoom
from longrule.store import RunWriter


class RunSession:
    def __init__(
        self,
        plan: Plan,
        model: Model,
        source: SampleSource,
        executor: Executor,
        limits: Limits,
        writer: RunWriter,
        manifest: Manifest,
        done: Done,
    ) -> None:
        self.plan, self.model, self.source = plan, model, source
        self.manifest, self.done = manifest, done
        self.caller = Caller(model, executor, plan.load, limits)
        self._identity = Identity(
            self.caller, lambda: self.manifest, self._save_open, self._append, same_model=plan.same_model
        )
        self.caller.on_reply, self.caller.on_outage = self._note_reply, self._identity.failed
        self.grader: Grader | None = None
        self.batches = BatchExecutor(plan, self.caller, source)
        self.stopped: str | None = None
        """Why the work ended early, if the user asked for that."""
        self.unanswered = False
        """It failed the first check, and was let in all the same."""
        self.interrupted = False
        self._writer = writer
        self._starved: list[Record] = []
        self._lock = threading.RLock()
        self._started = self._closed = False
        self._room = ThinkingRoom(model, source, self._warn)

    def save(self) -> None:
        with self._lock:
            self._writer.save(self.manifest)

    def check_model(self, events: Events) -> None:
        """Refuse a server that is not the folder's, also if no sample is left to run."""
        if self.done or self.manifest.fingerprints:
            if is_probed(self.model) and self.manifest.fingerprints:
                self._start_executor(self.source.longest(self.plan.lengths) + self.model.room)
            self._identity.check_resumed(store.read_manifest(self.plan.folder), self.plan.asked, events)

    def collect(self, events: Events, *, batch: bool) -> None:
        """Record the batches that have ended. With `batch`, what they failed at waits until all have."""

        def commit(unrecorded_cost: float) -> None:
            self._writer.sync()
            if unrecorded_cost:
                self.manifest.sessions[-1].setup_cost += unrecorded_cost
                self.save()

        if self.manifest.calibration:
            self.source.calibrate(self.manifest.calibration)
        self.batches.collect(self._append, commit, events)
        self.done = resume(self.plan)[1]
        if batch:
            self.done.hold(sample.key for each in self.batches.out for sample in each.samples)

    def rest(self, schedule: Schedule) -> None:
        """In place of `work`, when the folder has every sample. A search may have drawn those of a new grid."""
        schedule.close()
        if not self.done:
            return
        stored, whole = store.read_manifest(self.plan.folder), self.manifest
        if self.plan.same_model or (stored.grid, stored.protocol, stored.judge) != (
            whole.grid,
            whole.protocol,
            whole.judge,
        ):
            self.save()

    def keep_judge(self) -> None:
        """Where nothing else is saved, the folder must still name the judge that this command went by."""
        if self.done and (stored := store.read_manifest(self.plan.folder)).judge != self.manifest.judge:
            stored.options["judge"] = self.manifest.options.get("judge")
            self._writer.save(stored.judged_by(self.manifest.judge))

    @contextmanager
    def working(self) -> Iterator[None]:
        """Around `start` and `dispatch`. A limit or an interrupt ends the block quietly, and sets `stopped`."""
        if not self.done:
            self._writer.clear()
        self.manifest.sessions.append(new_session(self.model.info, self.plan.shard))
        self.save()
        # The alarm also ends a wait between tries, wherever that is.
        limits = self.caller.limits
        alarm = (
            threading.Timer(limits.deadline - time.monotonic(), self.caller.stopping.set)
            if limits.deadline
            else None
        )
        try:
            if alarm:
                alarm.start()
            yield
        except KeyboardInterrupt:
            self.interrupted = True
            self.stopped = "Interrupted. Repeat the command to go on."
        except LimitError as error:
            self.stopped = str(error)
        except StoppedError:
            self.stopped = str(limits.out_of_time())
        finally:
            if alarm:
                alarm.cancel()
            self._close()

    def _start_executor(self, longest: int) -> None:
        if not self._started:
            with_retries(partial(self.caller.executor.start, longest), self.plan.load.retries)
            self._started = True

    def start(self, ahead: Forecast, *, insist: bool = True) -> int:
        """Get the model ready. Returns the reply room that it turns out to need, if that is still open.

        Raises ChooseAgain if it needs other options, and the folder has no replies yet.
        """
        if self.grader:
            self.grader.start()
        # Workers have back ends of their own.
        fixed = self.done or self.model.backend.options.uses_workers
        choices = None if fixed else self.model.choices
        try:
            return self._start(ahead, choices, insist=insist)
        except RefusedError as error:
            if choices and (other := choices.after_refusal(error)):
                raise ChooseAgain(other) from None
            raise

    def _start(self, ahead: Forecast, choices: Choices | None, *, insist: bool) -> int:
        plan, model = self.plan, self.model
        probes = plan.first_check and not (self.done or model.room_is_set) and may_talk(model, self.source)
        longest = self.source.longest(plan.lengths) + model.room
        if probes:
            longest = min(longest + MOST_ROOM, max(longest, model.limit or longest + MOST_ROOM))
        self._start_executor(longest)
        if self.batches.out:
            return 0  # the command that sent them made the checks, and their prompts rest on its calibration
        if model.info.takes == "messages":
            if self.manifest.calibration is None or self.manifest.calibration.kind == "unknown":
                self.manifest.calibration = calibrate(self.caller)
                self.save()
            self.source.calibrate(self.manifest.calibration)
        thorough, room = plan.first_check and is_worth_checking(model.info, ahead), 0
        passed = False
        if choices and plan.first_check:
            record = first_reply(self.caller, self.source, max(plan.lengths))
            free = model.limit and model.limit - self.source.longest([min(plan.lengths)])
            if other := choices.after_reply(record, self.caller.tier, free):
                raise ChooseAgain(other)
            passed = is_right(record)
        if probes and (room := needed_room(self.caller, self.source, min(plan.lengths), thorough=thorough)):
            self.model = self.caller.model = replace(model, reply_room=room)
        if thorough and not passed:
            try:
                first_check(self.caller, self.source, max(plan.lengths))
            except UnansweredError:
                if insist:
                    raise
                self.unanswered = True
        return room

    def reconnect(self, model: Model, source: SampleSource, executor: Executor) -> None:
        """Before the first sample, and before `replan`."""
        self.model.backend.close()
        self.model, self.source, self._started = model, source, False
        self.caller.model, self.caller.executor = model, executor
        self.batches = BatchExecutor(self.plan, self.caller, source)
        self.manifest.calibration = self.manifest.snapshot = None

    def replan(self, plan: Plan) -> None:
        """Before the first sample, for the model as it turned out to be. What a plan does not set stays."""
        planned = resume(plan)[0]
        changed = {name: getattr(planned, name) for name in plan.asked.model_fields_set}
        self.plan, self.manifest = plan, self.manifest.model_copy(update=changed)
        self._room = ThinkingRoom(self.model, self.source, self._warn)

    @contextmanager
    def answering(self) -> Iterator[None]:
        """Around every `send`. The server is checked to be the same at its end as at its start."""
        self.save()
        try:
            self._identity.begin()
            yield
            self._identity.finish()
        finally:
            self._identity.close()

    def send(self, schedule: Schedule) -> None:
        Dispatcher(self.caller, self.source, schedule, self._make, self._keep, self._room).run()

    def _keep(self, record: Record) -> Record:
        self._identity.write(record)
        return self.grader.grade(record, self.manifest) if self.grader else record

    def dispatch(self, schedule: Schedule, afresh: Callable[[], Schedule]) -> None:
        """`afresh` makes the schedule again from the folder."""
        try:
            with self.answering():
                self.send(schedule)
        finally:
            schedule.close()
            if self._identity.withdrew:
                # What a search has concluded from those samples goes with them.
                schedule = afresh()
                schedule.pending()
                schedule.close()

    def expect_batches(self) -> None:
        """Before `working`, which clears a folder that has no score."""
        self.batches.account.landmarks()  # a server without batches shows before anything is paid
        if store.is_run(self.plan.folder):
            self._starved = [each for each in store.read_records(self.plan.folder) if each.problem == STARVED]

    def submit(self, schedule: Schedule, events: Events) -> None:
        """In place of `dispatch`."""
        for record in self._starved:
            self._room.grow(record)
        with self.answering():
            self.batches.send(self.plan, schedule, self._room, self._scale, events)

    def _make(self, key: Key) -> Try:
        return with_retries(
            partial(self.caller.executor.prepare, key, self._scale(key), self._room.at(key.length)),
            self.plan.load.retries,
        )

    def _scale(self, key: Key) -> float | None:
        source, calibration = self.source, self.manifest.calibration
        if calibration is None or calibration.kind != "scaled":
            return None
        if source.task(key.task).few_words:
            return measure_scale(self.caller, source, key)
        if not calibration.scales.get(key.task, {}).get(key.length):
            scale = measure_scale(self.caller, source, key._replace(number=0))
            with self._lock:
                calibration.scales.setdefault(key.task, {})[key.length] = scale
                self.save()
        return calibration.scales[key.task][key.length]

    def _warn(self, text: str) -> None:
        with self._lock:
            if text not in self.manifest.warnings:
                self.manifest.warnings.append(text)

    def _note_reply(self, reply: Reply, sent: float) -> None:
        self.manifest.answered_by = printable(reply.answered_by or "") or self.manifest.answered_by
        for warning in reply.warnings:
            self._warn(printable(warning))
        self._identity.answered(reply, sent)

    def _append(self, record: Record) -> None:
        with self._lock:
            if self._closed:
                raise StoppedError
            self._writer.append(record)

    def _save_open(self) -> None:
        with self._lock:
            if self._closed:
                raise StoppedError
            self.save()

    def _close(self) -> None:
        with self._lock:
            self._closed = True
            session = self.manifest.sessions[-1]
            session.ended = now()
            session.setup_tokens, session.setup_cost = self.caller.setup_tokens, self.caller.setup_cost
            # The end time is not worth hiding the error that ended the run.
            with suppress(LongruleError):
                self.save()
