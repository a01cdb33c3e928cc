"""One command's work on a run folder, from taking its lock to noting the end."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from longrule.core.errors import LongruleError, UsageError
from longrule.core.records import Manifest, Record
from longrule.core.samples import Key
from longrule.runner.attempt import attempt
from longrule.runner.calibration import calibrate, measure_scale
from longrule.runner.caller import Caller
from longrule.runner.dispatch import Dispatcher, Job
from longrule.runner.first_check import first_check
from longrule.runner.limits import LimitError
from longrule.runner.plan import Plan
from longrule.runner.resume import new_session, now, resume
from longrule.runner.retries import StoppedError, with_retries
from longrule.runner.schedule import Schedule
from longrule.runner.workers.driver import Workers
from longrule.store import RunWriter


class RunSession:
    def __init__(self, plan: Plan, asked: Manifest, writer: RunWriter) -> None:
        self.plan = plan
        self.manifest, self.done = resume(writer.folder, asked)
        self.caller = Caller(plan, self._check_snapshot)
        self.stopped: str | None = None
        """Why the work ended early, if the user asked for that."""
        self._writer = writer
        self._lock = threading.RLock()
        self._closed = False

    def save(self) -> None:
        with self._lock:
            self._writer.save(self.manifest)

    def work(self, schedule: Callable[[], Schedule], *, check: bool) -> None:
        """Run the schedule until it ends, a limit is near or the user interrupts."""
        if not self.done:
            self._writer.clear()
        self.manifest.sessions.append(new_session(self.plan.info, self.plan.options.shard))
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
            self._prepare(check)
            Dispatcher(self.caller, schedule(), self._make, self._append).run()
        except KeyboardInterrupt:
            self.stopped = "Interrupted. Repeat the command to go on."
        except LimitError as error:
            self.stopped = str(error)
        except StoppedError:
            self.stopped = str(limits.out_of_time())
        finally:
            if alarm:
                alarm.cancel()
            self._close()

    def _prepare(self, check: bool) -> None:
        plan = self.plan
        with_retries(lambda: plan.backend.start(max(plan.lengths) + plan.options.room), plan.options.retries)
        if plan.info.takes == "messages":
            if self.manifest.calibration is None or self.manifest.calibration.kind == "unknown":
                self.manifest.calibration = calibrate(self.caller)
                self.save()
            plan.maker.calibrate(self.manifest.calibration)
        if check:
            first_check(self.caller)

    def _make(self, key: Key) -> Job:
        plan, scale = self.plan, self._scale(key)
        if isinstance(plan.backend, Workers):
            return partial(plan.backend.answer, self.caller, key, scale)
        sample = with_retries(lambda: plan.maker.make(key, scale), plan.options.retries)
        return lambda most: attempt(
            plan, plan.maker, sample, partial(self.caller.ask, most=most, sample=sample)
        )

    def _scale(self, key: Key) -> float | None:
        maker, calibration = self.plan.maker, self.manifest.calibration
        if calibration is None or calibration.kind != "scaled":
            return None
        if maker.task(key.task).few_words:
            return measure_scale(self.caller, maker, key)
        if not calibration.scales.get(key.task, {}).get(key.length):
            scale = measure_scale(self.caller, maker, key._replace(number=0))
            with self._lock:
                calibration.scales.setdefault(key.task, {})[key.length] = scale
                self.save()
        return calibration.scales[key.task][key.length]

    def _append(self, record: Record) -> None:
        with self._lock:
            if self._closed:
                raise StoppedError
            self._writer.append(record)

    def _check_snapshot(self, snapshot: str) -> None:
        with self._lock:
            if self._closed:
                raise StoppedError
            if self.manifest.snapshot is None:
                self.manifest.snapshot = snapshot
                self.save()
            elif snapshot != self.manifest.snapshot:
                raise UsageError(
                    f"The server now answers as {snapshot!r}, but this run began with {self.manifest.snapshot!r}. "
                    "Two builds must not mix: ask for the old snapshot, or start another run with --out or --label."
                )

    def _close(self) -> None:
        with self._lock:
            self._closed = True
            session = self.manifest.sessions[-1]
            session.ended = now()
            session.setup_tokens, session.setup_cost = self.caller.setup_tokens, self.caller.setup_cost
            # The end time is not worth hiding the error that ended the run.
            with suppress(LongruleError):
                self.save()
