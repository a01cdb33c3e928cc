"""The one run loop, and `score`."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from longrule import store
from longrule.analysis.notes import still_waiting
from longrule.analysis.summary import Run
from longrule.api.judging import catch_up, judge_for, ungraded, with_judge
from longrule.backends.apis.batches import batch_api
from longrule.core.errors import LongruleError, UsageError
from longrule.core.events import Events
from longrule.core.options import RuleOptions
from longrule.experiments import Experiment, kind_of
from longrule.interop.results import open_results
from longrule.prompts.choice import choose_source
from longrule.prompts.source import SampleSource
from longrule.runner.batch.pricing import at_batch_price
from longrule.runner.choices import Choices, ChooseAgain
from longrule.runner.executors.base import Executor
from longrule.runner.executors.local import LocalExecutor
from longrule.runner.executors.ray.executor import RayExecutor
from longrule.runner.forecast import Forecast, confirm_cost
from longrule.runner.judge import Grader, Judge
from longrule.runner.limits import Limits
from longrule.runner.model import Model, ModelSpec, choose, connect, named_model, split_model, with_choices
from longrule.runner.plan import Plan
from longrule.runner.resume import Done, begun_as, resume
from longrule.runner.session import RunSession
from longrule.store.batches import forget_batches, read_batches


def run_folder(experiment: Experiment, model: str | ModelSpec) -> Path:
    return experiment.folder(":".join(split_model(model)) if isinstance(model, str) else model.name)


@contextmanager
def _planned(
    experiment: Experiment, given: str | ModelSpec, events: Events, folder: Path | None = None
) -> Iterator[tuple[Plan, Model, SampleSource, Executor]]:
    options, specs = experiment.options, experiment.tasks()
    open_source = choose_source(options, events, specs)
    spec = named_model(given, options) if isinstance(given, str) else given
    with ExitStack() as stack:
        stack.enter_context(closing(spec.backend))
        folder = folder or run_folder(experiment, given)
        _check_batches(experiment, spec, folder)
        begun = begun_as(folder)
        kept = store.read_manifest(folder).chosen if begun else None
        if (choices := choose(spec, options, kept)) and choices.chosen:
            options = choices.options
            spec = named_model(spec.name, options)._replace(tokenizer=spec.tokenizer)
            stack.enter_context(closing(spec.backend))
        workers = None
        if options.uses_workers and not options.dry_run:
            workers = stack.enter_context(closing(RayExecutor(spec, options, specs, events, begun)))
        model = connect(spec, options, workers.describe if workers else None, begun=begun)
        source = open_source(model.framing)
        source.corpora.go_on_with(begun)
        if not model.room_is_set:
            model = replace(model, reply_room=begun.reply_room if begun else 0)
        if choices:
            model = with_choices(model, choices)
        plan = _plan(experiment, model, source, folder)
        yield plan, model, source, workers.serve(model, source) if workers else LocalExecutor(model, source)


def _check_batches(experiment: Experiment, spec: ModelSpec, folder: Path) -> None:
    options = experiment.options
    if options.batch:
        if experiment.adaptive:
            raise UsageError(
                "This command chooses each sample from the replies so far, so it cannot wait for batches. "
                "Drop --batch, or use `longrule run`."
            )
        options.refuse(("workers", "ray"), "The vendor does the work of a batch. Drop {flag} or --batch.")
        options.refuse(("judge",), "Drop {flag}, and give it to `longrule score` once the batches are in.")
        batch_api(spec.backend)
    if experiment.adaptive and any(batch.waiting for batch in read_batches(folder)):
        raise UsageError(
            f"{folder} has samples in batches, which would be paid for twice. "
            "Collect them with the command that sent them, or choose another --out."
        )


def _plan(experiment: Experiment, model: Model, source: SampleSource, folder: Path) -> Plan:
    """Set-up requests keep the usual price."""
    return experiment.plan(at_batch_price(model) if experiment.options.batch else model, source, folder)


def _forecast(
    experiment: Experiment, plan: Plan, model: Model, done: Done, events: Events, judge: Judge | None = None
) -> Forecast:
    ahead = experiment.forecast(plan, done, events)
    if model.info.paid and not model.pricer:
        ahead.warnings.append(f"No price is known for {model.name}. Give one with --price.")
    return with_judge(ahead, model, judge, ungraded(judge, plan.folder, events).values()) if judge else ahead


def look_ahead(
    experiment: Experiment, given: str | ModelSpec, events: Events, folder: Path | None = None
) -> tuple[Plan, Model, Forecast]:
    """A dry run. It loads no weights, downloads no corpus, sends no prompt and writes nothing."""
    with (
        _planned(experiment, given, events, folder) as (plan, model, _, _),
        judge_for(plan, experiment.options, events) as judge,
    ):
        try:
            done = resume(plan)[1]
        except UsageError as error:
            done = Done()
            plan.asked.warnings.append(str(error))
        return plan, model, _forecast(experiment, plan, model, done, events, judge)


def dry_run(experiment: Experiment, given: str | ModelSpec, events: Events) -> Forecast:
    return look_ahead(experiment, given, events)[2]


@contextmanager
def opened(
    experiment: Experiment,
    given: str | ModelSpec,
    events: Events,
    folder: Path | None = None,
    limits: Limits | None = None,
) -> Iterator[tuple[RunSession, Forecast]]:
    """A model with its folder, checked against each other. Several may share their `limits`."""
    started = time.monotonic()
    with (
        _planned(experiment, given, events, folder) as (plan, model, source, executor),
        judge_for(plan, experiment.options, events) as judge,
        store.RunWriter(plan.folder) as writer,
    ):
        manifest, done = resume(plan)
        ahead = _forecast(experiment, plan, model, done, events, judge)
        limits = limits or Limits(experiment.budget(model, ahead), started)
        session = RunSession(plan, model, source, executor, limits, writer, manifest, done)
        session.caller.on_slowed = events.note
        session.check_model(events)
        if session.batches.out:
            session.collect(events, batch=experiment.options.batch)
            ahead = _forecast(experiment, plan, model, session.done, Events(), judge)
        if judge:
            session.grader = Grader(judge, plan.folder, limits)
            catch_up(session.grader, plan.folder, limits.budget, events)
        try:
            yield session, ahead
        finally:
            if session.model.backend is not model.backend:
                session.model.backend.close()


def _reconnect(experiment: Experiment, session: RunSession, choices: Choices, events: Events) -> None:
    old, options = session.model, choices.options
    spec = named_model(old.name, options)._replace(tokenizer=old.framing.tokenizer)
    model = with_choices(connect(spec, options), choices)
    source = choose_source(experiment.options, events, experiment.tasks())(model.framing)
    session.reconnect(model, source, LocalExecutor(model, source))


def start(
    experiment: Experiment, session: RunSession, ahead: Forecast, events: Events, *, insist: bool = True
) -> Forecast | None:
    """Get the model ready. If it needs room or other options, the session has a new plan, and this is its forecast."""
    first, room = session.model, None
    while room is None:
        try:
            room = session.start(ahead, insist=insist)
        except ChooseAgain as again:
            _reconnect(experiment, session, again.choices, events)
    if session.model is first:
        return None
    session.replan(_plan(experiment, session.model, session.source, session.plan.folder))
    for warning in session.model.info.warnings:
        if warning not in first.info.warnings:
            events.warn(warning)
    if room:
        events.note(f"{session.model.name} talks before it answers, so its replies get {room:,} more tokens.")
    judge = session.grader.judge if session.grader else None
    return _forecast(experiment, session.plan, session.model, session.done, Events(), judge)


def run(
    experiment: Experiment,
    given: str | ModelSpec,
    events: Events,
    folder: Path | None = None,
    watch: Callable[[RunSession], None] | None = None,
) -> Run:
    """Run what the folder lacks, and score what was asked for.

    `watch` is for one of several models. It gets the session before that starts, and its owner keeps the accounts
    of earlier batches.
    """
    with opened(experiment, given, events, folder) as (session, ahead):
        if watch:
            watch(session)
        else:
            session.batches.carry()
        plan, model, limits = session.plan, session.model, session.caller.limits
        schedule = experiment.schedule(session, events)
        if (pending := schedule.pending()) or not (ahead.samples or ahead.batched):
            events.note(f"{ahead} Saving to {plan.folder}")
            for warning in ahead.warnings:
                events.warn(warning)
        if pending:
            agreed = confirm_cost(ahead, limits.left(), events, paid=model.info.paid)
            if experiment.options.batch:
                session.expect_batches()
            with session.working():
                if dearer := start(experiment, session, ahead, events):
                    events.note(str(dearer))
                    confirm_cost(dearer, limits.budget._replace(agreed=agreed), events, paid=model.info.paid)
                    schedule = experiment.schedule(session, events)
                    schedule.pending()
                if experiment.options.batch:
                    session.submit(schedule, events)
                else:
                    session.dispatch(schedule, lambda: experiment.schedule(session, Events()))
        else:
            session.rest(schedule)
        if not watch:
            forget_batches([plan.folder])
    result = replace(experiment.conclude(session, events), folder=plan.folder)
    _note_waiting(result, session.batches.waiting)
    if session.stopped:
        result.summary.warnings.insert(0, session.stopped)
    if not (experiment.options.no_report or plan.shard or folder or result.summary.waiting):
        leave_report(result, plan.folder, events)
    return result


def _note_waiting(result: Run, waiting: int) -> None:
    summary = result.summary
    if waiting and not (summary.complete or summary.shard_complete):
        summary.waiting = waiting
        summary.warnings.insert(0, still_waiting(waiting))


def leave_report(result: Run, folder: Path, events: Events) -> None:
    from longrule.api.reporting import write_figures, write_report

    try:
        write_report([result], folder / "report.html")
        events.note(f"Report: {folder / 'report.html'}")
        for path in write_figures(result.summary, folder):
            events.note(f"{path.stem.capitalize()}: {path}")
    except LongruleError as error:
        events.warn(str(error))  # the scores are worth printing all the same


def score(folder: Path, rules: RuleOptions, tasks_file: Path | None = None) -> Run:
    """Score a whole folder, ours or another tool's, by the rule of its latest command unless `rules` gives one."""
    manifest, records = open_results(folder, tasks_file)
    result = replace(kind_of(manifest).summarise(manifest, records, rules), folder=folder)
    _note_waiting(result, sum(len(batch.waiting) for batch in read_batches(folder)))
    return result
