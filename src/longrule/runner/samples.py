"""Making any sample from its key."""

from collections.abc import Sequence
from dataclasses import replace

from longrule.core.errors import UsageError
from longrule.core.lengths import format_length
from longrule.core.records import Calibration, CorpusEntry, TaskEntry
from longrule.core.samples import NO_CONTEXT, Key, Sample
from longrule.corpora import Corpora
from longrule.fitting.fitter import fit, least_tokens, without_context
from longrule.fitting.framing import Framing
from longrule.tasks.base import AnyTask
from longrule.tasks.suites import TaskSpec

_SEAM = 4
"""Tokens that may appear where our text meets a server's template."""
_SCALE_MARGIN = 1.02
_TRIAL_SAMPLES = 8
_VARIATION = 1.25
"""A generated task's bare prompt is never this much longer than the longest of its first few."""


class SampleMaker:
    def __init__(self, specs: Sequence[TaskSpec], corpora: Corpora, framing: Framing, seed: int) -> None:
        self.specs = {spec.name: spec for spec in specs}
        self.corpora = corpora
        self.framing = framing
        self.seed = seed
        self.calibration: Calibration | None = None
        self._tasks: dict[tuple[str, int | None], AnyTask] = {}

    def task(self, name: str, length: int | None = None) -> AnyTask:
        if (name, length) not in self._tasks:
            self._tasks[name, length] = self.specs[name].task(self.corpora, length)
        return self._tasks[name, length]

    def budget(self, name: str, length: int | None = None) -> int:
        return self.task(name, length).reply_budget

    def make(self, key: Key, scale: float | None = None) -> Sample:
        draft = self.task(key.task, key.length).draft(self.seed, key.number)
        budget = self.budget(key.task, key.length)
        if key.length == NO_CONTEXT:
            return replace(without_context(key, draft, budget, self.framing), scale=scale)
        return replace(
            fit(key, draft, budget, self.framing, self._room(key.length - budget, scale)), scale=scale
        )

    def calibrate(self, calibration: Calibration) -> None:
        self.calibration, self.framing.overhead = calibration, calibration.overhead

    def expected(self, sample: Sample) -> int:
        """What the model should count."""
        overhead = self.framing.overhead
        return overhead + round((sample.tokens - overhead) * (sample.scale or 1))

    def _room(self, tokens: int, scale: float | None) -> int:
        """The model's tokens in ours, less a margin for what calibration cannot see."""
        if self.calibration is None:
            return tokens
        overhead = self.framing.overhead
        return overhead + int((tokens - overhead - _SEAM) / (scale * _SCALE_MARGIN if scale else 1))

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
                changed={setting: settings[setting] for setting in spec.real_changes(self.corpora)},
                reply_budget=task.reply_budget,
                examples=task.examples,
            )
        return entries

    def ready(self, *, offline: bool) -> list[str]:
        """The tasks; if `offline`, only those that need no download."""
        return [
            name for name in self.specs if not (offline and self.corpora.may_download(self.task(name).corpus))
        ]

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
            least = self.least_length(names, samples, length)
            needs = ", ".join(f"{name} needs {tokens}" for name, tokens in short.items())
            raise UsageError(
                f"The length {format_length(length)} is too short: {needs}. The smallest that works is {least}: "
                f"pass --lengths {least} or more, or choose other --tasks."
            )

    def least_length(self, names: Sequence[str], samples: int, start: int = 1) -> int:
        """The first length from `start` on that holds every sample."""
        while short := self._too_short(names, start, samples):
            start = max(short.values())
        return start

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
        return most + budget + (_SEAM if self.calibration else 0)
