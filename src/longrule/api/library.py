"""The functions that `import longrule` offers. Their options are the commands' flags, with `_` for `-`."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any, Literal, Unpack, overload

from longrule import store
from longrule.analysis.summary import Run
from longrule.api import comparing, gating, prompts, reporting, running, screening
from longrule.api.entrants import SeveralModels, entrants, entries_of
from longrule.api.judging import judge_folder
from longrule.api.keywords import (
    GateKeywords,
    GenerateKeywords,
    NiahKeywords,
    PathLike,
    RunKeywords,
    SweepKeywords,
)
from longrule.api.models import AnyModel, AnyTokenizer, as_model, as_tokenizer
from longrule.api.several import Contest
from longrule.api.values import Comparison, DriftResult, Example, GateResult, Ranking, Result
from longrule.core.errors import UsageError, unknown
from longrule.core.events import Events
from longrule.core.options import GateOptions, GenerateOptions, JudgingOptions, Rule, RuleOptions, RunOptions
from longrule.experiments import Experiment, kind_of
from longrule.experiments.grid import Grid
from longrule.experiments.heatmap import NeedleGrid
from longrule.experiments.search import LengthSearch
from longrule.experiments.sweep import SettingSweep
from longrule.reports.progress import ConsoleEvents


def _experiment(
    kind: type[Experiment], tokenizer: AnyTokenizer | None, given: Mapping[str, Any]
) -> Experiment:
    own, shared = kind.settings_type.model_fields, RunOptions.model_fields
    for name in given.keys() - own.keys() - shared.keys():
        raise unknown("option", name, [*own, *shared])
    options = RunOptions.parse(
        **{name: value for name, value in given.items() if name not in own},
        tokenizer=str(tokenizer) if isinstance(tokenizer, str | Path) else None,
    )
    options.refuse(
        ("dry_run", "fail_under"),
        "dry_run and fail_under belong to the command line. Read the result's attributes instead.",
    )
    return kind(options, kind.settings_type.parse(**{name: given[name] for name in own if name in given}))


def _measure(
    kind: type[Experiment],
    model: AnyModel,
    tokenizer: AnyTokenizer | None,
    progress: bool,
    given: Mapping[str, Any],
) -> Result:
    if isinstance(model, Mapping | list | tuple):
        raise UsageError("Only `run` and `find` take several models. Measure each alone.")
    experiment = _experiment(kind, tokenizer, given)
    spec = as_model(model, tokenizer, experiment.options)
    with ConsoleEvents() if progress else nullcontext(Events()) as events:
        if experiment.options.out or isinstance(model, str | Path):
            result = Result._of(running.run(experiment, spec, events), running.run_folder(experiment, spec))
        else:
            # A patch or a changed function cannot be seen, so old replies must not be resumed unasked.
            with tempfile.TemporaryDirectory(prefix="longrule-") as folder:
                done = running.run(experiment, spec, events, Path(folder))
                result = Result._of(done, list(store.read_records(Path(folder))))
        for warning in result.warnings:
            events.warn(warning)
    return result


def _rank(
    kind: type[Experiment],
    models: Any,
    tokenizer: AnyTokenizer | None,
    progress: bool,
    given: Mapping[str, Any],
) -> Ranking:
    settings = _experiment(kind, None, given).settings
    shared = {name: value for name, value in given.items() if name in RunOptions.model_fields}
    field = entrants(entries_of([models]), shared | {"tokenizer": tokenizer})
    with (
        ConsoleEvents() if progress else nullcontext(Events()) as events,
        tempfile.TemporaryDirectory(prefix="longrule-") as scratch,
    ):
        contest = Contest(kind, settings, field, events, Path(scratch))
        ranking, results = contest.run(), []
        for label, done in contest.runs.items():
            folder = contest.folders[label]
            kept = not folder.is_relative_to(scratch)
            results.append(Result._of(done, folder if kept else list(store.read_records(folder))))
        for warning in ranking.warnings:
            events.warn(warning)
    return Ranking(**dict(ranking) | {"models": results})


@overload
def run(
    model: AnyModel,
    tokenizer: AnyTokenizer | None = None,
    *,
    progress: bool = True,
    **options: Unpack[RunKeywords],
) -> Result: ...
@overload
def run(
    model: SeveralModels,
    tokenizer: AnyTokenizer | None = None,
    *,
    progress: bool = True,
    **options: Unpack[RunKeywords],
) -> Ranking: ...
def run(
    model: AnyModel | SeveralModels,
    tokenizer: AnyTokenizer | None = None,
    *,
    progress: bool = True,
    **options: Unpack[RunKeywords],
) -> Result | Ranking:
    """Measure a model on a grid of tasks and lengths.

    `model` is a string such as "hf:NAME", a loaded transformers model, or a function from prompt to reply.
    A list of them, or a dict by label, gives a `Ranking`.
    `tokenizer` is a name, a path, or a loaded tokenizer. Check `Result.complete` before you rely on the result.
    """
    if isinstance(model, Mapping | list | tuple):
        return _rank(Grid, model, tokenizer, progress, options)
    return _measure(Grid, model, tokenizer, progress, options)


@overload
def find(
    model: AnyModel,
    tokenizer: AnyTokenizer | None = None,
    *,
    tolerance: float = 1,
    strict: bool = False,
    refine: int = 0,
    monotone: bool = False,
    up_to: int | str | None = None,
    progress: bool = True,
    **options: Unpack[RunKeywords],
) -> Result: ...
@overload
def find(
    model: SeveralModels,
    tokenizer: AnyTokenizer | None = None,
    *,
    tolerance: float = 1,
    strict: bool = False,
    refine: int = 0,
    monotone: bool = False,
    up_to: int | str | None = None,
    progress: bool = True,
    **options: Unpack[RunKeywords],
) -> Ranking: ...
def find(
    model: AnyModel | SeveralModels,
    tokenizer: AnyTokenizer | None = None,
    *,
    tolerance: float = 1,
    strict: bool = False,
    refine: int = 0,
    monotone: bool = False,
    up_to: int | str | None = None,
    progress: bool = True,
    **options: Unpack[RunKeywords],
) -> Result | Ranking:
    """Find the effective length with as few tokens as possible. It takes what `run` takes."""
    own = {"tolerance": tolerance, "strict": strict, "refine": refine, "monotone": monotone, "up_to": up_to}
    if isinstance(model, Mapping | list | tuple):
        return _rank(LengthSearch, model, tokenizer, progress, {**options, **own})
    return _measure(LengthSearch, model, tokenizer, progress, {**options, **own})


def niah(
    model: AnyModel,
    tokenizer: AnyTokenizer | None = None,
    *,
    progress: bool = True,
    **options: Unpack[NiahKeywords],
) -> Result:
    """Measure the needle heatmap of length by depth, which is the result's `heatmap`."""
    return _measure(NeedleGrid, model, tokenizer, progress, options)


def sweep(
    model: AnyModel,
    tokenizer: AnyTokenizer | None = None,
    *,
    progress: bool = True,
    **options: Unpack[SweepKeywords],
) -> Result:
    """Vary a task's setting across lengths, as `vary="vt.num_hops=2,4,8"`. The curves are the result's `sweeps`."""
    return _measure(SettingSweep, model, tokenizer, progress, options)


@overload
def gate(
    *models: AnyModel | Result | Mapping[str, Any],
    tokenizer: AnyTokenizer | None = None,
    progress: bool = True,
    quick: Literal[False] = False,
    **options: Unpack[GateKeywords],
) -> GateResult: ...
@overload
def gate(
    *models: AnyModel | Result | Mapping[str, Any],
    tokenizer: AnyTokenizer | None = None,
    progress: bool = True,
    quick: Literal[True],
    **options: Unpack[GateKeywords],
) -> DriftResult: ...
@overload
def gate(
    *models: AnyModel | Result | Mapping[str, Any],
    tokenizer: AnyTokenizer | None = None,
    progress: bool = True,
    quick: bool,
    **options: Unpack[GateKeywords],
) -> GateResult | DriftResult: ...
def gate(
    *models: AnyModel | Result | Mapping[str, Any],
    tokenizer: AnyTokenizer | None = None,
    progress: bool = True,
    quick: bool = False,
    **options: Unpack[GateKeywords],
) -> GateResult | DriftResult:
    """Is each variant no worse than the baseline, and up to which length? The first model is the baseline.

    Each is what `run` takes, or a dict from labels to those. The baseline may be a stored run.
    `quick` only ranks the variants, by how far their token probabilities drift.
    """
    own = GateOptions.model_fields
    settings = GateOptions.parse(
        quick=quick, **{name: value for name, value in options.items() if name in own}
    )
    shared = {name: value for name, value in options.items() if name not in own} | {"tokenizer": tokenizer}
    RunOptions.parse(**shared | {"tokenizer": None}).refuse(
        ("dry_run",), "dry_run belongs to the command line."
    )
    entries = [{**entry, "model": _saved(entry["model"])} for entry in entries_of(models)]
    with ExitStack() as stack:
        events = stack.enter_context(ConsoleEvents()) if progress else Events()
        if settings.quick:
            drifts = DriftResult(**dict(screening.screen(entrants(entries, shared), events, settings)))
            for warning in drifts.warnings:
                events.warn(warning)
            return drifts
        kept = shared.get("out") or all(isinstance(entry["model"], str | Path) for entry in entries)
        if not kept:
            # A patch or a changed function cannot be seen, so old replies must not be resumed unasked.
            shared |= {
                "out": stack.enter_context(tempfile.TemporaryDirectory(prefix="longrule-")),
                "no_report": True,
            }
        result = GateResult(**dict(gating.gate(entries, shared, settings, events)))
        for warning in result.warnings:
            events.warn(warning)
    if not kept:
        result.baseline_folder = None
        for variant in result.variants:
            variant.folder = None
    return result


def _saved(model: Any) -> Any:
    if isinstance(model, Result) and model.folder is None:
        raise UsageError("A baseline's Result must be saved. Give its run out=, or pass the model itself.")
    return model.folder if isinstance(model, Result) else model


def generate(tokenizer: AnyTokenizer, **options: Unpack[GenerateKeywords]) -> Iterator[Example]:
    """The problems, made one at a time: length by length, then task by task."""
    given = GenerateOptions.parse(**options)
    source = prompts.open_source(given, Events(), as_tokenizer(tokenizer, given))
    keys = prompts.keys_of(prompts.grid_of(source, given))
    markers = source.framing.markers
    return (Example._of(source.make(key), source.task(key.task).metric, given.room, markers) for key in keys)


def score(
    path: PathLike,
    *,
    rule: Rule | None = None,
    threshold: float | None = None,
    tasks_file: PathLike | None = None,
    judge: str | None = None,
    max_cost: float | None = None,
    yes: bool = False,
) -> Result:
    """Score a run folder, or another tool's predictions. `tasks_file` is the synthetic.yaml of custom tasks.

    `judge` is a model that grades the replies to own questions. Its verdicts are stored in the folder.
    """
    judge_folder(Path(path), JudgingOptions.parse(judge=judge, max_cost=max_cost, yes=yes), Events())
    rules, tasks = RuleOptions.parse(rule=rule, threshold=threshold), Path(tasks_file) if tasks_file else None
    return Result._of(running.score(Path(path), rules, tasks), Path(path), tasks)


def load(path: PathLike) -> Result:
    """Open a run folder, with the rule that it was run with."""
    return score(path)


def _scored(given: object, rules: RuleOptions) -> Run:
    if isinstance(given, str | Path):
        return running.score(Path(given), rules)
    if not isinstance(given, Result):
        raise UsageError(f"Pass a Result or the path of a run, not {type(given).__name__}.")
    if rules == RuleOptions():
        return given._run
    return kind_of(given._run.manifest).summarise(given._run.manifest, given.records(), rules)


def compare(
    a: Result | PathLike,
    b: Result | PathLike,
    *,
    margin: float = 2,
    rule: Rule | None = None,
    threshold: float | None = None,
) -> Comparison:
    """Is `b` worse than `a`? A paired verdict at each length. A fall of `margin` points counts as no worse."""
    rules = RuleOptions.parse(rule=rule, threshold=threshold)
    return Comparison(**dict(comparing.compare_runs(_scored(a, rules), _scored(b, rules), margin, rules)))


def report(
    *runs: Result | GateResult | PathLike,
    out: PathLike = "report.html",
    export: str | Sequence[str] = (),
    margin: float = 2,
    rule: Rule | None = None,
    threshold: float | None = None,
) -> list[Path]:
    """Write one page, on which runs after the first are compared with it. Returns the files, the page first.

    A gate's result, or its folder, gets the gate's page.
    `export` also writes each figure and table, as any of png, svg, pdf, md, csv and tex.
    """
    rules = RuleOptions.parse(rule=rule, threshold=threshold)
    formats = reporting.export_formats(export)
    if gated := reporting.gate_among(runs, margin, rules):
        return reporting.write_gate(gated, out, formats)
    every = [
        each
        for run in runs
        for each in (reporting.run_folders(Path(run)) if isinstance(run, str | Path) else [run])
    ]
    return reporting.write_report(
        [_scored(run, rules) for run in every], Path(out), export=formats, margin=margin
    )
