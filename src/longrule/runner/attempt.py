"""One sample's trip to the model, and the record of it."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

from longrule.core.backend import ModelInfo, Reply, Request
from longrule.core.errors import SampleError, ThinkingError
from longrule.core.records import Record
from longrule.core.samples import Prompt, Sample
from longrule.core.seeds import digest
from longrule.core.text import storable
from longrule.prompts.source import SampleSource
from longrule.runner.evidence import gather
from longrule.runner.model import Model
from longrule.scoring.answer import KEPT_CHARACTERS, Asked, read_reply
from longrule.scoring.guards import Expected, uncalibrated_slack

Outcome = tuple[Record, Reply | SampleError]
Try = Callable[[float], Outcome]
"""Given its timeout. It may be called again, and from any thread."""


def make_request(model: Model, prompt: Prompt, max_tokens: int, timeout: float) -> Request:
    ids = cache(partial(model.framing.ids, prompt, quickly=model.info.remote))
    return Request(
        prompt.message, prompt.prefix, prompt.text, ids, max_tokens, timeout, history=prompt.history
    )


def sample_request(model: Model, source: SampleSource, sample: Sample, timeout: float = 0) -> Request:
    return replace(
        make_request(model, sample.prompt, sample.budget + model.room, timeout),
        shared=0 if sample.haystack is None else sample.context[1],
        sample=sample,
        solve=partial(source.solve, sample),
    )


def attempt(
    model: Model, source: SampleSource, sample: Sample, complete: Callable[[Request], Reply], timeout: float
) -> Outcome:
    key = sample.key
    record = Record(
        task=key.task,
        length=key.length,
        index=key.number,
        haystack=sample.haystack,
        question=sample.question,
        answers=sample.answers,
        depths=tuple(needle.depth for needle in sample.needles),
        prompt_sha256=digest(sample.prompt.text),
        prompt_tokens=sample.tokens,
        simulated=model.info.simulated,
        scale=sample.scale,
        reply_room=model.reply_room,
        repeats=sample.repeats,
    )
    request = sample_request(model, source, sample, timeout)
    started = time.perf_counter()
    try:
        reply = complete(request).with_known_count()
    except SampleError as error:
        record.cut_thinking = isinstance(error, ThinkingError)
        return record, error
    record.finish, record.seconds = reply.finish, round(time.perf_counter() - started, 4)
    record.counted_tokens, record.output_tokens = reply.prompt_tokens, reply.output_tokens
    record.cached_tokens, record.thinking_tokens = reply.cached_tokens, reply.thinking_tokens
    record.first_token_seconds = reply.first_token_seconds and round(reply.first_token_seconds, 4)
    read_reply(reply, _asked(sample, source, model)).write_to(record)
    if record.problem:
        record.reply = storable(reply.text[:KEPT_CHARACTERS])
    else:
        record.evidence = gather(source.task(key.task, key.length), sample, record.reply)
    return record, reply


def _asked(sample: Sample, source: SampleSource, model: Model) -> Asked:
    framing, expected, info = source.framing, source.expected(sample), model.info
    mode = framing.thinking.mode
    return Asked(
        body=sample.body,
        prompt="" if info.takes == "messages" else sample.prompt.text,
        prefix=sample.prompt.prefix,
        markers=framing.markers,
        verbatim=source.is_published,
        thinks=mode == "on" or (framing.opens_thinking and mode != "off"),
        limits=Expected(
            expected,
            _slack(expected, sample, source, info),
            sample.budget,
            model.limit,
            info.window_fix,
            model.room,
            framing.tokenizer.count,
        ),
    )


def _slack(expected: int, sample: Sample, source: SampleSource, info: ModelInfo) -> float:
    if info.takes == "ids":
        return 2 if info.remote else 0
    if source.calibration and source.calibration.kind == "exact":
        return 8
    if info.takes == "text":
        return 8 + 0.01 * expected
    return 16 + 0.08 * expected if sample.scale else uncalibrated_slack(expected)
