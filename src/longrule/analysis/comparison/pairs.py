"""Which samples of two runs are the same problem, and what cannot be compared."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from longrule import store
from longrule.analysis.notes import listed
from longrule.analysis.summary import Run
from longrule.analysis.tally import CellTally
from longrule.core.errors import UsageError
from longrule.core.records import Manifest

_TOO_MUCH = {"cut": "was cut", "too_long": "does not fit", "out_of_memory": "ran out of memory"}
"""These strike the longest prompts, so the samples that remain are not a fair draw."""
_STRAY_FAILURES = 0.01
"""The share of a length's samples that may fail in other ways."""

Pairs = dict[int, tuple[float, float]]
"""A's score and B's, from 0 to 1, by sample index, or by haystack where questions share one."""


@dataclass(frozen=True)
class Column:
    """One length of both runs."""

    pairs: dict[str, Pairs]
    """By task."""
    unpaired: int
    obstacle: str | None
    """Why the pairs cannot be judged."""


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
    if causes := list(_mismatches(a, b, tasks)):
        more = f", and {len(causes) - 3} more" if len(causes) > 3 else ""
        raise UsageError(
            f"The runs hold different samples, so they cannot be paired. From A to B: {'; '.join(causes[:3])}"
            f"{more}. Run B again as A was run, or read each alone with `longrule score`."
        )
    return tasks


def _mismatches(a: Manifest, b: Manifest, tasks: list[str]) -> Iterator[str]:
    """Another tokenizer, template or essay corpus changes only what surrounds the same needle."""
    one, other = a.protocol, b.protocol
    if a.has_foreign_prompts or b.has_foreign_prompts:
        # The prompts themselves decide, in `column`.
        return map(str, store.differences(one, one.model_copy(update={"share": other.share})))
    problems = {
        "seed": other.seed,
        "share": other.share,
        "tasks": {task: other.tasks[task] for task in tasks},
        "corpora": {name: corpus for name, corpus in other.corpora.items() if name != "essays"},
    }
    return map(str, store.differences(one, one.model_copy(update=problems)))


def compared_lengths(a: Run, b: Run) -> list[int]:
    """Those of both runs, and those of A that B has no room for: by default B would not even list them."""
    protocol, window = b.manifest.protocol, b.manifest.window
    room = protocol.reply_room + protocol.reasoning.get("budget", 0)
    return [n for n in a.manifest.lengths if n in b.manifest.lengths or (window and n + room > window)]


def column(a: Run, b: Run, tasks: list[str], length: int) -> Column:
    pairs, unpaired = {}, 0
    for task in tasks:
        one, other = (run.cells.get((task, length), CellTally()) for run in (a, b))
        ours, theirs = one.observations, other.observations
        if a.manifest.has_foreign_prompts or b.manifest.has_foreign_prompts:
            pairs[task] = _same_prompts(one, other, f"{task} at {listed([length])}")
            unpaired += max(one.planned, other.planned) - len(pairs[task])
            continue
        pairs[task] = {index: (ours[index], theirs[index]) for index in sorted(ours.keys() & theirs.keys())}
        unpaired += max(one.planned, other.planned) - len(one.scores.keys() & other.scores.keys())
    sides = {"A": a, "B": b}
    obstacles = [f"{name} {why}" for name, run in sides.items() if (why := _obstacle(run, tasks, length))]
    if not obstacles and (lacking := [task for task in tasks if not pairs[task]]):
        obstacles = [f"no sample of {lacking[0]} was scored in both"]
    return Column(pairs, unpaired, "; ".join(obstacles) or None)


def _same_prompts(one: CellTally, other: CellTally, cell: str) -> Pairs:
    """Files may repeat ids and hold their rows in any order, so only a prompt names a sample."""
    theirs = {prompt: other.scores[index] for index, prompt in other.prompts.items()}
    ours = {prompt: index for index, prompt in one.prompts.items()}
    pairs = {index: (one.scores[index], theirs[prompt]) for prompt, index in ours.items() if prompt in theirs}
    if one.scores and other.scores and not pairs:
        cause = "they have no prompt in common" if ours and theirs else "the rows of one hold no input"
        raise UsageError(
            f"The samples of {cell} cannot be paired: {cause}. Run both on the same prompt files, "
            "as with `longrule run MODEL --from DIR`, or read each alone with `longrule score`."
        )
    return pairs


def _obstacle(run: Run, tasks: list[str], length: int) -> str | None:
    if length in run.manifest.too_long or length not in run.manifest.lengths:
        return _TOO_MUCH["too_long"]
    cells = {task: run.cells.get((task, length), CellTally()) for task in tasks}
    causes = Counter[str](problem.cause for cell in cells.values() for problem in cell.problems.values())
    if grave := [text for cause, text in _TOO_MUCH.items() if causes[cause]]:
        return grave[0]
    tried = causes.total() + sum(len(cell.scores) for cell in cells.values())
    if causes.total() > _STRAY_FAILURES * tried:
        return f"failed on {causes.total():,} of {tried:,} samples ({causes.most_common(1)[0][0]})"
    lacking = [task for task, cell in cells.items() if not cell.scores]
    return f"has no score for {lacking[0]}" if lacking else None


def left_out(a: Run, b: Run, tasks: list[str], columns: dict[int, Column]) -> Iterator[str]:
    for name, run in (("A", a), ("B", b)):
        if alone := [task for task in run.manifest.grid if task not in tasks]:
            yield f"Left out, as only {name} has them: the tasks {', '.join(alone)}."
        if lengths := [length for length in run.manifest.lengths if length not in columns]:
            yield f"Left out, as only {name} has them: the lengths {listed(lengths)}."
    short = {n: found.unpaired for n, found in columns.items() if found.unpaired and not found.obstacle}
    if short:
        yield f"Left out, as they lack a score in one run or both: {sum(short.values()):,} samples at {listed(short)}."
