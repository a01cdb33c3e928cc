"""One pass over the records, keeping a score and a reply for each sample."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from longrule import scoring
from longrule.analysis.attempts import Attempt
from longrule.analysis.diagnosis import diagnose
from longrule.analysis.disagreements import JudgeTally
from longrule.analysis.modes import Mode
from longrule.analysis.observations import Observation, Score, mean_score
from longrule.analysis.usage import UsageTally
from longrule.core.errors import UsageError
from longrule.core.records import Manifest, Problem, Record, TaskEntry
from longrule.core.samples import NO_CONTEXT, OwnQuestion
from longrule.scoring.boilerplate import boilerplate
from longrule.scoring.datasets import GRADERS

Needles = list[tuple[float, bool | None]]
"""Each needle's depth, and whether it was found; None if its sample has no score."""


def prompt_id(record: Record) -> int | None:
    """Records that have the same one are one observation. None if the prompt is unknown. It holds in one process."""
    return hash((record.prompt_sha256, record.answers)) if record.prompt_sha256 else None


class OwnSample(NamedTuple):
    question: OwnQuestion
    answers: tuple[str, ...]
    depths: tuple[float, ...]


@dataclass
class CellTally:
    planned: int = 0
    scores: dict[int, float] = field(default_factory=dict)
    """From 0 to 1, by sample index."""
    problems: dict[int, Problem] = field(default_factory=dict)
    """The latest problem of each sample that has no score."""
    counts: Counter[str] = field(default_factory=Counter)
    """Sums over the scored samples."""
    usage: UsageTally = field(default_factory=UsageTally)
    modes: Counter[Mode] = field(default_factory=Counter)
    attempts: dict[int, Attempt] = field(default_factory=dict)
    needles: dict[int, Needles] = field(default_factory=dict)
    """For each sample of a retrieval task."""
    haystacks: dict[int, int] = field(default_factory=dict)
    """Of the samples that share one."""
    prompts: dict[int, int] = field(default_factory=dict)
    """The `prompt_id` of each sample. It also pairs samples whose indices mean nothing."""
    boilerplate: dict[int, str] = field(default_factory=dict)
    """By prompt: replies that earned nothing, and that a server might send to any prompt."""
    asked: dict[int, OwnSample] = field(default_factory=dict)
    invented: set[int] = field(default_factory=set)
    """The samples that answer a question which has no answer."""
    judge: JudgeTally = field(default_factory=JudgeTally)
    quirks: float = 0
    """What the quirks of a data set's metric took from the sum of the scores."""
    questions: int | None = None
    """If they are the user's own, and so may be asked again."""

    def _distinct(self) -> dict[int, list[float]]:
        """The scores of each prompt that was tried, under the lowest index that has it."""
        firsts: dict[int, int] = {}
        scores: dict[int, list[float]] = {}
        for index in sorted([*self.scores, *self.problems]):
            first = firsts.setdefault(self.prompts[index], index) if index in self.prompts else index
            known = scores.setdefault(first, [])
            if index in self.scores:
                known.append(self.scores[index])
        return scores

    def _group(self, index: int) -> int:
        if self.haystacks:
            # A try that failed before its prompt was made names no haystack.
            return self.haystacks.get(index, -1 - index)
        return index % self.questions if self.questions else index

    @property
    def distinct(self) -> int:
        """How many different prompts were scored."""
        return sum(map(bool, self._distinct().values()))

    def observations(self) -> dict[int, Observation]:
        """One a prompt; or one for the questions of a haystack, or the repeats of a question, which go together."""
        groups: dict[int, list[float | None]] = {}
        for index, scores in self._distinct().items():
            groups.setdefault(self._group(index), []).append(fmean(scores) if scores else None)
        return {group: Observation.of(scores) for group, scores in groups.items()}

    def needle_groups(self, seen: set[int] | None = None) -> dict[int, Needles]:
        """By observation. A prompt that is in `seen` is left out, and the others are added to it."""
        seen = set() if seen is None else seen
        groups: dict[int, Needles] = {}
        for index in sorted(self.needles, key=lambda index: (index in self.problems, index)):
            if (prompt := self.prompts.get(index)) not in seen:
                groups.setdefault(self._group(index), []).extend(self.needles[index])
            if prompt is not None:
                seen.add(prompt)
        return groups

    def add(self, record: Record, task: TaskEntry) -> None:
        self.judge.add(record)
        if record.question:
            self.asked[record.index] = OwnSample(record.question, record.answers, record.depths)
        self.attempts[record.index] = Attempt.of(record)
        if (prompt := prompt_id(record)) is not None:
            self.prompts[record.index] = prompt
        if record.haystack is not None:
            self.haystacks[record.index] = record.haystack
        if not record.problem:
            self._add_score(record, task)
            return
        self.problems[record.index] = record.problem
        if _has_needles(record, task):
            self.needles[record.index] = [(depth, None) for depth in record.depths]

    def _add_score(self, record: Record, task: TaskEntry) -> None:
        score = self.scores[record.index] = scoring.of_record(task.metric, record)
        self.problems.pop(record.index, None)
        cut = record.finish == "length"
        self.counts.update(
            {
                "strict": int(
                    score == 1
                    and scoring.strict(task.metric, record.reply, record.answers, record.evidence.decoys)
                ),
                "empty": int(not record.reply.strip() and not record.cut_thinking),
                "cut_thinking": int(record.cut_thinking),
                "cut_off": int(cut),
                "thought": int(bool(record.thinking or record.thinking_tokens)),
                "refused": int(record.finish == "refusal"),
                "repeats": int(record.repeats),
                "prompt_tokens": record.prompt_tokens,
            }
        )
        if _has_needles(record, task):
            hedged = scoring.is_strict(task.metric) and score < 1
            given = [] if hedged else scoring.given(task.metric, record.reply, record.answers)
            found = (answer in given for answer in record.answers)
            self.needles[record.index] = list(zip(record.depths, found, strict=True))
        if score < 1:
            self._add_miss(record, diagnose(record, task), score)
            if task.metric in GRADERS:
                self.quirks += scoring.lenient_score(task.metric, record.reply, record.answers) - score
            self.counts["lookalikes"] += (
                not record.judgement
                and scoring.folded_score(task.metric, record.reply, record.answers) > score
            )

    def _add_miss(self, record: Record, mode: Mode, score: float) -> None:
        self.modes[mode] += 1
        if mode == "invented":
            self.invented.add(record.index)
        if not score and (
            text := boilerplate(record.reply, explained=mode not in ("other", "own_knowledge"))
        ):
            self.boilerplate[self.prompts.get(record.index, record.index)] = text
        self.attempts[record.index] = Attempt.of(record, mode)


def _has_needles(record: Record, task: TaskEntry) -> bool:
    return (
        task.category == "retrieval"
        and task.metric != "any"
        and 0 < len(record.depths) == len(record.answers)
    )


Tallies = dict[tuple[str, int], CellTally]


def distinct_share(column: Sequence[CellTally]) -> float:
    """Under 1 where cells have prompts in common, as two depths have in a haystack of few sentences."""
    prompts = [set(cell.prompts.values()) for cell in column]
    return len(set[int]().union(*prompts)) / total if (total := sum(map(len, prompts))) else 1


def score_of(cells: Tallies, tasks: Iterable[str], length: int, times: float = 1) -> Score | None:
    """The mean over the tasks; None if one of them has no score. The interval is of `times` as many observations."""
    column = [cells.get((task, length), CellTally()) for task in tasks]
    return mean_score([cell.observations().values() for cell in column], times * distinct_share(column))


def tally(manifest: Manifest, records: Iterable[Record]) -> Tallies:
    """The cells of the grid, and those without context. A sample counts once, by its first scored record."""
    cells = {
        (task, n): CellTally(samples, questions=manifest.questions.get(task))
        for task, row in manifest.grid.items()
        for n, samples in row.items()
    }
    cells |= {(task, NO_CONTEXT): CellTally(samples) for task, samples in manifest.no_context.items()}
    for record in records:
        cell = cells.get((record.task, record.length))
        if cell is None or record.index >= cell.planned or record.index in cell.scores:
            continue
        if record.length in manifest.too_long:
            continue
        cell.usage.add(record)
        if not record.problem and not record.answers:
            raise UsageError(f"The record of {record.key} has no answers. Delete its line and run it again.")
        cell.add(record, manifest.protocol.tasks[record.task])
    return cells
