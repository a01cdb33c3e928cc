"""Hosted models that think, with no flag for thinking."""

import json
from contextlib import ExitStack
from pathlib import Path

import pytest
from flagships import Flagship
from loopback import serve

from longrule.runner import judge
from longrule.runner.prices import Tokens, find_pricer

SMALL = "--tasks niah_single_1 --corpus builtin --out out --json"
LOW = {"reasoning": "low"}


@pytest.fixture
def hosted(cli, encodings):
    with ExitStack() as stack:

        def start(model, **traits):
            mock = Flagship(**traits)
            url = stack.enter_context(serve(mock, keep_calls=False)).url + "/v1" * model.startswith("open")
            mock.entry = f"{model} --base-url {url}"
            mock.run = lambda flags="", *more, samples=2: cli(
                f"run {mock.entry} {SMALL} --lengths 512,1k --samples {samples} {flags}", *more
            )
            return mock

        yield start


def scores(result):
    assert result.code == 0, result.err
    return [cell["score"] for cell in result.json["cells"]]


@pytest.mark.parametrize(
    ("model", "traits", "chosen"),
    [
        ("openai:gpt-6.3-astra", {}, LOW),
        ("anthropic:next", {}, LOW),
        ("anthropic:claude-opus-7", {"can_stop": True}, {"no_reasoning": True}),
        ("anthropic:claude-sonnet-5-5", {"tells": False}, LOW),
        ("gemini:gemini-4-argon", {}, LOW),
        ("gemini:next", {"tells": False}, LOW),
        ("openai:next", {"tells": False}, LOW),
        ("azure:mine", {"fails_when_cut": True}, LOW),
        ("openai:next", {"refuses": ("reasoning_effort",)}, {}),
    ],
)
def test_a_model_gets_its_true_scores_with_no_flags(hosted, model, traits, chosen):
    result = hosted(model, length=600, **traits).run()
    assert scores(result) == [100, 0]
    assert {
        name: value for name, value in result.json["protocol"]["chosen"].items() if name != "extra_body"
    } == chosen
    assert ("--no-reasoning" if "no_reasoning" in chosen else "counts 4,096 more tokens") in result.err


def test_a_dry_run_shows_the_choice_and_counts_thinking(hosted):
    mock = hosted("openai:gpt-6.3-astra")
    result = mock.run("--dry-run")
    assert (result.json["reply_tokens"], mock.bodies) == (4 * (128 + 4096), [])
    assert "Chosen for this model: --reasoning low." in str(result.json["warnings"])


def test_thinking_that_the_first_check_finds_is_agreed_to_before_any_sample(hosted):
    result = hosted("openai:next").run("--price 0,1000")
    assert (result.code, "may cost $16.9" in result.err) == (2, True)
    assert not Path("out/records.jsonl").read_text()


def test_a_folder_keeps_its_choices(hosted):
    mock = hosted("openai:next")
    first = mock.run()
    again = mock.run("--extra-body", '{"service_tier": "flex"}', samples=3)
    assert scores(again) == [100, 100]
    assert again.json["protocol"]["chosen"] == first.json["protocol"]["chosen"]
    assert "other settings" in mock.run("--reasoning high").err


@pytest.mark.parametrize("traits", [{}, {"fails_when_cut": True}, {"most_reply": 9000}])
def test_a_reply_that_thinks_longer_than_the_first_check_is_asked_again(hosted, cli, traits):
    # An error has no count to calibrate on, and a thriftier tokenizer than the stand-in would then look like a cut.
    traits = {"count": lambda text: len(text) * 2 // 7, **traits}
    mock = hosted("openai:gpt-6.3-astra", thinks=lambda tokens: 6000 if tokens > 600 else 0, **traits)
    result = mock.run()
    assert scores(result) == [100, 100] == scores(cli("score out --json"))
    assert "asked again with more room" in result.err


@pytest.mark.parametrize(("flags", "most_reply", "limit"), [("", 9000, 8192), ("--window 8k", 10**5, 7168)])
def test_room_stops_at_what_the_service_allows(hosted, flags, most_reply, limit):
    mock = hosted("openai:gpt-6.3-astra", thinks=lambda tokens: 10**5 * (tokens > 600), most_reply=most_reply)
    assert "2 cut off while still thinking" in mock.run(flags).err
    assert max(body["max_completion_tokens"] for body in mock.bodies if len(str(body)) > 3000) == 128 + limit


def test_more_room_stays_within_the_budget(hosted):
    mock = hosted("openai:gpt-6.3-astra", thinks=lambda tokens: 20_000 * (tokens > 600))
    result = mock.run("--max-tokens 25k --concurrency 1")
    assert (result.code, "Stopped before --max-tokens" in result.err) == (1, True)
    assert 0 not in [cell["score"] for cell in result.json["cells"]]


def test_a_flag_of_the_users_is_not_overruled(hosted):
    result = hosted("openai:next").run("--no-reasoning")
    assert (result.code, "--reasoning low if it always does" in result.err) == (2, True)


def test_an_effort_that_is_refused_becomes_the_nearest(hosted):
    mock = hosted("openai:next", thinks=lambda tokens: 2000)
    assert scores(mock.run("--reasoning minimal")) == [100, 100]
    assert mock.bodies[-1]["reasoning_effort"] == "low"


def test_a_gate_chooses_for_each_side(hosted, cli):
    sides = hosted("openai:a").entry, hosted("openai:b", length=0).entry
    result = cli(f"gate {SMALL} --lengths 512", *sides)
    assert (result.code, result.json["variants"][0]["lengths"][0]["difference"]) == (3, -100)


def test_the_model_that_answered_is_named(hosted):
    result = hosted("gemini:gemini-2.5-flash", can_stop=True, refuses=(), answers_as="gemini-3.8-flash").run()
    assert scores(result) == [100, 100]
    assert result.json["model"] == "gemini:gemini-2.5-flash (answered by gemini-3.8-flash)"
    assert not result.json["protocol"]["decoding"]["greedy"]


def costs():
    return [json.loads(line) for line in Path("out/records.jsonl").read_text().splitlines()]


def test_a_paused_reply_is_continued_and_its_prompt_is_billed_twice(hosted):
    mock = hosted("gemini:gemini-4-argon", thinks=lambda tokens: 3000, most_a_request=2000)
    assert scores(mock.run("--price 1,1")) == [100, 100]
    assert all(each["cost"] == pytest.approx((2 * each["counted_tokens"] + 3010) / 1e6) for each in costs())


def test_the_accounts_tier_is_priced_and_forecast(hosted):
    mock, usual = hosted("openai:gpt-6.1-sol", tier="priority"), find_pricer("gpt-6.1-sol", "openai", None)
    before = mock.run("--dry-run", samples=4).json["cost"]
    assert "priority tier" in mock.run().err
    assert all(
        each["cost"] == pytest.approx(2 * usual(Tokens(each["counted_tokens"], 310))) for each in costs()
    )
    assert mock.run("--dry-run", samples=6).json["cost"] == pytest.approx(2 * before)
    assert usual(Tokens(1000, 10, tier="flex")) == usual(Tokens(1000, 10)) / 2


def test_every_rate_can_be_stated(hosted):
    price = find_pricer("m", None, (4, 20, 0.4, 5), "272k:8,30")
    assert price(Tokens(200_000, 1000, cached=50_000, cache_writes=100_000)) == pytest.approx(0.74)
    assert price(Tokens(300_000, 1000)) == pytest.approx(2.43)
    run = hosted("openai:m").run
    assert run("--dry-run --price 0,0 --long-price 500:1000,0").json["cost"] == pytest.approx(2 * 0.896)
    assert "needs --price" in run("--long-price 500:1,1").err
    assert "272k:8,30" in run("--price 1,1 --long-price 8,30").err


def test_a_judge_that_is_known_to_think_gets_room(hosted):
    with judge.connected(hosted("openai:gpt-6.3-astra").entry) as connected:
        assert connected.model.room == 4096
