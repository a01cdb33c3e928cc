"""Rate limits, on a clock that jumps whenever the run has nothing to do but wait."""

import heapq
import itertools
import math
import random
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from loopback import Answer, serve
from making import tokenizer
from rate_limits import SERVICES, LimitedService, Limiter
from tiny_model import SMOLLM2

from longrule.core.rates import RateLimit
from longrule.runner import model, pacer
from longrule.runner.pace import Pace

LONG = 131_072


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)

    def rest(self, seconds):
        if seconds < math.inf and not self._pace.flying:
            clock.now += seconds + 1e-6
        else:
            self._changed.wait(0.05)

    def pause(seconds, stopping):
        clock.now += seconds

    monkeypatch.setattr(pacer, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(pacer.Pacer, "_rest", rest)
    monkeypatch.setattr(pacer, "pause", pause)
    return clock


@pytest.fixture
def limited(cli, clock, monkeypatch):
    """Runs against a service with this limit."""
    monkeypatch.setattr(model, "load_tokenizer", lambda name, _: tokenizer(name))
    with ExitStack() as stack:

        def run(limiter, flags):
            service = LimitedService(limiter, tokenizer(SMOLLM2).count, lambda: clock.now)
            url = stack.enter_context(serve(service, keep_calls=False)).url
            return cli(
                f"run {limiter.style.replace('bare', 'openai')}:m --base-url {url}/v1 --tokenizer {SMOLLM2} "
                f"--corpus builtin --tasks niah_single_1 --out out --json {flags}"
            )

        yield run


@pytest.mark.parametrize("name", list(SERVICES)[:3])
def test_128k_prompts_against_500k_a_minute_lose_nothing_and_use_the_limit(limited, name):
    limiter = Limiter(**SERVICES[name])
    result = limited(limiter, "--lengths 128k --samples 10 --retries 0")
    cell = result.json["cells"][0]
    assert (result.code, cell["scored"], cell["score"]) == (0, 10, 100)
    assert limiter.use() >= 0.8
    assert limiter.refusals == 0 or limiter.style == "gemini"
    assert result.err.count("The service allows 500,000 tokens a minute") == 1


@pytest.mark.parametrize("name", list(SERVICES)[:3])
def test_a_prompt_above_the_whole_limit_is_refused_and_shorter_ones_go_on(limited, clock, name):
    result = limited(Limiter(**SERVICES[name], limit=3000), "--lengths 1k,4k --samples 2 --no-first-check")
    assert [cell["scored"] for cell in result.json["cells"]] == [2, 0]
    assert "above your whole limit of 3,000 tokens a minute" in result.err + result.out
    assert clock.now < 600


def test_a_service_that_only_ever_refuses_stops_the_run_which_then_resumes(limited, clock):
    flags = "--lengths 4k --samples 3 --no-first-check"
    limiter = Limiter("bare", 3000, names_wait=False)
    result = limited(limiter, flags)
    assert (result.code, "No request of this size has got through" in result.err) == (1, True)
    assert 180 < clock.now < 400
    assert limited(Limiter("bare"), flags).json["cells"][0]["scored"] == 3


def test_a_budget_for_requests_in_flight_lowers_the_concurrency(chat, clock):
    refusals = []

    def too_many(call):
        if server.busy >= 2:
            refusals.append(call)
            return Answer({"error": {"message": "Too much in flight"}}, 402, {"Retry-After": 5})
        return None

    server = chat(fault=too_many, seconds=0.02)
    server.holds = lambda: not refusals
    assert server.run("--samples 30 --retries 0 --no-first-check --json").json["cells"][0]["scored"] == 30
    assert 0 < len(refusals) < 45


def test_a_spent_budget_stops_those_who_wait(chat, clock):
    answers = itertools.chain(
        [Answer({}, 429, {"Retry-After": 30})] * 4,
        itertools.repeat(Answer({"error": {"message": "Budget limit exceeded"}}, 403)),
    )
    result = chat(fault=lambda call: "hidden within" in str(call.body) and next(answers)).run("--samples 40")
    assert (result.code, "budget" in result.err) == (1, True)
    assert clock.now < 180


def simulate(admit, sizes, seconds):
    """The pace alone, with replies that take time. `admit(tokens, now)` gives a wait or None, and the limits."""
    pace, now, landing, waiting, rng = Pace(), 0.0, [], list(sizes), random.Random(0)
    order = itertools.count()
    while waiting or landing:
        at = max(now, pace.ready(waiting[0])) if waiting and len(pace.flying) < 16 else math.inf
        if landing and landing[0][0] <= at:
            now, _, sent, wait, limits = heapq.heappop(landing)
            if wait is None:
                pace.answered(sent, limits)
            else:
                pace.refused(sent, limits, wait, now)
                waiting.insert(0, sent.tokens)
        else:
            now, sent = at, pace.send(waiting.pop(0), at)
            wait, limits = admit(sent.tokens, now)
            lands = now + (0.3 if wait else seconds * rng.uniform(0.5, 1.5))
            heapq.heappush(landing, (lands, next(order), sent, wait, limits))
    return now


def asking(limiter, counted=lambda tokens: tokens):
    def admit(tokens, now):
        refusal, headers = limiter.admit(counted(tokens), now)
        told = [RateLimit("tokens", *map(int, headers.values()))] if headers else []
        return refusal and float(refusal.headers["retry-after"]), told

    return admit


@pytest.mark.parametrize("seconds", [3, 10, 20, 90])
@pytest.mark.parametrize("style", ["openai", "bare"])
def test_the_limit_is_used_although_refusals_count_and_replies_are_slow(style, seconds):
    limiter = Limiter(style, counts_refusals=True)
    simulate(asking(limiter), [LONG] * 200, seconds)
    assert limiter.use() >= 0.8
    assert limiter.refusals == 0 or style == "bare"


def test_cache_reads_that_the_service_leaves_out_are_not_waited_for():
    cached = itertools.cycle([False, *[True] * 5])
    limiter = Limiter("anthropic")
    simulate(asking(limiter, lambda tokens: 100 if next(cached) else tokens), [LONG] * 240, 3)
    assert (limiter.use() >= 0.8, limiter.refusals) == (True, 0)


def test_long_prompts_may_have_a_limit_of_their_own():
    short, long = Limiter("openai", 30_000_000), Limiter("openai", counts_refusals=True)
    simulate(
        lambda tokens, now: asking(long if tokens == LONG else short)(tokens, now), [4096, LONG] * 60, 10
    )
    assert (long.use() >= 0.8, long.refusals) == (True, 0)


def test_a_limit_on_requests_is_read_too():
    limiter = Limiter("openai", 50, counts_refusals=True)

    def admit(tokens, now):
        wait, (told,) = asking(limiter)(1, now)
        return wait, [told._replace(unit="requests")]

    simulate(admit, [4096] * 500, 1)
    assert (limiter.use() >= 0.8, limiter.refusals) == (True, 0)


def test_a_minute_that_another_program_used_up_does_not_slow_the_rest():
    ended = simulate(lambda tokens, now: (60 - now if 0.1 < now < 60 else None, []), [4096] * 1000, 1)
    assert ended < 60 + 1.5 * 1000 / 16


@given(st.lists(st.tuples(st.integers(1, 1000), st.floats(0, 20)), min_size=1, max_size=60))
def test_no_minute_is_over_the_users_limits(requests):
    pace, now, log = Pace(10, 1000), 0.0, []
    for tokens, gap in requests:
        now = max(now + gap, pace.ready(tokens))
        log.append(pace.send(tokens, now))
        pace.answered(log[-1], ())
    for first in log:
        minute = [sent.tokens for sent in log if first.at <= sent.at < first.at + 60 - 1e-6]
        assert len(minute) <= 10
        assert sum(minute) <= 1000
