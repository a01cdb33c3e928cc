"""Keeping a run folder to one model: checks on resume, after an outage, now and then, and at the end."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass

from longrule import store
from longrule.core.backend import Reply
from longrule.core.errors import LongruleError, SampleError, UsageError
from longrule.core.events import Events
from longrule.core.records import Fingerprint, Manifest, Problem, Record
from longrule.core.samples import Key
from longrule.core.text import printable, storable
from longrule.runner.caller import Caller
from longrule.runner.limits import LimitError
from longrule.runner.model import Model, named_model
from longrule.runner.probe import Probe
from longrule.runner.retries import StoppedError, with_retries

CHECK_SECONDS = 300
_PROMPT_CHECKS, _FLAKY_SECONDS = 3, 60
"""A server that keeps failing is checked at once so many times, and then only so often."""
_RETRIES = 2
_ADVICE = (
    "Two builds must not mix: go back to the old one, or give this one its own --label and --out. "
    "If it is the same model, pass --same-model."
)
_UNCONFIRMED = "The server failed, and could not be checked afterwards, so another model may have answered."


class ModelChangedError(UsageError):
    """Other replies would join those of the folder."""


@dataclass
class _Outage:
    sent: float
    """When the first request that failed had left."""
    noticed: float


def is_probed(model: Model) -> bool:
    """A vendor's own service names its snapshot in each reply, and has no flags for a user to change."""
    info = model.info
    return bool(model.backend.addresses) and info.remote and not (info.paid or info.simulated)


class Identity:
    """It sees every reply, and every record before that is written."""

    def __init__(
        self,
        caller: Caller,
        manifest: Callable[[], Manifest],
        save: Callable[[], None],
        append: Callable[[Record], None],
        *,
        same_model: bool,
    ) -> None:
        self._caller, self._manifest, self._save, self._append = caller, manifest, save, append
        self._same_model = self._snapshot_is_free = same_model
        self._probed = is_probed(caller.model)
        self._servers = range(len(caller.model.backend.addresses))
        self._retries = min(caller.load.retries, _RETRIES)
        self._state, self._checking = threading.Lock(), threading.Lock()
        self._outage: _Outage | None = None
        self._unchecked: list[tuple[float, Key]] = []
        """The samples scored since the last check, and when."""
        self._checked, self._checks = time.monotonic(), 0
        self._systems: set[str] = set()
        self._changed: ModelChangedError | None = None
        self.withdrew = False
        """Samples that had been scored are in doubt."""

    def check_resumed(self, stored: Manifest, asked: Manifest, events: Events) -> None:
        """Before the folder's scores are printed or added to."""
        seen = asked.addresses and {*asked.addresses} <= {*stored.addresses}
        moved = None if seen else store.address_change(stored, asked)
        where = (
            f"The address is now {moved.new or 'the default'}, and was {moved.old or 'the default'}."
            if moved
            else ""
        )
        if self._probed and not stored.fingerprints:
            events.warn(
                f"{where} The folder has no fingerprint of its model, so a change of the server's own flags would "
                "go unseen. After one, choose another --out.".strip()
            )
            return
        overruled = False
        try:
            overruled = self._probed and self._admit(f"{where} This is not the model that the folder holds")
        except SampleError as error:
            if not self._same_model:
                raise LongruleError(
                    f"The server could not be checked against the folder's model. {error} "
                    "`longrule score` prints the stored result, and --same-model goes on unchecked."
                ) from None
            overruled = True
            store.vouch(self._manifest(), ["a check that got no answer"])
        if moved:
            checked = self._probed and not overruled
            events.note(f"{where} The model there answers as before." if checked else where)

    def begin(self) -> None:
        """Before the first sample."""
        if self._probed and not self._manifest().fingerprints:
            try:
                self._admit("The servers do not serve one model")
            except (ModelChangedError, LimitError):
                raise
            except LongruleError:
                pass  # it may refuse only these requests; otherwise the samples will show what is wrong
            self._save()
        self._outage, self._checked = None, time.monotonic()

    def _admit(self, refusal: str) -> bool:
        """Whether --same-model was needed."""
        known, overruled = self._manifest().fingerprints, False
        slots = self._caller.load.slots // self._caller.model.info.replicas
        for taken in self._fingerprints(slots):
            if change := store.behaviour_change(known, [taken]):
                if not self._same_model:
                    raise ModelChangedError(f"{refusal}: {change}. {_ADVICE}".strip())
                store.vouch(self._manifest(), [change])
                overruled = True
            if change or not known:
                known.append(taken)
        return overruled

    def _fingerprints(self, slots: int = 1) -> Iterator[Fingerprint]:
        """Of each server that answers. One must."""
        errors = []
        for server in self._servers:
            try:
                yield Probe(self._caller, server, self._retries, slots=slots).take(
                    self._manifest().fingerprints
                )
            except SampleError as error:
                errors.append(error)
        if len(errors) == len(self._servers):
            raise errors[0]

    def failed(self, sent: float) -> None:
        with self._state:
            self._outage = self._outage or _Outage(sent, time.monotonic())
            self._outage.sent = min(self._outage.sent, sent)

    def answered(self, reply: Reply, sent: float) -> None:
        if reply.system_fingerprint and len(self._systems) <= len(self._servers):
            # A gateway's varies from reply to reply, so it only calls for a check, and only at first.
            if self._systems and reply.system_fingerprint not in self._systems:
                self.failed(sent)
            self._systems.add(reply.system_fingerprint)
        if not reply.snapshot:
            return
        with self._state:
            old, new = self._manifest().snapshot, printable(reply.snapshot)
            free, self._snapshot_is_free = self._snapshot_is_free, False
            if old == new:
                return
            if old and not free:
                raise ModelChangedError(
                    f"The server now answers as {new!r}, but this run began with {old!r}. {_ADVICE}"
                )
            if old:
                store.vouch(self._manifest(), [store.Difference("snapshot", old, new)])
            self._manifest().snapshot = new
        if not old:
            self._save()

    def write(self, record: Record) -> None:
        """After an outage a reply waits here, until the server has shown that it is the same."""
        if record.problem or not self._probed:
            self._append(record)
            return
        with self._checking:
            try:
                if self._changed:
                    raise self._changed
                if self._is_due():
                    self._check()
            except (LongruleError, StoppedError) as error:
                if self._changed or self._outage:
                    record.problem = _doubt(self._changed or _UNCONFIRMED)
                if not isinstance(error, SampleError):
                    self._append(record)
                    raise
            self._append(record)
            if not record.problem:
                self._unchecked.append((time.monotonic(), record.key))

    def _is_due(self) -> bool:
        waited = time.monotonic() - self._checked
        if self._outage:
            return self._checks < _PROMPT_CHECKS or waited > _FLAKY_SECONDS
        return waited > CHECK_SECONDS

    def finish(self) -> None:
        """After the last sample: a server can be replaced between two requests, and fail none."""
        with self._checking, suppress(SampleError, LimitError, StoppedError):
            if self._unchecked:
                self._check()

    def close(self) -> None:
        """However the work ends."""
        if self._outage:
            self._withdraw(self._outage.noticed, _UNCONFIRMED)

    def _check(self) -> None:
        with self._state:
            outage, self._outage = self._outage, None
        try:
            if change := next(self._changes(), None):
                raise ModelChangedError(f"The server's model changed during the run: {change}. {_ADVICE}")
        except ModelChangedError as error:
            self._changed = error
            self._withdraw(outage.sent if outage else -math.inf, error)
            raise
        except BaseException:
            self._outage = outage or self._outage
            raise
        finally:
            self._checked = time.monotonic()
        self._unchecked.clear()
        self._checks += bool(outage)

    def _changes(self) -> Iterator[object]:
        model = self._caller.model
        options = model.backend.options
        for address in options.base_url or [None]:
            # A new back end, because the one in use remembers what it was told.
            one = options.model_copy(update={"base_url": address and (address,)})
            with closing(named_model(model.name, one).backend) as backend, suppress(SampleError):
                try:
                    told = with_retries(backend.describe, self._retries, self._caller.stopping).build
                except UsageError as error:  # it serves the model no more
                    yield str(error).rstrip(".")
                    return
                for name, old in model.info.build.items():
                    if told.get(name, old) != old:
                        yield store.Difference(name, old, told[name])
        if known := self._manifest().fingerprints:
            changes = (store.behaviour_change(known, [taken]) for taken in self._fingerprints())
            yield from filter(None, changes)

    def _withdraw(self, since: float, why: object) -> None:
        doubted, self._unchecked = [key for at, key in self._unchecked if at >= since], []
        for key in doubted:
            self.withdrew = True
            self._append(Record(task=key.task, length=key.length, index=key.number, problem=_doubt(why)))


def _doubt(why: object) -> Problem:
    return Problem(cause="in_doubt", message=storable(str(why)))
