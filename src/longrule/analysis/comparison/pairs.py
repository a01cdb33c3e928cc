"""Which samples of two runs are the same problem, and what cannot be compared."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from longrule import store
from longrule.analysis.notes import listed
from longrule.analysis.observations import UNSCORED, Observation
from longrule.analysis.summary import Run
from longrule.analysis.tally import CellTally, distinct_share
from longrule.core.errors import UsageError
from longrule.core.records import Manifest

_TOO_MUCH = {"cut": "was cut", "too_long": "does not fit"}
"""The length is at the server's limit, where the other prompts may have lost too little for a count to show."""


class Pair(NamedTuple):
    """A sample that both runs tried."""

    a: Observation
    b: Observation

    @property
    def least(self) -> float:
        """B - A, if what is unscored goes against B."""
        return self.b.least - self.a.most

    @property
    def most(self) -> float:
        return self.b.most - self.a.least


Pairs = dict[int, Pair]
"""By sample index, or by haystack where questions share one."""


def scored(pairs: Pairs) -> list[tuple[float, float]]:
    """A's score and B's, from 0 to 1, where both have one."""
    return [(a.score, b.score) for a, b in pairs.values() if a.score is not None and b.score is not None]


@dataclass(frozen=True)
class Column:
    """One length of both runs."""

    pairs: dict[str, Pairs]
    """By task."""
    unpaired: int
    obstacle: str | None
    """Why the pairs cannot be judged."""
    failures: str
    """Which run has unscored samples, and why."""
    distinct: float
    """The share of the pairs that is left when prompts that tasks have in common count once."""


def shared_tasks(first: Run, second: Run) -> list[str]:
    """Refuses runs whose samples are not the same problems."""
    if why := first.unpairable or second.unpairable:
        raise UsageError(why)
    a, b = first.manifest, second.manifest
    tasks = [task for task in a.grid if task in b.grid]
    if not tasks:
        raise UsageError(
            f"The runs have no task in common: A has {', '.join(a.grid)}, and B has {', '.join(b.grid)}. "
            "Run both with the same --tasks."
        )
    if not set(a.lengths) & set(b.lengths):
        raise UsageError(
            f"The runs have no length in common: A has {listed(a.lengths)}, and B has {listed(b.lengths)}. "
            "Run both with the same --lengths."
        )
    if causes := list(mismatches(a, b, tasks)):
        more = f", and {len(causes) - 3} more" if len(causes) > 3 else ""
        raise UsageError(
            f"The runs hold different samples, so they cannot be paired. From A to B: {'; '.join(causes[:3])}"
            f"{more}. Run B again as A was run, or read each alone with `longrule score`."
        )
    return tasks


def mismatches(a: Manifest, b: Manifest, tasks: list[str]) -> Iterator[str]:
    """Another tokenizer, template or essay corpus changes only what surrounds the same needle."""
    one, other = a.protocol, b.protocol
    if a.judge != b.judge:
        was, now = (f"{each.judge.model} #{each.judge.id[:4]}" if each.judge else "none" for each in (a, b))
        yield f"--judge ({was}, now {now}), which `longrule score FOLDER --judge MODEL` adds"
    if a.has_foreign_prompts or b.has_foreign_prompts:
        # The prompts themselves decide, in `column`.
        yield from map(str, store.differences(one, one.model_copy(update={"share": other.share})))
        return
    problems = {
        "seed": other.seed,
        "share": other.share,
        "tasks": {task: other.tasks[task] for task in tasks},
        "corpora": {name: corpus for name, corpus in other.corpora.items() if name != "essays"},
    }
    yield from map(str, store.differences(one, one.model_copy(update=problems)))


def compared_lengths(a: Run, b: Run) -> list[int]:
    """Those of both runs, and those of A that B has no room for: by default B would not even list them."""
    protocol, window = b.manifest.protocol, b.manifest.window
    room = protocol.reply_room + protocol.reasoning.get("budget", 0)
    return [n for n in a.manifest.lengths if n in b.manifest.lengths or (window and n + room > window)]


def column(a: Run, b: Run, tasks: list[str], length: int) -> Column:
    sides = {
        name: {task: run.cells.get((task, length), CellTally()) for task in tasks}
        for name, run in (("A", a), ("B", b))
    }
    pairs, unpaired = {}, 0
    for task in tasks:
        one, other = sides["A"][task], sides["B"][task]
        if a.manifest.has_foreign_prompts or b.manifest.has_foreign_prompts:
            pairs[task] = _same_prompts(one, other, f"{task} at {listed([length])}")
            asked = max(cell.planned - len(cell.scores) + cell.distinct for cell in (one, other))
            unpaired += asked - len(scored(pairs[task]))
            continue
        ours, theirs = one.observations(), other.observations()
        pairs[task] = {key: Pair(ours[key], theirs[key]) for key in sorted(ours.keys() & theirs.keys())}
        unpaired += max(one.planned, other.planned) - len(one.scores.keys() & other.scores.keys())
    obstacles = [
        f"{name} {why}" for name, run in (("A", a), ("B", b)) if (why := _obstacle(run, sides[name], length))
    ]
    if not obstacles and (lacking := [task for task in tasks if not scored(pairs[task])]):
        obstacles = [f"no sample of {lacking[0]} was scored in both"]
    failures = [f"{name} {how}" for name, cells in sides.items() if (how := _failures(cells))]
    distinct = min(distinct_share(list(cells.values())) for cells in sides.values())
    return Column(pairs, unpaired, "; ".join(obstacles) or None, "; ".join(failures), distinct)


def _same_prompts(one: CellTally, other: CellTally, cell: str) -> Pairs:
    """Files may repeat ids and hold their rows in any order, so only a prompt names a sample."""
    a, b = one.observations(), other.observations()
    ours = {one.prompts[index]: index for index in a.keys() & one.prompts.keys()}
    theirs = {other.prompts[index]: index for index in b.keys() & other.prompts.keys()}
    pairs = {ours[prompt]: Pair(a[ours[prompt]], b[theirs[prompt]]) for prompt in ours.keys() & theirs.keys()}
    if one.scores and other.scores and not pairs:
        cause = "they have no prompt in common" if ours and theirs else "the rows of one hold no input"
        raise UsageError(
            f"The samples of {cell} cannot be paired: {cause}. Run both on the same prompt files, "
            "as with `longrule run MODEL --from DIR`, or read each alone with `longrule score`."
        )
    # A prediction that has no row names no prompt. It belongs to one that only the other run has, or to neither.
    only_a = [a[ours[prompt]] for prompt in ours.keys() - theirs.keys()]
    only_b = [b[theirs[prompt]] for prompt in theirs.keys() - ours.keys()]
    lost_a, lost_b = (len(each.problems.keys() - each.prompts.keys()) for each in (one, other))
    lost = [
        *(Pair(each, UNSCORED) for each in (only_a if len(only_a) <= lost_b else [UNSCORED] * lost_b)),
        *(Pair(UNSCORED, each) for each in (only_b if len(only_b) <= lost_a else [UNSCORED] * lost_a)),
        *[Pair(UNSCORED, UNSCORED)] * min(lost_a - len(only_b), lost_b - len(only_a)),
    ]
    return dict(sorted(pairs.items())) | dict(zip(count(-1, -1), sorted(lost, key=lambda pair: pair.least)))


def _causes(cells: dict[str, CellTally]) -> Counter[str]:
    return Counter(problem.cause for cell in cells.values() for problem in cell.problems.values())


def _failures(cells: dict[str, CellTally]) -> str | None:
    if not (causes := _causes(cells)):
        return None
    tried = causes.total() + sum(len(cell.scores) for cell in cells.values())
    return (
        f"failed on {causes.total():,} of {tried:,} samples ({causes.most_common(1)[0][0].replace('_', ' ')})"
    )


def _obstacle(run: Run, cells: dict[str, CellTally], length: int) -> str | None:
    if length in run.manifest.too_long or length not in run.manifest.lengths:
        return _TOO_MUCH["too_long"]
    if grave := [text for cause, text in _TOO_MUCH.items() if _causes(cells)[cause]]:
        return grave[0]
    lacking = [task for task, cell in cells.items() if not cell.scores]
    return (_failures(cells) or f"has no score for {lacking[0]}") if lacking else None


def left_out(a: Run, b: Run, tasks: list[str], columns: dict[int, Column]) -> Iterator[str]:
    for name, run in (("A", a), ("B", b)):
        if alone := [task for task in run.manifest.grid if task not in tasks]:
            yield f"Left out, as only {name} has them: the tasks {', '.join(alone)}."
        if lengths := [length for length in run.manifest.lengths if length not in columns]:
            yield f"Left out, as only {name} has them: the lengths {listed(lengths)}."
    short = {n: found.unpaired for n, found in columns.items() if found.unpaired and not found.obstacle}
    if short:
        yield f"Left out, as they lack a score in one run or both: {sum(short.values()):,} samples at {listed(short)}."
        if any(columns[length].failures for length in short):
            yield "The intervals allow for any score of the samples that failed."
