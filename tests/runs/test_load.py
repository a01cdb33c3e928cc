"""Concurrency, retries, money and time."""

import itertools
import threading
from pathlib import Path

import pytest
from loopback import Answer

from longrule.core.errors import LongruleError, RetryError, SampleError
from longrule.runner import limits, retries
from longrule.runner.prices import Tokens, find_pricer
from longrule.store import read_records


def scored(result):
    return sum(cell["scored"] for cell in result.json["cells"])


@pytest.mark.parametrize(
    ("flags", "most"), [("", 16), ("--concurrency 3", 3), ("--tokens-in-flight 2100", 2)]
)
def test_requests_in_flight_are_capped(chat, flags, most):
    together, seen = threading.Barrier(most), itertools.count()

    def wait_for_the_others(call):
        if "hidden within" in str(call.body) and next(seen) < most:
            together.wait(20)

    server = chat(fault=wait_for_the_others, seconds=0.05)
    result = server.run(f"--samples 19 --no-first-check --json {flags}")
    assert (scored(result), result.json["usage"][0]["concurrency"]) == (19, most)
    assert server.most_busy <= most and not together.broken
    assert result.json["usage"][0]["seconds_p95"] >= result.json["usage"][0]["seconds_median"] > 0


def test_faults_are_retried(chat):
    faults = itertools.cycle(
        [Answer({}, 429, {"Retry-After": 0}), Answer({}, 500), None, Answer(None), Answer(b'{"choi'), None]
    )
    result = chat(fault=lambda call: next(faults)).run("--samples 6 --concurrency 1 --json")
    assert (result.code, result.json["cells"][0]["score"], len(list(read_records(Path("out"))))) == (
        0,
        100,
        6,
    )


def test_retries_back_off_obey_retry_after_and_end(monkeypatch):
    waits = []
    monkeypatch.setattr(retries, "pause", lambda seconds, _: waits.append(seconds))

    def fail(wait):
        raise RetryError("Busy.", wait)

    with pytest.raises(SampleError, match="Tried 4 times"):
        retries.with_retries(lambda: fail(None), 3)
    assert waits == pytest.approx([0.5, 1, 2], rel=0.25)
    with pytest.raises(SampleError):
        retries.with_retries(lambda: fail(30), 1)
    assert waits[-1] == 30
    with pytest.raises(LongruleError, match="3,600 s"):
        retries.with_retries(lambda: fail(3600), 1)


@pytest.mark.parametrize(
    "refusal",
    [
        Answer({"error": {"message": "Incorrect key"}}, 401),
        Answer({"error": {"type": "insufficient_quota"}}, 429),
    ],
)
def test_a_bad_key_or_spent_quota_stops_at_once_and_resumes(chat, cli, refusal):
    refused = []
    server = chat(fault=lambda call: len(server.prompts) >= 8 and not refused.append(call) and refusal)
    assert (server.run("--samples 15 --concurrency 1").code, len(refused)) == (1, 1)
    assert scored(cli("score out --json")) == 4
    server.fault = lambda call: None
    assert (scored(server.run("--samples 15 --json")), len(server.prompts)) == (15, 19)


def test_a_dry_run_is_priced_by_length(chat):
    server = chat()
    ahead = server.run("--samples 100 --lengths 4k,8k --price 2,10 --dry-run --json").json
    assert [row["cost"] for row in ahead["lengths"]] == pytest.approx([0.9216, 1.7408])
    assert "$0.92" in server.run("--samples 100 --lengths 4k,8k --price 2,10 --dry-run").out
    assert server.run("--samples 100 --dry-run --json", name="gpt-4o").json["cost"] > 0
    assert server.prompts == []


def test_long_prompts_get_the_long_context_rate():
    price = find_pricer("claude-sonnet-4-5", "anthropic", None)
    assert price(Tokens(400_000, 0)) > 1.5 * 4 * price(Tokens(100_000, 0))
    assert find_pricer("m", None, (2, 10, 0.2))(Tokens(10**6, 0, cached=500_000)) == pytest.approx(1.1)


def test_a_dear_run_needs_a_yes(chat):
    server = chat()
    refused = server.run("--samples 5 --price 3000,0")
    assert (refused.code, "--yes" in refused.err, server.prompts) == (2, True, [])
    assert server.run("--samples 5 --price 3000,0 --yes").code == 0


@pytest.mark.parametrize("limit", ["--max-tokens 10k", "--max-cost 1"])
def test_limits_stop_before_they_are_passed(chat, limit):
    server = chat()
    result = server.run(f"--samples 40 --price 100,100 --json {limit}")
    used = sum(server.count(text) + 10 for text in server.prompts + server.probes)
    assert (result.code, limit.split()[0] in result.err) == (1, True)
    assert 10_000 - 1024 < used <= 10_000
    assert result.json["cost"] == pytest.approx(used / 10_000)
    assert scored(server.run("--samples 40 --json")) == 40


def test_replies_that_are_billed_but_fail_count_toward_the_limit(chat):
    server = chat(finish="content_filter")
    result = server.run("--samples 40 --price 100,100 --max-cost 1 --no-first-check")
    assert "--max-cost" in result.err
    assert sum(server.count(text) + 10 for text in server.prompts) <= 10_000


def test_max_time_ends_a_wait_between_tries(chat):
    server = chat(fault=lambda call: Answer({}, 429, {"Retry-After": 500}))
    assert "--max-time" in server.run("--samples 2 --max-time 1s").err


def test_extra_fields_cannot_change_the_reply_budget(chat):
    assert "--reply-room" in chat().run("--extra-body", '{"max_tokens": 4000}').err


def test_max_cost_needs_a_price(chat):
    assert "--price" in chat().run("--max-cost 5").err


def test_max_time_starts_no_request_that_would_end_too_late(monkeypatch):
    now, most = [0.0], Tokens(4000, 100)
    monkeypatch.setattr(limits.time, "monotonic", lambda: now[0])
    spending = limits.Limits(limits.Budget(seconds=120), started=0)
    for _ in range(2):
        spending.reserve(most, 0)
        now[0] += 40
        spending.settle(most, 0, seconds=40)
    with pytest.raises(limits.LimitError, match="--max-time"):
        spending.reserve(most, 0)
