"""One sample's trip to the model, and the record of it."""

import time
from functools import partial

from longrule.core.backend import Reply, Request
from longrule.core.errors import SampleError
from longrule.core.records import Problem, Record
from longrule.core.samples import Sample
from longrule.core.seeds import digest
from longrule.runner.evidence import gather
from longrule.runner.guards import check_reply
from longrule.runner.plan import Plan


def attempt(plan: Plan, sample: Sample) -> Record:
    prompt, key = sample.prompt, sample.key
    request = Request(
        prompt.message, prompt.prefix, prompt.text, partial(plan.maker.framing.ids, prompt), sample.budget
    )
    reply: Reply | None = None
    problem: Problem | None = None
    started = time.perf_counter()
    try:
        reply = plan.backend.complete(request)
        check_reply(sample, reply, plan.info)
    except SampleError as error:
        problem = Problem(cause=error.cause, message=str(error))
    record = Record(
        task=key.task,
        length=key.length,
        index=key.number,
        answers=sample.answers,
        problem=problem,
        depths=tuple(needle.depth for needle in sample.needles),
        prompt_sha256=digest(prompt.text),
        prompt_tokens=sample.tokens,
        seconds=round(time.perf_counter() - started, 4),
        repeats=sample.repeats,
    )
    if reply is not None:
        record.counted_tokens, record.output_tokens = reply.prompt_tokens, reply.output_tokens
        record.finish = reply.finish
        # JSON cannot hold half a surrogate pair, and an echo is as long as the prompt.
        record.reply = (reply.text[:500] if problem else reply.text).encode("utf-8", "replace").decode()
        if problem is None:
            record.evidence = gather(plan.maker.task(key.task, key.length), sample, record.reply)
    return record
