"""One sample's trip to the model, and the record of it."""

from collections.abc import Callable

from longrule.core.backend import ModelInfo
from longrule.core.errors import SampleError
from longrule.core.records import Problem, Record
from longrule.core.samples import Prompt, Sample
from longrule.core.seeds import digest
from longrule.core.text import storable
from longrule.prompts.generated import SampleMaker
from longrule.runner.caller import Answered
from longrule.runner.evidence import gather
from longrule.runner.plan import Plan
from longrule.scoring.answer import KEPT_CHARACTERS, Asked, read_reply
from longrule.scoring.guards import Limits, uncalibrated_slack


def attempt(plan: Plan, maker: SampleMaker, sample: Sample, ask: Callable[[Prompt], Answered]) -> Record:
    key = sample.key
    record = Record(
        task=key.task,
        length=key.length,
        index=key.number,
        haystack=sample.haystack,
        answers=sample.answers,
        depths=tuple(needle.depth for needle in sample.needles),
        prompt_sha256=digest(sample.prompt.text),
        prompt_tokens=sample.tokens,
        simulated=plan.info.simulated,
        scale=sample.scale,
        repeats=sample.repeats,
    )
    try:
        answered = ask(sample.prompt)
    except SampleError as error:
        record.problem = Problem.of(error)
        return record
    _note_usage(record, answered)
    window = None if plan.options.beyond_window else plan.info.window
    read_reply(answered.reply, _asked(sample, maker, plan.info, window)).write_to(record)
    if record.problem:
        record.reply = storable(answered.reply.text[:KEPT_CHARACTERS])
    else:
        record.evidence = gather(maker.task(key.task, key.length), sample, record.reply)
    return record


def _note_usage(record: Record, answered: Answered) -> None:
    reply = answered.reply
    record.finish, record.cost, record.seconds = reply.finish, answered.cost, round(answered.seconds, 4)
    record.counted_tokens, record.output_tokens = reply.prompt_tokens, reply.output_tokens
    record.cached_tokens, record.thinking_tokens = reply.cached_tokens, reply.thinking_tokens
    record.first_token_seconds = reply.first_token_seconds and round(reply.first_token_seconds, 4)


def _asked(sample: Sample, maker: SampleMaker, info: ModelInfo, window: int | None) -> Asked:
    framing, expected = maker.framing, maker.expected(sample)
    mode = framing.thinking.mode
    return Asked(
        body=sample.body,
        prompt="" if info.takes == "messages" else sample.prompt.text,
        prefix=sample.prompt.prefix,
        markers=framing.markers,
        thinks=mode == "on" or (framing.opens_thinking and mode != "off"),
        limits=Limits(
            expected, _slack(expected, sample, maker, info), sample.budget, window, info.window_fix
        ),
    )


def _slack(expected: int, sample: Sample, maker: SampleMaker, info: ModelInfo) -> float:
    if info.takes == "ids":
        return 2 if info.remote else 0
    if maker.calibration and maker.calibration.kind == "exact":
        return 8
    if info.takes == "text":
        return 8 + 0.01 * expected
    return 16 + 0.08 * expected if sample.scale else uncalibrated_slack(expected)
