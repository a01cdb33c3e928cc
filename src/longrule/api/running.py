"""`run` and `score`."""

import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from longrule import store
from longrule.analysis.finding import analyse_search
from longrule.analysis.rules import choose_rule
from longrule.analysis.summary import Run, analyse
from longrule.core.errors import LongruleError, UsageError
from longrule.core.events import Events
from longrule.core.options import RuleOptions, RunOptions
from longrule.core.records import Manifest
from longrule.interop.results import open_results
from longrule.runner.file_plan import open_files
from longrule.runner.first_check import is_worth_checking
from longrule.runner.forecast import Forecast, confirm_cost, forecast
from longrule.runner.plan import Plan, Subject, split_model
from longrule.runner.resume import Done, resume
from longrule.runner.schedule import GridSchedule
from longrule.runner.session import RunSession
from longrule.runner.workers.driver import plan_with_workers
from longrule.tasks.suites import TaskSpec

_LARGE_RUN = 100_000_000


def run_folder(model: str | Subject, options: RunOptions) -> Path:
    suite = "" if options.suite == "ruler" else options.suite
    parts = split_model(model) if isinstance(model, str) else (model.scheme, model.backend.name)
    source = f"from-{options.from_dir.resolve().name}" if options.from_dir else ""
    name = "-".join([*parts, suite, source, options.label or ""])
    name = re.sub(r"[^\w.]+", "-", name).strip("-.")[-120:]
    shard = options.shard and Path("runs", f"{name}-shards", options.shard.replace("/", "-of-"))
    return options.out or shard or Path("runs", name)


def _plan(
    model: str | Subject, options: RunOptions, events: Events, specs: Sequence[TaskSpec] | None
) -> Plan:
    return plan_with_workers(model, options, events, specs, None if specs else open_files(options))


def _forecast(plan: Plan, asked: Manifest, done: Done) -> Forecast:
    """Prompt files and shards need not have the same number of samples in every cell."""
    ahead = forecast(plan, asked, done)
    ahead.done = sum(1 for _ in plan.order()) - ahead.samples
    return ahead


def _point_to_find(plan: Plan, ahead: Forecast, events: Events, specs: Sequence[TaskSpec] | None) -> None:
    if ahead.tokens > _LARGE_RUN and len(plan.lengths) > 2 and not (specs or plan.options.from_dir):
        events.note("If only the effective length matters, `longrule find` needs far fewer tokens.")


def dry_run(
    model: str, options: RunOptions, events: Events, specs: Sequence[TaskSpec] | None = None
) -> Forecast:
    """Loads no weights, downloads no corpus, sends no prompt and writes nothing."""
    plan, folder = _plan(model, options, events, specs), run_folder(model, options)
    with closing(plan.backend):
        asked = plan.manifest(offline=True)
        choose_rule(asked, options)
        try:
            done = resume(folder, asked)[1]
        except UsageError as error:
            done = Done()
            asked.warnings.append(str(error))
        ahead = _forecast(plan, asked, done)
        _point_to_find(plan, ahead, events, specs)
        return ahead


def run(
    model: str | Subject, options: RunOptions, events: Events, specs: Sequence[TaskSpec] | None = None
) -> Run:
    """Run what the folder lacks, and score what was asked for."""
    plan, folder = _plan(model, options, events, specs), run_folder(model, options)
    with closing(plan.backend):
        asked = plan.manifest()
        choose_rule(asked, options)
        with store.RunWriter(folder) as writer:
            session = RunSession(plan, asked, writer)
            ahead = _forecast(plan, asked, session.done)
            events.note(f"{ahead} Saving to {folder}")
            for warning in ahead.warnings:
                events.warn(warning)
            _point_to_find(plan, ahead, events, specs)
            if ahead.samples:
                confirm_cost(plan, ahead, events)
                check = is_worth_checking(plan, ahead.samples, ahead.tokens)
                session.work(lambda: GridSchedule(plan, session.done, events), check=check)
    whole = session.manifest
    if whole.grid != asked.grid:
        events.note(
            f"The folder holds more than this command asked for: `longrule score {folder}` shows it all."
        )
    view = whole.model_copy(
        update={
            name: getattr(asked, name) for name in ("protocol", "grid", "no_context", "too_long", "finding")
        }
    )
    result = analyse(view, store.read_records(folder), options)
    if session.stopped:
        result.summary.warnings.insert(0, session.stopped)
    if options.shard:
        _note_shard(result, plan, folder)
    else:
        leave_report(result, folder, options, events)
    return result


def _note_shard(result: Run, plan: Plan, folder: Path) -> None:
    done, summary = Done(store.read_records(folder)), result.summary
    summary.shard_complete = all(key in done for key in plan.order())
    state = "complete" if summary.shard_complete else "incomplete"
    summary.warnings.insert(
        0,
        f"Shard {plan.options.shard} is {state}. It is only a part: `longrule merge` gives the run's result.",
    )


def leave_report(result: Run, folder: Path, options: RunOptions, events: Events) -> None:
    if options.no_report:
        return
    from longrule.api.reporting import write_figures, write_report

    try:
        write_report([result], folder / "report.html")
        events.note(f"Report: {folder / 'report.html'}")
        for path in write_figures(result.summary, folder):
            events.note(f"{path.stem.capitalize()}: {path}")
    except LongruleError as error:
        events.warn(str(error))  # the scores are worth printing all the same


def score(folder: Path, options: RuleOptions, tasks_file: Path | None = None) -> Run:
    """Score a whole folder, ours or another tool's, by the rule of its latest command unless `options` gives one."""
    manifest, records = open_results(folder, tasks_file)
    if not manifest.grid:
        if options.rule or options.threshold is not None:
            raise UsageError(
                "`find` chose these samples for its own threshold. Repeat `longrule find` with the new one."
            )
        return analyse_search(manifest, records)
    if options.rule is None and options.threshold is None:
        stored = {name: manifest.options.get(name) for name in ("rule", "threshold")}
        options = RuleOptions.parse(**stored)
    return analyse(manifest, records, options)
