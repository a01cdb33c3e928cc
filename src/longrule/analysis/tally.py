"""One pass over the records, keeping a score a sample and no text."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from longrule import scoring
from longrule.analysis.diagnosis import diagnose
from longrule.analysis.modes import Mode
from longrule.analysis.result import Miss
from longrule.analysis.usage import UsageTally
from longrule.core.errors import UsageError
from longrule.core.records import Manifest, Problem, Record, TaskEntry
from longrule.core.samples import NO_CONTEXT

_MISSES_KEPT = 2
"""Of each failure mode in each cell."""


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
    misses: list[Miss] = field(default_factory=list)
    needles: dict[int, list[tuple[float, bool]]] = field(default_factory=dict)
    """For each haystack of a retrieval task: each needle's depth, and whether it was found."""
    haystacks: dict[int, int] = field(default_factory=dict)
    """Of the samples that share one."""
    prompts: dict[int, int] = field(default_factory=dict)
    """A hash of each scored prompt and its answers. It pairs samples whose indices mean nothing."""

    @property
    def observations(self) -> dict[int, float]:
        """One score a haystack: its questions are not independent."""
        if not self.haystacks:
            return self.scores
        groups: dict[int, list[float]] = {}
        for index, score in self.scores.items():
            groups.setdefault(self.haystacks[index], []).append(score)
        return {haystack: sum(scores) / len(scores) for haystack, scores in groups.items()}

    def add(self, record: Record, task: TaskEntry) -> None:
        score = self.scores[record.index] = scoring.score(task.metric, record.reply, record.answers)
        self.problems.pop(record.index, None)
        if record.prompt_sha256:
            self.prompts[record.index] = hash((record.prompt_sha256, record.answers))
        if record.haystack is not None:
            self.haystacks[record.index] = record.haystack
        cut = record.finish == "length"
        self.counts.update(
            {
                "strict": int(
                    scoring.strict(task.metric, record.reply, record.answers, record.evidence.decoys)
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
        if (
            task.category == "retrieval"
            and task.metric != "any"
            and len(record.depths) == len(record.answers)
        ):
            hedged = scoring.is_strict(task.metric) and score < 1
            given = [] if hedged else scoring.given(task.metric, record.reply, record.answers)
            needles = self.needles.setdefault(self.haystacks.get(record.index, record.index), [])
            needles += zip(record.depths, (answer in given for answer in record.answers), strict=True)
        if score < 1:
            self._add_miss(record, diagnose(record, task), score)

    def _add_miss(self, record: Record, mode: Mode, score: float) -> None:
        self.modes[mode] += 1
        if self.modes[mode] <= _MISSES_KEPT:
            fields = record.model_dump(include={"task", "length", "index", "answers", "reply", "depths"})
            seen = record.evidence
            self.misses.append(
                Miss(
                    **fields,
                    mode=mode,
                    score=100 * score,
                    question=seen.question,
                    surroundings=seen.surroundings,
                )
            )


Tallies = dict[tuple[str, int], CellTally]


def tally(manifest: Manifest, records: Iterable[Record]) -> Tallies:
    """The cells of the grid, and those without context. A sample counts once, by its first scored record."""
    cells = {
        (task, n): CellTally(samples) for task, row in manifest.grid.items() for n, samples in row.items()
    }
    cells |= {(task, NO_CONTEXT): CellTally(samples) for task, samples in manifest.no_context.items()}
    for record in records:
        cell = cells.get((record.task, record.length))
        if cell is None or record.index >= cell.planned or record.index in cell.scores:
            continue
        if record.length in manifest.too_long:
            continue
        cell.usage.add(record)
        if record.problem:
            cell.problems[record.index] = record.problem
        elif not record.answers:
            raise UsageError(f"The record of {record.key} has no answers. Delete its line and run it again.")
        else:
            cell.add(record, manifest.protocol.tasks[record.task])
    return cells
