"""Making any sample from its key."""

from collections.abc import Sequence

from longrule.core.errors import UsageError
from longrule.core.lengths import format_length
from longrule.core.records import CorpusEntry, TaskEntry
from longrule.core.samples import Key, Sample
from longrule.corpora import Corpora
from longrule.fitting.fitter import fit, least_tokens
from longrule.fitting.framing import Framing
from longrule.tasks.base import AnyTask
from longrule.tasks.suites import TaskSpec

_TRIAL_SAMPLES = 8
_VARIATION = 1.25
"""A generated task's bare prompt is never this much longer than the longest of its first few."""


class SampleMaker:
    def __init__(self, specs: Sequence[TaskSpec], corpora: Corpora, framing: Framing, seed: int) -> None:
        self.specs = {spec.name: spec for spec in specs}
        self.corpora = corpora
        self.framing = framing
        self.seed = seed
        self._tasks: dict[tuple[str, int | None], AnyTask] = {}

    def task(self, name: str, length: int | None = None) -> AnyTask:
        if (name, length) not in self._tasks:
            self._tasks[name, length] = self.specs[name].task(self.corpora, length)
        return self._tasks[name, length]

    def budget(self, name: str, length: int | None = None) -> int:
        return self.task(name, length).reply_budget

    def make(self, key: Key) -> Sample:
        draft = self.task(key.task, key.length).draft(self.seed, key.number)
        return fit(key, draft, self.budget(key.task, key.length), self.framing)

    def task_entries(self) -> dict[str, TaskEntry]:
        entries = {}
        for name, spec in self.specs.items():
            task = self.task(name)
            settings = task.settings.model_dump(mode="json")
            entries[name] = TaskEntry(
                family=spec.family,
                version=task.version,
                category=task.category,
                metric=task.metric,
                settings=settings,
                changed={setting: settings[setting] for setting in spec.changed},
                reply_budget=task.reply_budget,
                examples=task.examples,
            )
        return entries

    def corpus_entries(self, names: Sequence[str]) -> dict[str, CorpusEntry]:
        """Loads the corpora of these tasks."""
        sources = filter(None, (self.task(name).source() for name in names))
        return {s.name: CorpusEntry(origin=s.origin, sha256=s.sha256, note=s.note) for s in sources}

    def check(self, names: Sequence[str], lengths: Sequence[int], samples: int) -> None:
        """Refuse now what would fail in the middle of the run."""
        for name in names:
            if (limit := self.task(name).sample_limit()) is not None and samples > limit:
                raise UsageError(f"{name} has only {limit} questions. Pass --samples {limit} or fewer.")
        for length in lengths:
            if not (short := self._too_short(names, length, samples)):
                continue
            least = max(short.values())
            while still := self._too_short(names, least, samples):
                least = max(still.values())
            needs = ", ".join(f"{name} needs {tokens}" for name, tokens in short.items())
            raise UsageError(
                f"The length {format_length(length)} is too short: {needs}. The smallest that works is {least}: "
                f"pass --lengths {least} or more, or choose other --tasks."
            )

    def _too_short(self, names: Sequence[str], length: int, samples: int) -> dict[str, int]:
        return {name: need for name in names if (need := self._need(name, length, samples)) > length}

    def _need(self, name: str, length: int, samples: int) -> int:
        """The least length that holds every sample; exact only where that is above `length`."""
        task, budget = self.task(name, length), self.budget(name, length)
        most = 0
        for index in range(samples):
            if index == _TRIAL_SAMPLES:
                # Real documents vary far more than generated ones.
                margin = _VARIATION if task.sample_limit() is None else 16
                if most * margin + budget <= length:
                    break
            most = max(most, least_tokens(task.draft(self.seed, index), self.framing))
        return most + budget
