"""One pass over the records, keeping a score a sample and no text."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from longrule import scoring
from longrule.analysis.usage import UsageTally
from longrule.core.errors import UsageError
from longrule.core.records import Manifest, Problem, Record


@dataclass
class CellTally:
    planned: int = 0
    scores: dict[int, float] = field(default_factory=dict)
    """By sample index."""
    problems: dict[int, Problem] = field(default_factory=dict)
    """The latest problem of each sample that has no score."""
    counts: Counter[str] = field(default_factory=Counter)
    """Sums over the scored samples."""

    usage: UsageTally = field(default_factory=UsageTally)

    def add(self, record: Record, score: float) -> None:
        self.scores[record.index] = score
        self.problems.pop(record.index, None)
        self.counts.update(
            empty=int(not record.reply.strip() and not record.cut_thinking),
            cut_thinking=int(record.cut_thinking),
            cut_off=int(record.finish == "length"),
            cut_misses=int(record.finish == "length" and score < 1 and not record.cut_thinking),
            thought=int(bool(record.thinking or record.thinking_tokens)),
            refused=int(record.finish == "refusal"),
            repeats=int(record.repeats),
            prompt_tokens=record.prompt_tokens,
        )


Tallies = dict[tuple[str, int], CellTally]


def tally(manifest: Manifest, records: Iterable[Record]) -> Tallies:
    """The cells of the manifest's grid. A sample counts once, by its first scored record."""
    cells = {
        (task, n): CellTally(samples) for task, row in manifest.grid.items() for n, samples in row.items()
    }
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
            cell.add(
                record,
                scoring.score(manifest.protocol.tasks[record.task].metric, record.reply, record.answers),
            )
    return cells
