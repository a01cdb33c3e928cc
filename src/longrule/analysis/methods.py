"""Methods beside a baseline, by length and by task: from finished runs or from a gate. All figures are in points."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from longrule import store
from longrule.analysis.comparison.pairs import Column, column, scored, shared_tasks
from longrule.analysis.comparison.verdicts import extremes, spanning
from longrule.analysis.gate.result import GatedLength, GateResult, TaskDifference
from longrule.analysis.summary import Run
from longrule.analysis.tally import score_of
from longrule.core.errors import UsageError

Place = tuple[int, str | None]
"""A length and a task, or None for the mean over the tasks."""


@dataclass(frozen=True)
class Measurement:
    score: float
    difference: float | None = None
    """From the baseline, on the samples that both have."""
    low: float | None = None
    high: float | None = None
    pairs: int | None = None


@dataclass(frozen=True)
class Method:
    label: str
    setting: str
    """What sets it apart in the records, as `name=value`, or else its model."""
    measured: dict[Place, Measurement]


@dataclass(frozen=True)
class Study:
    methods: Sequence[Method]
    """The baseline is first."""
    lengths: Sequence[int]
    tasks: Sequence[str]
    adaptive: bool = False
    """A gate chose the number of samples."""
    notes: list[str] = field(default_factory=list)


def study_of_runs(runs: Sequence[Run]) -> Study | None:
    """Over the tasks that all have. None if nothing can be set beside the first run."""
    usable = [run for run in runs if not run.unpairable]
    first = runs[0]
    tasks = [task for task in first.manifest.grid if all(task in run.manifest.grid for run in usable)]
    if first.unpairable or len(usable) < 2 or not tasks:
        return None
    notes, methods = [], []
    if any(len(run.manifest.grid) > len(tasks) for run in usable):
        notes.append(f"Only the tasks that every run has are counted: {', '.join(tasks)}.")
    settings = _settings(usable)
    for place, (run, label) in enumerate(zip(usable, _labels(usable, settings), strict=True)):
        measured = _scores(run, tasks)
        if place:
            try:
                measured |= _differences(first, run, tasks, measured)
            except UsageError:
                notes.append(f"{label} had other samples than the baseline, so it has no differences.")
        methods.append(Method(label, settings[place], measured))
    return Study(methods, sorted({n for run in usable for n in run.manifest.lengths}), tasks, notes=notes)


def _settings(runs: Sequence[Run]) -> list[str]:
    protocols = [run.manifest.protocol for run in runs]
    # Whether decoding is greedy follows from the temperature.
    changes = [
        [change for change in store.differences(protocols[0], protocol) if change[0] != "decoding.greedy"]
        for protocol in protocols
    ]
    olds = {name: old for found in changes for name, old, _ in found}
    if len(olds) != 1 or olds.keys() & {"model", "seed"}:
        return [protocol.model for protocol in protocols]
    ((name, old),) = olds.items()
    name = name.partition(" (")[0]  # without the flags that set it
    return [f"{name}={found[0][2] if found else old}" for found in changes]


def _labels(runs: Sequence[Run], settings: Sequence[str]) -> list[str]:
    """No two rows have one name."""
    names = [run.summary.label or run.summary.model for run in runs]
    counts = Counter(names)
    names = [
        f"{name}, {setting}" if counts[name] > 1 and setting != run.summary.model else name
        for name, setting, run in zip(names, settings, runs, strict=True)
    ]
    return [f"{name} #{place}" if names.count(name) > 1 else name for place, name in enumerate(names, 1)]


def _scores(run: Run, tasks: list[str]) -> dict[Place, Measurement]:
    return {
        (length, task): Measurement(score.mean)
        for length in run.manifest.lengths
        if length not in run.manifest.too_long
        for task in (None, *tasks)
        if (score := score_of(run.cells, [task] if task else tasks, length))
    }


def _differences(
    first: Run, run: Run, tasks: list[str], scores: dict[Place, Measurement]
) -> dict[Place, Measurement]:
    shared_tasks(first, run)
    columns = {n: column(first, run, tasks, n) for n in run.manifest.lengths if n in first.manifest.lengths}
    judged = {length: found for length, found in columns.items() if not found.obstacle}

    def paired(own: Measurement, found: Column, task: str | None) -> Measurement:
        if task:
            found = replace(found, pairs={task: found.pairs[task]}, distinct=1)
        change = spanning(found, *extremes(found, 1 if task else len(judged)))
        return Measurement(own.score, *change, sum(len(scored(pairs)) for pairs in found.pairs.values()))

    return {(n, task): paired(own, judged[n], task) for (n, task), own in scores.items() if n in judged}


def study_of_gate(result: GateResult) -> Study:
    """Each variant has its own number of pairs. The baseline's score is taken from the one that has most."""
    baseline: dict[Place, Measurement] = {}
    variants = []
    for variant in result.variants:
        rows: dict[Place, GatedLength | TaskDifference] = {}
        for length in variant.lengths:
            rows[length.length, None] = length
            rows |= {(length.length, task.task): task for task in length.tasks}
        measured = {}
        for place, row in rows.items():
            if row.baseline is None or row.difference is None:
                continue
            measured[place] = Measurement(
                row.baseline + row.difference, row.difference, row.low, row.high, row.pairs
            )
            if place not in baseline or row.pairs > (baseline[place].pairs or 0):
                baseline[place] = Measurement(row.baseline, pairs=row.pairs)
        variants.append(Method(variant.label, variant.model, measured))
    lengths = sorted({row.length for variant in result.variants for row in variant.lengths})
    methods = [Method(result.baseline, result.baseline_model, baseline), *variants]
    return Study(methods, lengths, result.tasks, adaptive=True)
