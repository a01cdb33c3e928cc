"""The functions that `import longrule` offers. Their options are the commands' flags, with `_` for `-`."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import product
from pathlib import Path
from typing import Any

from longrule import store
from longrule.analysis.summary import Run
from longrule.api import finding, prompts, running
from longrule.api.subjects import as_subject, as_tokenizer
from longrule.api.values import Example, Result
from longrule.core.errors import UsageError
from longrule.core.events import Events
from longrule.core.lengths import STANDARD_LENGTHS
from longrule.core.options import GenerateOptions, RuleOptions, RunOptions, SearchOptions
from longrule.core.samples import Key
from longrule.report.progress import ConsoleEvents
from longrule.runner.plan import Subject


def _events(progress: bool) -> AbstractContextManager[Events]:
    return ConsoleEvents() if progress else nullcontext(Events())


def _name(tokenizer: Any) -> str | None:
    return str(tokenizer) if isinstance(tokenizer, str | Path) else None


def _measure(
    model: Any,
    tokenizer: Any,
    progress: bool,
    given: dict[str, Any],
    work: Callable[[Subject, RunOptions, Events], Run],
) -> Result:
    options = RunOptions.parse(**given, tokenizer=_name(tokenizer))
    if options.dry_run or options.fail_under:
        raise UsageError(
            "dry_run and fail_under belong to the command line. Read the result's attributes instead."
        )
    subject = as_subject(model, tokenizer, options)
    with _events(progress) as events:
        if options.out or isinstance(model, str | Path):
            run = work(subject, options, events)
            result = Result._of(run, running.run_folder(subject, options))
        else:
            # A patch or a changed function cannot be seen, so old replies must not be resumed unasked.
            with tempfile.TemporaryDirectory(prefix="longrule-") as folder:
                run = work(
                    subject, options.model_copy(update={"out": Path(folder), "no_report": True}), events
                )
                result = Result._of(run, list(store.read_records(Path(folder))))
        for warning in result.warnings:
            events.warn(warning)
    return result


def run(model: Any, tokenizer: Any = None, *, progress: bool = True, **options: Any) -> Result:
    """Measure a model on a grid of tasks and lengths.

    `model` is a string such as "hf:NAME", a loaded transformers model, or a function from prompt to reply.
    `tokenizer` is a name, a path, or a loaded tokenizer. Check `Result.complete` before you rely on the result.
    """
    return _measure(model, tokenizer, progress, options, running.run)


def find(
    model: Any,
    tokenizer: Any = None,
    *,
    tolerance: float = 1,
    strict: bool = False,
    refine: int = 0,
    progress: bool = True,
    **options: Any,
) -> Result:
    """Find the effective length with as few tokens as possible. It takes what `run` takes."""
    settings = SearchOptions.parse(tolerance=tolerance, strict=strict, refine=refine)
    return _measure(
        model,
        tokenizer,
        progress,
        options,
        lambda subject, given, events: finding.find(subject, given, settings, events),
    )


def generate(tokenizer: Any, **options: Any) -> Iterator[Example]:
    """The problems, made one at a time: length by length, then task by task."""
    given = GenerateOptions.parse(**options)
    maker = prompts.sample_maker(given, Events(), as_tokenizer(tokenizer, given))
    lengths = given.lengths or STANDARD_LENGTHS
    maker.check(list(maker.specs), lengths, given.samples)
    keys = (Key(task, length, n) for length, task, n in product(lengths, maker.specs, range(given.samples)))
    return (
        Example._of(maker.make(key), maker.task(key.task).metric, given.room, maker.framing.markers)
        for key in keys
    )


def score(
    path: str | Path,
    *,
    rule: str | None = None,
    threshold: float | None = None,
    tasks_file: str | Path | None = None,
) -> Result:
    """Score a run folder, or another tool's predictions. `tasks_file` is the synthetic.yaml of custom tasks."""
    options, tasks = (
        RuleOptions.parse(rule=rule, threshold=threshold),
        Path(tasks_file) if tasks_file else None,
    )
    return Result._of(running.score(Path(path), options, tasks), Path(path), tasks)


def load(path: str | Path) -> Result:
    """Open a run folder, with the rule that it was run with."""
    return score(path)
