"""Samples that the tasks generate, at any length."""

import os
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from longrule.core.errors import UsageError
from longrule.core.lengths import format_length
from longrule.core.records import Calibration, CorpusEntry
from longrule.core.samples import NO_CONTEXT, Draft, Key, Sample
from longrule.corpora import Corpora
from longrule.prompts.fitter import (
    LONGEST_TOKEN,
    filler_rate,
    fit,
    fit_shared,
    least_tokens,
    within,
    without_context,
)
from longrule.prompts.framing import Framing
from longrule.prompts.source import SampleSource
from longrule.tasks.suites import TaskSpec

_SEAM = 4
"""Tokens that may appear where our text meets a server's template."""
_SCALE_MARGIN = 1.02
_LONG = 16_384
_WAITING_SAMPLES = 96
_TRIAL_SAMPLES, _MOST_TRIALS = 8, 1000
_VARIATION = 1.25
"""A generated task's bare prompt is never this much longer than the longest of its first few."""
_BYTES_A_TOKEN = 128
"""To make one prompt. At 2M tokens, three tasks took 81 to 121."""


def _check_memory(length: int) -> list[str]:
    need = length * _BYTES_A_TOKEN / 2**30
    fact = f"Making one prompt of {format_length(length)} tokens takes about {need:.0f} GiB of memory"
    have = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30 if os.name == "posix" else need
    if need > have:
        raise UsageError(f"{fact}, and this machine has {have:.0f}. Use shorter --lengths.")
    return [f"{fact}."] if need > 2 else []


class GeneratedSamples(SampleSource):
    def __init__(
        self, specs: Sequence[TaskSpec], corpora: Corpora, framing: Framing, seed: int, share: int = 1
    ) -> None:
        super().__init__(specs, corpora, framing)
        self.seed = seed
        self.share = share
        self._shared: OrderedDict[Key, Sample] = OrderedDict()
        self._rates: dict[Key, float] = {}
        self._cautions: list[str] = []

    def count(self, name: str, length: int, asked: int | None, usual: int) -> int:
        return asked or min(usual, self.own_questions(name) or usual)

    def own_questions(self, name: str) -> int | None:
        task = self.task(name)
        return task.sample_limit() if task.corpus == "own" else None

    def chance(self, name: str, length: int) -> float | None:
        """A model that has stopped reading still says that there is no answer."""
        if not self.own_questions(name):
            return None
        questions = self.corpora.qa("own").questions
        return 100 * sum(not question.answers for question in questions) / len(questions) or None

    def questions(self, name: str, length: int) -> int:
        return (
            self.task(name, length).questions_per_haystack(self.share, length) if length != NO_CONTEXT else 1
        )

    def make(self, key: Key, scale: float | None = None) -> Sample:
        budget = self.budget(key.task, key.length)
        room = self._room(key.length - budget, scale)
        if self.questions(key.task, key.length) > 1:
            return self._make_shared(key, room, scale)
        draft = self.task(key.task, key.length).draft(self.seed, key.number)
        if key.length == NO_CONTEXT:
            return replace(without_context(key, draft, budget, self.framing), scale=scale)
        draft = within(draft, self.framing, room)
        return replace(fit(key, draft, budget, self.framing, room, self._rate(key)), scale=scale)

    def _rate(self, key: Key) -> float:
        """Always from sample 0, so that no prompt depends on which were made before it."""
        task, cell = self.task(key.task, key.length), key._replace(number=0)
        if key.length < _LONG or task.few_words:
            return 0
        if cell not in self._rates:
            first = within(task.draft(self.seed, 0), self.framing, key.length)
            self._rates[cell] = filler_rate(cell, first, self.framing, key.length)
        return self._rates[cell]

    def _make_shared(self, key: Key, room: int, scale: float | None) -> Sample:
        """A haystack's samples are made together, and the others wait here for their turn."""
        if key not in self._shared or self._shared[key].scale != scale:
            count, budget = self.questions(key.task, key.length), self.budget(key.task, key.length)
            haystack = key.number // count
            keys = [key._replace(number=haystack * count + i) for i in range(count)]
            for sample in fit_shared(
                keys, self._drafts(key.task, key.length, haystack), budget, self.framing, room
            ):
                self._shared[sample.key] = replace(sample, haystack=haystack, scale=scale)
        sample = self._shared.pop(key)
        while len(self._shared) > _WAITING_SAMPLES:
            self._shared.popitem(last=False)
        return sample

    def _drafts(self, name: str, length: int, haystack: int) -> list[Draft]:
        task, count = self.task(name, length), self.questions(name, length)
        return (
            task.shared_drafts(self.seed, haystack, count, length)
            if count > 1
            else [task.draft(self.seed, haystack)]
        )

    def calibrate(self, calibration: Calibration) -> None:
        super().calibrate(calibration)
        self._rates.clear()

    def _room(self, tokens: int, scale: float | None) -> int:
        """The model's tokens in ours, less a margin for what calibration cannot see."""
        if self.calibration is None:
            return tokens
        overhead = self.framing.overhead
        return overhead + int((tokens - overhead - _SEAM) / (scale * _SCALE_MARGIN if scale else 1))

    def solve(self, sample: Sample) -> list[str] | None:
        return self.task(sample.key.task, sample.key.length).solve(sample.body)

    def warnings(self) -> list[str]:
        return [*self.corpora.warnings, *self.framing.warnings, *self._cautions]

    def corpus_entries(self, names: Sequence[str]) -> dict[str, CorpusEntry]:
        sources = filter(None, (self.task(name).source() for name in names))
        return {
            s.name: CorpusEntry(origin=s.origin, sha256=s.sha256, note=s.note, edition=s.edition)
            for s in sources
        }

    def check(
        self, names: Sequence[str], lengths: Sequence[int], samples: int, *, repeats: bool = False
    ) -> None:
        self._cautions = _check_memory(max(lengths))
        for name in names:
            self._check_count(name, lengths, samples, repeats=repeats)
        for length in lengths:
            if not (short := self._too_short(names, length, samples)):
                continue
            least = self.least_length(names, samples, length)
            needs = ", ".join(f"{name} needs {tokens}" for name, tokens in short.items())
            fix = next(filter(None, (self._uncut(name, length) for name in short)), "choose other --tasks")
            raise UsageError(
                f"The length {format_length(length)} is too short: {needs}. The smallest that works is {least}: "
                f"pass --lengths {least} or more, or {fix}."
            )
        for name in names:
            self._cautions += self._shortened(name, lengths, samples)

    def _check_count(self, name: str, lengths: Sequence[int], samples: int, *, repeats: bool) -> None:
        if (limit := self.task(name).sample_limit()) is None or samples <= limit:
            return
        if not (repeats and self.own_questions(name)):
            raise UsageError(f"{name} has only {limit} questions. Pass --samples {limit} or fewer.")
        if any(self.questions(name, length) > 1 for length in lengths):
            raise UsageError(
                "Questions that share haystacks and are asked again would all depend on each other. "
                f"Drop --share, or pass --samples {limit} or fewer."
            )

    def _own_drafts(self, name: str, length: int, samples: int) -> Iterator[Draft]:
        count = min(samples, self.own_questions(name) or 0) if self.questions(name, length) == 1 else 0
        return (self.task(name, length).draft(self.seed, index) for index in range(count))

    def _uncut(self, name: str, length: int) -> str | None:
        """The fix for a question whose document is too long, and cannot be cut."""
        room = length - self.budget(name, length)
        for draft in self._own_drafts(name, length, self.own_questions(name) or 0):
            if draft.question and not draft.shortened and least_tokens(draft, self.framing) > room:
                return f'put the passage that answers "{draft.question.text}" in a column "document"'
        return None

    def _shortened(self, name: str, lengths: Sequence[int], samples: int) -> list[str]:
        counts: dict[int, int] = {}
        drafts = [draft for draft in self._own_drafts(name, min(lengths), samples) if draft.shortened]
        for length in sorted(lengths):
            room = self._room(length - self.budget(name, length), None)
            if drafts := [draft for draft in drafts if within(draft, self.framing, room) is not draft]:
                counts[length] = len(drafts)
        where = ", ".join(f"{count:,} at {format_length(length)}" for length, count in counts.items())
        note = (
            f"Some questions have a document that does not fit whole: {where}. The part round the answer is kept, "
            "so every length asks the same questions."
        )
        return [note] if counts else []

    def least_length(self, names: Sequence[str], samples: int, start: int = 1) -> int:
        """The first length from `start` on that holds every sample."""
        while short := self._too_short(names, start, samples):
            start = max(short.values())
        return start

    def _too_short(self, names: Sequence[str], length: int, samples: int) -> dict[str, int]:
        return {name: need for name in names if (need := self._need(name, length, samples)) > length}

    def _need(self, name: str, length: int, samples: int) -> int:
        """The least length that holds every sample; exact only where that is above `length`."""
        spec, task, budget = self.specs[name], self.task(name, length), self.budget(name, length)
        most, own = 0, self.own_questions(name)
        for index in range(-(-min(samples, own or samples) // self.questions(name, length))):
            if index == _TRIAL_SAMPLES and not own:
                # Real documents vary far more than generated ones.
                margin = _VARIATION if task.sample_limit() is None else 16
                if most * margin + budget <= length:
                    break
            if index == _MOST_TRIALS and task.sample_limit() is None:
                break
            drafts = [within(draft, self.framing, 0) for draft in self._drafts(name, length, index)]
            if index == 0:
                # By its characters first, because counting the tokens of a huge prompt takes long.
                spec.check_size(len(drafts[0].haystack.build(0).text) // LONGEST_TOKEN, length)
            most = max(most, *(least_tokens(draft, self.framing) for draft in drafts))
            spec.check_size(most, length)
        return most + budget + (_SEAM if self.calibration else 0)
