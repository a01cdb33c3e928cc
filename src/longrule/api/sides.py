"""The models of a gate, each ready to answer a round of samples."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from longrule import store
from longrule.api import running
from longrule.api.entrants import Entrant
from longrule.core.events import Events
from longrule.core.lengths import format_length
from longrule.core.options import GateOptions
from longrule.core.records import Manifest
from longrule.core.samples import Key
from longrule.experiments.gate.experiment import PairedGate
from longrule.experiments.gate.scores import Scores
from longrule.runner.limits import Limits


class StoredSide:
    def __init__(self, label: str, folder: Path, manifest: Manifest) -> None:
        self.label, self.folder, self.manifest = label, folder, manifest
        self.scores = self.reread()

    def reread(self) -> Scores:
        """As the folder has them now, with the samples that failed or were withdrawn."""
        return Scores(self.manifest, store.read_records(self.folder, self.manifest))

    def obstacle(self, length: int) -> str | None:
        why = (self.scores.obstacles | self.manifest.too_long).get(length)
        return None if why is None else f"{self.label}: {why}"


class LiveSide(StoredSide):
    """It is connected at once, and its model is started only when a sample is needed."""

    def __init__(
        self, entrant: Entrant, settings: GateOptions, limits: Limits, events: Events, *, is_baseline: bool
    ) -> None:
        self.label, self._entrant, self._limits, self._events = entrant.label, entrant, limits, events
        self.experiment = PairedGate(entrant.options, settings)
        self.unanswered = False
        self._is_baseline = is_baseline
        self._stack: ExitStack | None = None
        self._open()
        info = self.session.model.info
        self.holds_memory = not (info.remote or info.simulated or entrant.in_memory)
        """We load it, so we can also unload it to make way for another."""

    def _open(self) -> None:
        with ExitStack() as stack:
            self.session, self.ahead = stack.enter_context(
                running.opened(self.experiment, self._entrant.spec(), self._events, limits=self._limits)
            )
            self.folder, self.manifest = self.session.plan.folder, self.session.manifest
            self._rounds = self.experiment.schedule(self.session, self._events)
            self.started, self._stack = False, stack.pop_all()
        # What failed before it was unloaded is not tried again in this command.
        self.scores = self._rounds.scores = getattr(self, "scores", self._rounds.scores)

    def start(self) -> None:
        if self._stack is None:
            self._open()
        if self.started:
            return
        assert self._stack
        self.started, session = True, self.session
        self._stack.enter_context(session.working())
        # A variant may be too damaged to find any needle, and that is a finding.
        running.start(self.experiment, session, self.ahead, self._events, insist=self._is_baseline)
        self.unanswered |= session.unanswered
        self.manifest = session.manifest
        self._stack.enter_context(session.answering())

    def fetch(self, keys: Iterable[Key]) -> None:
        self._rounds.keys.extend(keys)
        self.session.send(self._rounds)

    def cancel(self) -> None:
        self._rounds.keys.clear()
        self.session.caller.stopping.set()

    def close(self) -> None:
        if self._stack and not self.started:
            self.session.keep_judge()
        stack, self._stack, self.started = self._stack, None, False
        if stack:
            stack.close()

    def obstacle(self, length: int) -> str | None:
        model = self.session.model
        if self.session.source.is_published:  # a bin's name is not its size
            if why := self.session.plan.asked.too_long.get(length):
                return f"{self.label}: {why}"
        elif model.limit and length + model.room > model.limit:
            fact = f"{format_length(length)} does not fit the window of {self.label}, {model.limit:,}."
            return f"{fact} {model.info.window_fix}".strip()
        why = self.scores.obstacles.get(length)
        return None if why is None else f"{self.label}: {why}"
