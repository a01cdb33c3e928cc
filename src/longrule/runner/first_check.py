"""A few short, easy samples before a long run. Any working model finds the needle in one of them."""

from contextlib import suppress
from functools import partial

from longrule import scoring
from longrule.core.errors import LongruleError, SampleError, UsageError
from longrule.core.records import Record
from longrule.core.samples import Key, Sample
from longrule.prompts.generated import SampleMaker
from longrule.runner.attempt import attempt
from longrule.runner.calibration import measure_scale
from longrule.runner.caller import Caller
from longrule.runner.plan import Plan
from longrule.runner.prices import Tokens
from longrule.scoring.markers import split_thinking
from longrule.tasks.suites import select

_TASK = "niah_single_1"
_TRIES = 3
_LENGTH = 512
_THINKING_ROOM = 1500
_LONG_RUN_SAMPLES = 20
_LONG_LOCAL_TOKENS = 200_000


def is_worth_checking(plan: Plan, samples: int, tokens: int) -> bool:
    long = samples >= _LONG_RUN_SAMPLES if plan.info.remote else tokens >= _LONG_LOCAL_TOKENS
    return long and not (plan.options.no_first_check or plan.info.simulated)


def first_check(caller: Caller) -> None:
    plan = caller.plan
    maker = SampleMaker(select("ruler", [_TASK]), plan.maker.corpora, plan.maker.framing, seed=-1)
    maker.calibration = plan.maker.calibration
    length = min(_LENGTH + maker.framing.overhead + len(maker.framing.template or "") // 3, max(plan.lengths))
    length = max(length, maker.least_length([_TASK], _TRIES))
    scaled = maker.calibration is not None and maker.calibration.kind == "scaled"
    length += 64 * scaled
    scale = measure_scale(caller, maker, Key(_TASK, length, 0)) if scaled else None
    for number in range(_TRIES):
        sample = maker.make(Key(_TASK, length, number), scale)
        most = Tokens(length - sample.budget, sample.budget + plan.options.room)
        record = attempt(plan, maker, sample, partial(caller.ask_aside, most=most))
        if record.finish == "length" and not record.thinking and plan.info.takes == "messages":
            _refuse_unseen_thinking(caller, sample, most)
        if not record.problem and scoring.score("all", record.reply, record.answers):
            return
    raise LongruleError(_explain(sample, record))


def _refuse_unseen_thinking(caller: Caller, sample: Sample, most: Tokens) -> None:
    """A server's template may open a thinking block. Only a reply with room to close it shows that."""
    with suppress(SampleError):
        reply = caller.ask_aside(sample.prompt, most._replace(reply=most.reply + _THINKING_ROOM)).reply
        if split_thinking(reply.text, caller.plan.maker.framing.markers).thinking:
            raise UsageError(
                "The model thinks before it answers, and the reply budget ends inside its thinking, which would "
                "be scored as the answer. Pass --reasoning with a budget, or --no-reasoning."
            )


def _explain(sample: Sample, record: Record) -> str:
    if record.problem:
        advice = record.problem.message
    elif record.cut_thinking:
        advice = (
            "It was cut off while still thinking. Raise the budget with --reasoning, or pass --no-reasoning."
        )
    else:
        advice = "Check the model, the tokenizer, and --prompt chat or base."
    return (
        f"The first check failed: none of {_TRIES} prompts of {sample.tokens} tokens with one needle was answered.\n"
        f"  prompt's end: {sample.prompt.text[-240:]!r}\n"
        f"  expected:     {sample.answers[0]!r}\n"
        f"  reply:        {(record.reply or record.thinking)[:300]!r}\n"
        f"{advice} --no-first-check runs anyway."
    )
