"""`find`."""

from contextlib import closing
from dataclasses import replace

from longrule import store
from longrule.analysis.finding import analyse_search
from longrule.analysis.headline import THRESHOLDS
from longrule.analysis.rules import choose_rule
from longrule.analysis.search import Search
from longrule.analysis.summary import Run
from longrule.api.running import leave_report, run_folder
from longrule.core.errors import UsageError
from longrule.core.events import Events
from longrule.core.options import Rule, RunOptions, SearchOptions
from longrule.core.records import Finding, Manifest
from longrule.core.text import format_dollars, format_tokens
from longrule.runner.dispatch import concurrency
from longrule.runner.first_check import is_worth_checking
from longrule.runner.forecast import Forecast, confirm_cost, forecast
from longrule.runner.ledger import Done
from longrule.runner.plan import Plan, Subject
from longrule.runner.searching import SearchSchedule
from longrule.runner.session import RunSession
from longrule.runner.workers.driver import plan_with_workers

_PAPER_SAMPLES = 500
_CACHED_SHARE = 0.1
_GUESSED_SAMPLES = 36
"""In `make bench-find`, 90% of searches cost less than a grid of so many samples; with --strict, twice that."""


def _plan(model: str | Subject, options: RunOptions, events: Events) -> Plan:
    """Its `samples` is the most that one cell may get."""
    if options.shard:
        raise UsageError(
            "A search chooses each sample from all before it, so it has no shards. Use --workers."
        )
    plan = plan_with_workers(model, options, events)
    if "samples" in options.model_fields_set:
        return plan
    return replace(plan, options=options.model_copy(update={"samples": _PAPER_SAMPLES}))


def _within_the_questions(plan: Plan) -> Plan:
    limits = [limit for name in plan.maker.specs if (limit := plan.maker.task(name).sample_limit())]
    return replace(
        plan, options=plan.options.model_copy(update={"samples": min([plan.options.samples, *limits])})
    )


def _rule(plan: Plan, asked: Manifest) -> Rule:
    rule = choose_rule(asked, plan.options)
    if rule == "relative" and len(plan.lengths) < 2:
        raise UsageError("The relative rule needs two or more --lengths. Add some, or pass --threshold.")
    return rule


def _guess(plan: Plan, asked: Manifest, settings: SearchOptions) -> Forecast:
    samples = min(plan.options.samples, _GUESSED_SAMPLES * (2 if settings.strict else 1))
    return forecast(
        replace(plan, options=plan.options.model_copy(update={"samples": samples})), asked, Done()
    )


def describe_guess(guess: Forecast) -> str:
    price = "" if guess.cost is None else f" ({format_dollars(guess.cost)})"
    return (
        f"A search usually takes under {format_tokens(guess.tokens)} tokens{price}, and more if a length is close to "
        "the threshold. --max-tokens and --max-cost bound it."
    )


def dry_run(model: str, options: RunOptions, settings: SearchOptions, events: Events) -> Forecast:
    plan = _plan(model, options, events)
    with closing(plan.backend):
        asked = plan.manifest(offline=True)
        _rule(plan, asked)
        return _guess(plan, asked, settings)


def _search(plan: Plan, rule: Rule, settings: SearchOptions) -> Search:
    options, maker = plan.options, plan.maker
    return Search(
        list(maker.specs),
        list(plan.lengths),
        threshold=THRESHOLDS[options.prompt]["all"] if rule == "ruler" else options.threshold,
        tolerance=settings.tolerance,
        strict=settings.strict,
        refine=settings.refine,
        seed=options.seed,
        concurrency=concurrency(plan),
        cost=lambda task, length: length * (1 + _CACHED_SHARE * (maker.questions(task, length) - 1)),
        questions=maker.questions,
        most_per_cell=options.samples,
    )


def _finding(
    plan: Plan, rule: Rule, settings: SearchOptions, search: Search, schedule: SearchSchedule | None
) -> Finding:
    samples: dict[str, dict[int, int]] = {}
    for (task, length), count in sorted(schedule.drawn.items() if schedule else ()):
        samples.setdefault(task, {})[length] = count
    return Finding(
        **search.result().model_dump(),
        **settings.model_dump(include={"tolerance", "strict"}),
        tasks=list(plan.maker.specs),
        candidates=list(plan.lengths),
        rule=rule,
        guarantee=search.guarantee,
        samples=samples,
        tokens=schedule.tokens if schedule else 0,
        cached_tokens=schedule.cached_tokens if schedule else 0,
        full_tokens=_PAPER_SAMPLES * len(plan.maker.specs) * sum(plan.lengths),
    )


def find(model: str | Subject, options: RunOptions, settings: SearchOptions, events: Events) -> Run:
    plan, folder = _plan(model, options, events), run_folder(model, options)
    with closing(plan.backend):
        plan = _within_the_questions(plan)
        asked = plan.manifest()
        rule = _rule(plan, asked)
        search, guess = _search(plan, rule, settings), _guess(plan, asked, settings)
        asked = asked.model_copy(update={"grid": {}, "finding": _finding(plan, rule, settings, search, None)})
        with store.RunWriter(folder) as writer:
            session = RunSession(plan, asked, writer)

            def save() -> None:
                session.manifest.finding = _finding(plan, rule, settings, search, schedule)
                session.save()

            schedule = SearchSchedule(plan, search, store.read_records(folder), session.done, events, save)
            if schedule.replay():
                events.note(f"{describe_guess(guess)} Saving to {folder}")
                for warning in guess.warnings:
                    events.warn(warning)
                confirm_cost(plan, guess, events)
                try:
                    session.work(lambda: schedule, check=is_worth_checking(plan, guess.samples, guess.tokens))
                finally:
                    save()
            else:
                save()
    view = session.manifest.model_copy(update={"protocol": asked.protocol, "too_long": asked.too_long})
    result = analyse_search(view, store.read_records(folder))
    if session.stopped:
        result.summary.warnings.insert(0, session.stopped)
    leave_report(result, folder, options, events)
    return result
