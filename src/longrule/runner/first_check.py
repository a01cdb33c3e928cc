"""A few short, easy samples before a long run. Any working model finds the needle in one of them."""

from contextlib import suppress
from functools import partial

from longrule import scoring
from longrule.core.backend import ModelInfo
from longrule.core.errors import LongruleError, SampleError, UsageError
from longrule.core.records import Record
from longrule.core.samples import Key, Sample
from longrule.prompts.generated import GeneratedSamples
from longrule.prompts.source import SampleSource
from longrule.runner.attempt import attempt
from longrule.runner.calibration import measure_scale
from longrule.runner.caller import Caller
from longrule.runner.forecast import Forecast
from longrule.runner.plan import most_tokens
from longrule.runner.prices import Tokens
from longrule.scoring.markers import split_thinking
from longrule.tasks.suites import select

_TASK = "niah_single_1"
_TRIES = 3
_LENGTH = 512
_THINKING_ROOM = 1500
_LONG_RUN_SAMPLES = 20
_LONG_LOCAL_TOKENS = 200_000


def is_worth_checking(info: ModelInfo, ahead: Forecast) -> bool:
    long = ahead.samples >= _LONG_RUN_SAMPLES if info.remote else ahead.tokens >= _LONG_LOCAL_TOKENS
    return long and not info.simulated


def first_check(caller: Caller, real: SampleSource, longest: int) -> None:
    model, framing = caller.model, caller.model.framing
    source = GeneratedSamples(select("ruler", [_TASK]), real.corpora, framing, seed=-1)
    source.calibration = real.calibration
    length = min(_LENGTH + framing.overhead + len(framing.template or "") // 3, longest)
    length = max(length, source.least_length([_TASK], _TRIES))
    scaled = source.calibration is not None and source.calibration.kind == "scaled"
    length += 64 * scaled
    scale = measure_scale(caller, source, Key(_TASK, length, 0)) if scaled else None
    for number in range(_TRIES):
        sample, most = (
            source.make(Key(_TASK, length, number), scale),
            most_tokens(model, source, _TASK, length),
        )
        one_try = partial(attempt, model, source, sample, caller.executor.complete)
        record = caller.answer(sample.key, one_try, most, aside=True)
        if record.finish == "length" and not record.thinking and model.info.takes == "messages":
            _refuse_unseen_thinking(caller, sample, most)
        if not record.problem and scoring.score("all", record.reply, record.answers):
            return
    raise LongruleError(_explain(sample, record))


def _refuse_unseen_thinking(caller: Caller, sample: Sample, most: Tokens) -> None:
    """A server's template may open a thinking block. Only a reply with room to close it shows that."""
    with suppress(SampleError):
        reply = caller.ask(sample.prompt, most._replace(reply=most.reply + _THINKING_ROOM))
        if split_thinking(reply.text, caller.model.framing.markers).thinking:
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
