"""One request to the model: paced, retried and priced."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from longrule.core.backend import Reply
from longrule.core.errors import RetryError, SampleError, ThrottledError
from longrule.core.records import Problem, Record
from longrule.core.samples import Key, Prompt
from longrule.runner.attempt import Try, make_request
from longrule.runner.executors.base import Executor
from longrule.runner.limits import Limits
from longrule.runner.model import Model
from longrule.runner.pace import Pace
from longrule.runner.pacer import Pacer
from longrule.runner.plan import Load
from longrule.runner.prices import Tokens
from longrule.runner.retries import with_retries

Send = Callable[[float], tuple[Reply, float]]
"""One try, from its timeout to the reply and the seconds that it took."""


def used_tokens(reply: Reply, most: Tokens) -> Tokens:
    return Tokens(
        reply.prompt_tokens or most.prompt,
        most.reply if reply.output_tokens is None else reply.output_tokens,
        min(reply.cached_tokens or 0, reply.prompt_tokens or 0),
        reply.cache_write_tokens or 0,
        reply.tier,
    )


class Caller:
    def __init__(self, model: Model, executor: Executor, load: Load, limits: Limits) -> None:
        self.model, self.executor, self.load, self.limits = model, executor, load, limits
        self.stopping = threading.Event()
        self.setup_tokens, self.setup_cost = 0, 0.0
        """Spent on requests that leave no record."""
        self.on_slowed: Callable[[str], None] = lambda note: None
        # Each of several addresses has limits of its own, so one's refusal must not hold up the others.
        learns = model.info.takes == "messages" and len(model.backend.addresses) < 2
        self.pacer = self._pacer(Pace(load.requests_per_minute, load.tokens_per_minute, learns=learns))
        self._count_pacer = self._pacer(Pace(learns=False))
        self.tier: str | None = None
        """At which the latest reply was billed."""
        self.on_reply: Callable[[Reply, float], None] = lambda reply, sent: None
        self.on_outage: Callable[[float], None] = lambda sent: None
        """Each is told when the request left."""

    def _pacer(self, pace: Pace) -> Pacer:
        return Pacer(pace, self.load.retries, self.stopping, lambda note: self.on_slowed(note))

    def reserve(self, most: Tokens) -> None:
        self.limits.reserve(most, self._price(most))

    def count(self, prompt: Prompt, most: Tokens) -> int | None:
        request = make_request(self.model, prompt, most.reply, self._timeout(most))
        paced = partial(self._count_pacer.call, partial(self.executor.count, request), Tokens(0, 0))
        return with_retries(paced, self.load.retries, self.stopping)

    def ask(
        self,
        prompt: Prompt,
        most: Tokens,
        *,
        retries: int | None = None,
        top_logprobs: int = 0,
        server: int | None = None,
    ) -> Reply:
        """A request that is no sample."""

        def send(timeout: float) -> tuple[Reply, float]:
            started = time.perf_counter()
            request = make_request(self.model, prompt, most.reply, timeout)
            reply = self.executor.complete(replace(request, top_logprobs=top_logprobs, server=server))
            return reply.with_known_count(), time.perf_counter() - started

        return self._call(send, most, aside=True, retries=retries)[0]

    def answer(self, key: Key, one_try: Try, most: Tokens, *, aside: bool = False) -> Record:
        """`most` must have been reserved, unless the sample is `aside` from the run."""
        record = Record(
            task=key.task, length=key.length, index=key.number, simulated=self.model.info.simulated
        )

        def send(timeout: float) -> tuple[Reply, float]:
            nonlocal record
            record, outcome = one_try(timeout)
            if isinstance(outcome, SampleError):
                raise outcome
            return outcome, record.seconds or 0

        try:
            cost = self._call(send, most, aside=aside)[1]
            record.cost = cost
        except SampleError as error:
            record.problem = Problem.of(error)
        return record

    def _call(
        self, send: Send, most: Tokens, *, aside: bool, retries: int | None = None
    ) -> tuple[Reply, float | None]:
        retries = self.load.retries if retries is None else retries
        if aside:
            self.reserve(most)
        try:
            reply, seconds = with_retries(partial(self._paced, send, most), retries, self.stopping)
        except BaseException:
            self.limits.settle(most, self._price(most))
            raise
        used = used_tokens(reply, most)
        pricer = self.model.pricer
        cost = pricer(used) if pricer and (reply.cost is None or self.model.own_price) else reply.cost
        if (again := reply.requests - 1) and cost is not None:
            cost += again * self._price(used._replace(reply=0))
        used, self.tier = used._replace(prompt=used.prompt * reply.requests), reply.tier
        self.limits.settle(most, self._price(most), used.prompt + used.reply, cost or 0, seconds)
        if aside:
            self._spend_aside(used, cost or 0)
        self.on_reply(reply, time.monotonic() - seconds)
        return reply, cost

    def _paced(self, send: Send, most: Tokens) -> tuple[Reply, float]:
        return self.pacer.call(partial(self._try, send, most), most, lambda answer: answer[0].rate_limits)

    def _try(self, send: Send, most: Tokens) -> tuple[Reply, float]:
        sent = time.monotonic()
        try:
            return send(min(self._timeout(most), self.limits.before_a_try()))
        except SampleError as error:
            if isinstance(error, RetryError) and not isinstance(error, ThrottledError):
                self.on_outage(sent)
            if not error.unbilled:
                # A filtered, broken or late reply may be billed all the same, so the limits assume that it is.
                self.limits.charge(most.prompt + most.reply, self._price(most))
                self._spend_aside(most, self._price(most))
            raise

    def _spend_aside(self, tokens: Tokens, cost: float) -> None:
        self.setup_tokens += tokens.prompt + tokens.reply
        self.setup_cost += cost

    def _price(self, tokens: Tokens) -> float:
        return self.model.pricer(tokens) if self.model.pricer else 0

    def _timeout(self, most: Tokens) -> float:
        # A slow server reads 100 tokens a second and writes 5, and the request may wait behind others.
        return self.load.timeout or 600 + most.prompt / 100 + most.reply / 5
