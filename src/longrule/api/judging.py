"""Grading the replies that a folder already has, and what a judge will cost."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from longrule import store
from longrule.core.errors import UsageError
from longrule.core.events import Events
from longrule.core.options import GenerateOptions, JudgeOptions, JudgingOptions
from longrule.core.records import Manifest
from longrule.core.samples import WORDS
from longrule.core.secrets import public_settings
from longrule.core.text import format_dollars, format_tokens
from longrule.prompts.recorded import recorded_source, remake
from longrule.runner.forecast import Forecast, confirm_cost
from longrule.runner.judge import Grader, Judge, connected
from longrule.runner.limits import Budget, Limits
from longrule.runner.model import Model
from longrule.runner.plan import Plan
from longrule.runner.prices import Tokens
from longrule.scoring.judging import KNOWN_CASES, Case
from longrule.store.judgements import case_of, needs_judge, read_judgements

_CASE_TOKENS = 200
"""Room for a question, its answers and a reply of the usual budget."""


@contextmanager
def judge_for(plan: Plan, options: JudgeOptions, events: Events) -> Iterator[Judge | None]:
    """Connects the command's judge, and names it in the plan."""
    if options.judge:
        with connected(options.judge) as judge:
            plan.asked.judge = judge.entry
            yield judge
        return
    with suppress(UsageError):  # the folder may be new
        if earlier := store.read_manifest(plan.folder).judge:
            events.warn(
                f"{plan.folder} was graded by {earlier.model}, and this command uses the plain match. "
                "The verdicts are kept: pass --judge to use them."
            )
    yield None


def ungraded(judge: Judge, folder: Path, events: Events) -> dict[str, Case]:
    if not store.is_run(folder):
        return {}
    manifest = store.read_manifest(folder).model_copy(update={"judge": None})
    known = read_judgements(folder, judge.entry.id)
    source = cache(lambda task, length: recorded_source(manifest, task, length, GenerateOptions(), events))
    cases = {}
    for record in store.read_records(folder, manifest):
        if not needs_judge(record, manifest) or (
            (name := case_of(record)) in known and known[name].right is not None
        ):
            continue
        # Release 1bc4391 kept no question in its records.
        question = record.question or remake(source(record.task, record.length), record.key, record).question
        if question is None:
            raise UsageError(
                f"{folder} does not record its questions, so none can be judged. Run them with --qa."
            )
        cases[name] = Case(question.text, record.answers, record.reply)
    return cases


def _needs(judge: Judge, cases: Collection[Case], new: int = 0, room: int = 0) -> Forecast:
    """Of these cases, the first check, and `new` replies that have `room` beyond their budget."""
    usual = judge.most(Case("", (), ""))
    usual = Tokens(usual.prompt + _CASE_TOKENS + room, usual.reply)
    counts = [(judge.most(case), 1) for case in (*cases, *KNOWN_CASES)] + [(usual, new)]
    pricer = judge.model.pricer
    return Forecast(
        samples=len(cases) + new,
        done=0,
        prompt_tokens=sum(most.prompt * count for most, count in counts),
        reply_tokens=sum(most.reply * count for most, count in counts),
        cost=sum(pricer(most) * count for most, count in counts) if pricer else None,
        lengths=[],
        protocol={},
        warnings=[],
    )


def with_judge(ahead: Forecast, model: Model, judge: Judge, cases: Collection[Case] = ()) -> Forecast:
    """The forecast, with the grading of its samples and of `cases`."""
    if not (needs := _needs(judge, cases, ahead.samples, model.reply_room)).samples:
        return ahead
    ahead.judge_tokens, ahead.judge_cost = needs.tokens, needs.cost
    if needs.cost is None and judge.model.info.paid:
        ahead.warnings.append('No price is known for the judge. Give one as --judge "MODEL --price 3,15".')
    elif needs.cost is not None and (ahead.cost is not None or not model.info.paid):
        ahead.cost = (ahead.cost or 0) + needs.cost
    return ahead


def catch_up(grader: Grader, folder: Path, budget: Budget, events: Events) -> None:
    judge = grader.judge
    if cases := ungraded(judge, folder, events):
        needs = _needs(judge, cases.values())
        price = "" if needs.cost is None else f", at most {format_dollars(needs.cost)}"
        events.note(
            f"{judge.model.name} will grade {len(cases):,} stored replies: "
            f"about {format_tokens(needs.tokens)} tokens{price}."
        )
        confirm_cost(needs, budget, events, paid=judge.model.info.paid)
        grader.grade_all(cases, events)


def _refuse_unjudgeable(folder: Path, manifest: Manifest) -> None:
    if all(task.metric != WORDS for task in manifest.protocol.tasks.values()):
        raise UsageError(
            f"A judge grades only your own questions (--qa), and {folder} has none. Drop --judge."
        )
    if not manifest.grid and manifest.finding:
        raise UsageError(
            "`find` chose these samples by their scores. Repeat `longrule find` with --judge, which reuses them."
        )


def judge_folder(folder: Path, options: JudgingOptions, events: Events) -> None:
    """The measured model is not needed. From now on the folder is scored by this judge."""
    if not options.judge:
        options.refuse(("max_cost", "yes"), "Scoring costs nothing without --judge. Drop {flag}.")
        return
    _refuse_unjudgeable(folder, store.read_manifest(folder))
    budget = Budget(options.max_cost, agreed=options.yes)
    with connected(options.judge) as judge, store.RunWriter(folder) as writer:
        catch_up(Grader(judge, folder, Limits(budget, time.monotonic())), folder, budget, events)
        manifest = store.read_manifest(folder)
        manifest.options |= public_settings({"judge": options.judge})
        writer.save(manifest.judged_by(judge.entry))
