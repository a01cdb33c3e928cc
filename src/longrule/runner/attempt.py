"""One sample's trip to the model, and the record of it."""

import re
from collections.abc import Callable

from longrule.core.backend import Reply
from longrule.core.errors import SampleError
from longrule.core.records import Problem, Record
from longrule.core.samples import Prompt, Sample
from longrule.core.seeds import digest
from longrule.core.text import storable
from longrule.prompts.framing import Framing
from longrule.prompts.generated import SampleMaker
from longrule.runner.caller import Answered
from longrule.runner.evidence import gather
from longrule.runner.guards import check_reply
from longrule.runner.plan import Plan
from longrule.scoring.answer import Parts, split_thinking

_KEPT_CHARACTERS = 500
"""Of thinking, or of an echo, either of which can be as long as the prompt."""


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
        _note_usage(record, answered)
        record.reply = storable(answered.reply.text[:_KEPT_CHARACTERS])
        check_reply(sample, answered.reply, plan, maker)
    except SampleError as error:
        record.problem = Problem.of(error)
        return record
    parts = _final_answer(answered.reply, sample, maker.framing, served=plan.info.takes == "messages")
    record.reply, record.cut_thinking = storable(parts.answer), parts.unfinished
    record.thinking = storable(parts.thinking[-_KEPT_CHARACTERS:])
    record.evidence = gather(maker.task(key.task, key.length), sample, record.reply)
    return record


def _note_usage(record: Record, answered: Answered) -> None:
    reply = answered.reply
    record.finish, record.cost, record.seconds = reply.finish, answered.cost, round(answered.seconds, 4)
    record.counted_tokens, record.output_tokens = reply.prompt_tokens, reply.output_tokens
    record.cached_tokens, record.thinking_tokens = reply.cached_tokens, reply.thinking_tokens
    record.first_token_seconds = reply.first_token_seconds and round(reply.first_token_seconds, 4)


def _final_answer(reply: Reply, sample: Sample, framing: Framing, *, served: bool) -> Parts:
    text, cut, apart = reply.text, reply.finish == "length", bool(reply.thinking or reply.thinking_tokens)
    if not reply.thinking and reply.thinking_tokens and reply.thinking_tokens == reply.output_tokens and cut:
        return Parts(text, "", True)
    # Some servers send the prefix back, and its words must earn nothing.
    if prefix := sample.prompt.prefix.strip():
        text = text.lstrip().removeprefix(prefix) if text.lstrip().startswith(prefix) else text
    opened = framing.opens_thinking
    if served:
        # A server's template may open the block unseen; thinking that was cut off then has no tag at all.
        opened = (
            cut
            and not apart
            and (framing.thinking.mode == "on" or (opened and framing.thinking.mode != "off"))
        )
    # gpt-oss, where a server has dropped the special tokens between its channels.
    if re.match(r"\s*analysis[A-Z]", text):
        text = "<think>" + text.replace("assistantfinal", "</think>")
    parts = split_thinking(text, opened=opened)
    unfinished = parts.unfinished or (cut and not parts.answer.strip() and (apart or bool(parts.thinking)))
    return Parts(reply.thinking + parts.thinking, parts.answer, unfinished)
