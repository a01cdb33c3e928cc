"""`find`."""

import math
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from longrule import store
from longrule.analysis.finding import analyse_search
from longrule.analysis.gates import is_score
from longrule.analysis.headline import THRESHOLDS
from longrule.analysis.rules import choose_rule
from longrule.analysis.search import Search
from longrule.analysis.summary import Run
from longrule.api.running import leave_report, run_folder
from longrule.core.errors import UsageError
from longrule.core.events import Events
from longrule.core.options import Rule, RunOptions, SearchOptions
from longrule.core.records import CACHED_SHARE, Finding, Manifest
from longrule.core.text import format_dollars, format_tokens
from longrule.runner.dispatch import concurrency
from longrule.runner.first_check import is_worth_checking
from longrule.runner.forecast import Forecast, confirm_cost, forecast
from longrule.runner.plan import Plan, Subject
from longrule.runner.resume import Done
from longrule.runner.searching import SearchSchedule
from longrule.runner.session import RunSession
from longrule.runner.workers.driver import plan_with_workers

_PAPER_SAMPLES = 500
_MOST_GUESSES, _LEAST_CEILING = 3, 10
_GUESSED_SAMPLES = 36
"""In `make bench-find`, 90% of searches cost less than a grid of so many samples; with --strict, twice that."""


def _plan(model: str | Subject, options: RunOptions, events: Events) -> Plan:
    """Its `samples` is the most that one cell may get."""
    if options.shard:
        raise UsageError(
            "A search chooses each sample from all before it, so it has no shards. Use --workers."
        )
    if any(map(is_score, options.fail_under or ())):
        raise UsageError(
            "A search has no Avg. Give --fail-under a length, such as 32k, or use `longrule run`."
        )
    plan = plan_with_workers(model, options, events)
    if "samples" in options.model_fields_set:
        return plan
    return replace(plan, options=options.model_copy(update={"samples": _PAPER_SAMPLES}))


def _most_samples(plan: Plan, name: str) -> int:
    limit = plan.maker.task(name).sample_limit()
    return _PAPER_SAMPLES if limit is None else min(limit, _PAPER_SAMPLES)


def _within_the_questions(plan: Plan) -> Plan:
    """A question that came up twice would count as two observations."""
    limits = [
        max(1, limit // plan.maker.questions(name, max(plan.lengths)))
        for name in plan.maker.specs
        if (limit := plan.maker.task(name).sample_limit())
    ]
    return replace(
        plan, options=plan.options.model_copy(update={"samples": min([plan.options.samples, *limits])})
    )


def _with_a_ceiling(plan: Plan, guess: Forecast) -> Plan:
    """The user agrees to a guess, and a close call can cost many times that."""
    options = plan.options
    if options.max_cost or options.max_tokens or not (guess.cost or plan.info.paid):
        return plan
    ceiling = (
        {"max_cost": math.ceil(max(_LEAST_CEILING, _MOST_GUESSES * guess.cost))}
        if guess.cost
        else {"max_tokens": _MOST_GUESSES * guess.tokens}
    )
    return replace(plan, options=options.model_copy(update=ceiling))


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


def _search(plan: Plan, rule: Rule, settings: SearchOptions, folder: Path) -> Search:
    options, maker = plan.options, plan.maker
    earlier = store.read_manifest(folder).finding if store.is_run(folder) else None
    first, *changes = (earlier and earlier.concurrency) or [(0, concurrency(plan))]
    return Search(
        list(maker.specs),
        list(plan.lengths),
        threshold=THRESHOLDS[options.prompt]["all"] if rule == "ruler" else options.threshold,
        tolerance=settings.tolerance,
        strict=settings.strict,
        refine=settings.refine,
        seed=options.seed,
        concurrency=first[1],
        changes=changes,
        cost=lambda task, length: length * (1 + CACHED_SHARE * (maker.questions(task, length) - 1)),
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
        full_tokens=sum(_most_samples(plan, name) for name in plan.maker.specs) * sum(plan.lengths),
        concurrency=search.changes,
    )


def find(model: str | Subject, options: RunOptions, settings: SearchOptions, events: Events) -> Run:
    plan, folder = _plan(model, options, events), run_folder(model, options)
    with closing(plan.backend):
        plan = _within_the_questions(plan)
        asked = plan.manifest()
        rule = _rule(plan, asked)
        search, guess = _search(plan, rule, settings, folder), _guess(plan, asked, settings)
        asked = asked.model_copy(update={"grid": {}, "finding": _finding(plan, rule, settings, search, None)})
        with store.RunWriter(folder) as writer:
            session = RunSession(_with_a_ceiling(plan, guess), asked, writer)

            def save() -> None:
                session.manifest.finding = _finding(plan, rule, settings, search, schedule)
                session.save()

            schedule = SearchSchedule(plan, search, store.read_records(folder), session.done, events, save)
            if schedule.replay():
                events.note(f"{describe_guess(guess)} Saving to {folder}")
                for warning in guess.warnings:
                    events.warn(warning)
                confirm_cost(plan, guess, events)
                search.set_concurrency(concurrency(plan))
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
