"""One request to the model: paced, retried, priced, and from the build that the run began with."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

from longrule.core.backend import Reply, Request
from longrule.core.errors import SampleError, UsageError
from longrule.core.samples import Prompt, Sample
from longrule.core.text import printable
from longrule.runner.limits import Limits
from longrule.runner.plan import Plan
from longrule.runner.prices import Tokens
from longrule.runner.retries import Pacer, with_retries

Send = Callable[[float], tuple[Reply, float]]
"""One try, from its timeout to the reply and the seconds that it took."""


@dataclass(frozen=True)
class Answered:
    reply: Reply
    seconds: float
    tokens: int
    cost: float | None


def _timeout(plan: Plan, most: Tokens) -> float:
    # A slow server reads 100 tokens a second and writes 5, and the request may wait behind others.
    return plan.options.timeout or 600 + most.prompt / 100 + most.reply / 5


def make_request(
    plan: Plan, prompt: Prompt, most: Tokens, sample: Sample | None = None, timeout: float | None = None
) -> Request:
    ids = cache(partial(plan.maker.framing.ids, prompt, quickly=plan.info.remote))
    request = Request(
        prompt.message, prompt.prefix, prompt.text, ids, most.reply, timeout or _timeout(plan, most)
    )
    if sample is None:
        return request
    shared = 0 if sample.haystack is None else sample.context[1]
    return replace(request, shared=shared, sample=sample, solve=partial(plan.maker.solve, sample))


class Caller:
    def __init__(self, plan: Plan, on_snapshot: Callable[[str], None]) -> None:
        options = plan.options
        if options.tokens_per_minute and max(plan.lengths) + options.room > options.tokens_per_minute:
            raise UsageError(
                f"One request of {max(plan.lengths) + options.room:,} tokens is above --tokens-per-minute. "
                "Raise it, or use shorter --lengths."
            )
        self.plan = plan
        self.limits = Limits(options, plan.pricer, plan.started)
        self.stopping = threading.Event()
        self.setup_tokens, self.setup_cost = 0, 0.0
        """Spent on requests that leave no record."""
        self._pacer = Pacer(options.requests_per_minute, options.tokens_per_minute)
        self._on_snapshot = on_snapshot

    def count(self, prompt: Prompt, most: Tokens) -> int | None:
        request = make_request(self.plan, prompt, most)
        return with_retries(
            lambda: self.plan.backend.count(request), self.plan.options.retries, self.stopping
        )

    def ask(self, prompt: Prompt, most: Tokens, sample: Sample | None = None) -> Answered:
        request = make_request(self.plan, prompt, most, sample)

        def send(timeout: float) -> tuple[Reply, float]:
            started = time.perf_counter()
            reply = self.plan.backend.complete(replace(request, timeout=timeout))
            return reply.with_known_count(), time.perf_counter() - started

        return self.call(send, most)

    def call(self, send: Send, most: Tokens) -> Answered:
        """The caller has reserved `most` of the limits; this settles it."""
        try:
            reply, seconds = with_retries(
                partial(self._try, send, most), self.plan.options.retries, self.stopping
            )
        except BaseException:
            self.limits.settle(most)
            raise
        used = Tokens(
            reply.prompt_tokens or most.prompt,
            most.reply if reply.output_tokens is None else reply.output_tokens,
            min(reply.cached_tokens or 0, reply.prompt_tokens or 0),
            reply.cache_write_tokens or 0,
        )
        pricer = self.plan.pricer
        cost = pricer(used) if pricer and (reply.cost is None or self.plan.options.price) else reply.cost
        self.limits.settle(most, used.prompt + used.reply, cost or 0, seconds)
        if reply.snapshot:
            self._on_snapshot(printable(reply.snapshot))
        return Answered(reply, seconds, used.prompt + used.reply, cost)

    def ask_aside(self, prompt: Prompt, most: Tokens) -> Answered:
        """A request that is no sample."""
        self.limits.reserve(most)
        answered = self.ask(prompt, most)
        self.setup_tokens += answered.tokens
        self.setup_cost += answered.cost or 0
        return answered

    def _try(self, send: Send, most: Tokens) -> tuple[Reply, float]:
        self._pacer.wait(most.prompt + most.reply, self.stopping)
        try:
            return send(min(_timeout(self.plan, most), self.limits.before_a_try()))
        except SampleError as error:
            if not error.unbilled:
                # A filtered, broken or late reply may be billed all the same, so the limits assume that it is.
                cost = self.plan.pricer(most) if self.plan.pricer else 0
                self.limits.charge(most.prompt + most.reply, cost)
                self.setup_tokens += most.prompt + most.reply
                self.setup_cost += cost
            raise
