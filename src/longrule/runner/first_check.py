"""A few short, easy samples before a long run. Any working model finds the needle in one of them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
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
from longrule.tasks.suites import TaskSpec, select

_TASK = "niah_single_1"
_TRIES = 3
_LENGTH = 512
_THINKING_ROOM = 1500
_LONG_RUN_SAMPLES = 20
_LONG_LOCAL_TOKENS = 200_000


class UnansweredError(LongruleError):
    """The replies came whole, and were wrong."""


def is_worth_checking(info: ModelInfo, ahead: Forecast) -> bool:
    long = ahead.samples >= _LONG_RUN_SAMPLES if info.remote else ahead.tokens >= _LONG_LOCAL_TOKENS
    return long and not info.simulated


class Probes:
    """Short samples that are no part of the run."""

    def __init__(self, caller: Caller, real: SampleSource, specs: Sequence[TaskSpec]) -> None:
        self._caller = caller
        self._source = GeneratedSamples(specs, real.corpora, caller.model.framing, seed=-1)
        self._source.calibration = real.calibration
        self._scales: dict[str, float | None] = {}

    def make(self, task: str, number: int, longest: int) -> Sample:
        source, framing = self._source, self._source.framing
        scaled = source.calibration is not None and source.calibration.kind == "scaled"
        length = min(_LENGTH + framing.overhead + len(framing.template or "") // 3, longest)
        length = max(length, least := source.least_length([task], _TRIES))
        if scaled:
            if task not in self._scales:
                self._scales[task] = measure_scale(self._caller, source, Key(task, length + 64, 0))
            length = max(length, int(least * 1.05 * (self._scales[task] or 1))) + 64
        return source.make(Key(task, length, number), self._scales.get(task))

    def ask(self, sample: Sample, reply_room: int) -> Record:
        model = replace(self._caller.model, reply_room=reply_room)
        one_try = partial(attempt, model, self._source, sample, self._caller.executor.complete)
        most = most_tokens(model, self._source, *sample.key[:2])
        return self._caller.answer(sample.key, one_try, most, aside=True)


def first_reply(caller: Caller, real: SampleSource, longest: int) -> Record:
    """The first of the check's samples, which shows how a model thinks."""
    probes = Probes(caller, real, select("ruler", [_TASK]))
    sample = probes.make(_TASK, 0, longest)
    record = probes.ask(sample, caller.model.reply_room)
    record.cut_thinking |= _thinks_unseen(caller, sample, record)
    return record


def is_right(record: Record) -> bool:
    return (
        not (record.problem or record.cut_thinking) and scoring.score("all", record.reply, record.answers) > 0
    )


def first_check(caller: Caller, real: SampleSource, longest: int) -> None:
    model, probes = caller.model, Probes(caller, real, select("ruler", [_TASK]))
    for number in range(_TRIES):
        sample = probes.make(_TASK, number, longest)
        record = probes.ask(sample, model.reply_room)
        if _thinks_unseen(caller, sample, record):
            raise UsageError(
                "The model thinks before it answers, and the reply budget ends inside its thinking, which would "
                "be scored as the answer. Pass --reasoning with a budget, or --no-reasoning."
            )
        if is_right(record):
            return
    raise (LongruleError if record.problem or record.cut_thinking else UnansweredError)(
        _explain(sample, record, may_stop=not model.choices)
    )


def _thinks_unseen(caller: Caller, sample: Sample, record: Record) -> bool:
    """A server's template may open a thinking block. Only a reply with room to close it shows that."""
    model = caller.model
    if (
        record.finish == "length"
        and not (record.thinking or record.cut_thinking)
        and model.info.takes == "messages"
    ):
        with suppress(SampleError):
            reply = caller.ask(
                sample.prompt, Tokens(sample.tokens, sample.budget + model.room + _THINKING_ROOM)
            )
            return bool(split_thinking(reply.text, model.framing.markers).thinking)
    return False


def _explain(sample: Sample, record: Record, *, may_stop: bool) -> str:
    if record.problem:
        advice = record.problem.message
    elif record.cut_thinking:
        stop = ", or pass --no-reasoning" if may_stop else ""
        advice = f"It was cut off while still thinking. Raise the budget with --reasoning{stop}."
    else:
        advice = "Check the model, the tokenizer, and --prompt chat or base."
    return (
        f"The first check failed: none of {_TRIES} prompts of {sample.tokens} tokens with one needle was answered.\n"
        f"  prompt's end: {sample.prompt.text[-240:]!r}\n"
        f"  expected:     {sample.answers[0]!r}\n"
        f"  reply:        {(record.reply or record.thinking)[:300]!r}\n"
        f"{advice} --no-first-check runs anyway."
    )
