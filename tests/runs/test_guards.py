"""Server faults that look like a short effective length."""

import re
from pathlib import Path

import pytest
from chat_server import OVERHEAD, needle
from loopback import Answer
from making import tokenizer
from tiny_model import SMOLLM2

from longrule.store import read_records


def count(text):
    return tokenizer(SMOLLM2).count(text) + OVERHEAD


def scores(result):
    return [row["score"] for row in result.json["lengths"]]


def test_a_healthy_server_with_a_window_of_exactly_the_length(chat, cli):
    server = chat(window=4096)
    result = server.run("--samples 5 --lengths 4k --tasks niah_single_2,niah_multikey_2 --json")
    assert (result.code, scores(result), result.json["protocol"]["prefix"]) == (0, [100], "user")
    for record in read_records(Path("out")):
        assert 0.95 * 4096 <= record.counted_tokens + 128 <= 4096
        assert record.counted_tokens == record.prompt_tokens
    assert cli("show out --json").json["prompt"] in server.prompts


def test_a_cut_prompt_gets_no_score(chat):
    result = chat(count=lambda text: min(2050, count(text))).run("--samples 4 --lengths 1k,8000 --json")
    assert (result.code, scores(result), result.json["effective_length"]) == (1, [100, None], None)
    assert "2,050 read" in result.err
    assert "num_ctx" in result.err


@pytest.mark.parametrize("wrong", [lambda text: count(text) // 2, lambda text: 12])
def test_calibration_does_not_explain_away_a_wrong_count(chat, wrong):
    assert scores(chat(count=wrong).run("--samples 2 --json")) == [None]


def test_a_cut_is_seen_through_a_stand_in(chat, encodings):
    server = chat(count=lambda text: min(3400, count(text)))
    assert scores(server.run("--samples 2 --lengths 2k,4k --tokenizer o200k_base --json")) == [100, None]


def test_a_cut_below_the_calibration_excerpt_is_seen(chat, encodings):
    server = chat(count=lambda text: min(512, count(text)))
    assert scores(server.run("--samples 2 --lengths 800 --tokenizer o200k_base --json")) == [None]


def test_a_failed_probe_does_not_widen_the_tolerance(chat):
    def fault(call):
        return "Reply with OK" in str(call.body) and Answer({"error": {"code": "content_filter"}}, 400)

    result = chat(count=lambda text: min(3000, count(text)), fault=fault).run(
        "--samples 2 --lengths 1k,4k --json"
    )
    assert (scores(result), "could not be calibrated" in result.err) == ([100, None], True)


def test_a_small_cut_at_a_power_of_two_is_seen_through_a_stand_in(chat, encodings):
    server = chat(count=lambda text: min(2048, count(text)))
    assert scores(server.run("--samples 20 --lengths 1k,2300 --tokenizer o200k_base --json")) == [100, None]


def test_a_reply_that_the_server_ends_early_is_unscored(chat):
    server = chat(lambda text: {"content": "It is"}, finish="length")
    assert scores(server.run("--samples 2 --json")) == [None]
    server.written = 128
    assert scores(server.run("--samples 2 --json")) == [0]


def test_the_first_check_finds_thinking_that_has_no_opening_tag(chat):
    def fault(call):
        server.finish = "length" if call.body["max_tokens"] < 1000 else "stop"

    server = chat(
        lambda text: {"content": f"So {needle(text)}" + "</think>No." * (server.finish == "stop")},
        fault=fault,
    )
    server.written = 128
    result = server.run("--samples 20 --reply-room 0")
    assert (result.code, "--no-reasoning" in result.err) == (2, True)
    assert scores(server.run("--samples 2 --json")) == [0]  # the answer, and not the thinking, is scored


def test_a_server_that_counts_more_is_reported_and_fitted_to(chat):
    result = chat(count=lambda text: round(1.2 * count(text)), window=4096).run(
        "--samples 3 --lengths 4k --json"
    )
    usage = result.json["usage"][0]
    assert (result.code, usage["counted_tokens"] / usage["prompt_tokens"]) == (
        0,
        pytest.approx(1.2, abs=0.01),
    )
    assert f"20% more tokens than {SMOLLM2}" in result.err


def test_a_stand_in_is_calibrated_for_each_task(chat, cli, encodings):
    server = chat()
    flags = (
        "--lengths 4k,16k --tasks niah_multikey_3,cwe,fwe,qa_2,niah_single_2 --tokenizer o200k_base --samples"
    )
    assert server.run(flags, 2).code == 0
    budgets = {"cwe": 120, "fwe": 50, "qa_2": 32}
    for record in read_records(Path("out")):
        assert 0.92 <= (record.counted_tokens + budgets.get(record.task, 128)) / record.length <= 1
    before = len(server.prompts)
    assert (server.run(flags, 3).code, len(server.prompts) - before) == (0, 10 + 2)
    assert cli("show out --task cwe --length 16k --json").json["prompt"] in server.prompts


def test_no_count_is_said_to_be_unchecked(chat):
    result = chat(count=lambda text: None).run("--samples 2 --json")
    assert (scores(result), result.json["usage"][0]["unchecked"]) == ([100], 2)
    assert "unchecked" in " ".join(result.json["warnings"])


def test_an_echo_is_never_100(chat):
    result = chat(lambda text: {"content": text + " It is 1111111."}).run("--samples 2 --json")
    assert (result.code, scores(result), "echo" in result.err) == (1, [None], True)


def test_an_error_inside_a_200_is_unscored(chat):
    result = chat(fault=lambda call: Answer({"error": {"message": "upstream died"}})).run(
        "--samples 2 --retries 1 --json"
    )
    assert (result.code, scores(result), "upstream died" in result.err) == (1, [None], True)


def test_an_overflow_is_not_retried(chat):
    refused = []

    def fault(call):
        if len(call.body["messages"][0]["content"]) > 5000:
            refused.append(call)
            return Answer({"error": {"code": "context_length_exceeded", "message": "too many"}}, 400)
        return None

    result = chat(fault=fault).run("--samples 9 --lengths 1k,4k --concurrency 1 --json")
    assert (scores(result), result.json["lengths"][1]["note"]) == ([100, None], "does not fit")
    assert len(refused) in (3, 4)


def test_the_first_check_shows_junk(chat):
    server = chat(lambda text: {"content": "!!!! junk"})
    result = server.run("--samples 50 --lengths 8k")
    assert (result.code, result.out) == (1, "")
    assert all(
        words in result.err for words in ("first check", "mentioned in the provided text is", "!!!! junk")
    )
    assert max(map(count, server.prompts)) < 600
    assert scores(server.run("--samples 20 --no-first-check --json")) == [0]


def test_two_builds_under_one_name_never_mix(chat):
    server = chat()
    assert server.run("--samples 2 --json").json["protocol"]["snapshot"] == "m-2026-01"
    server.snapshot = "m-2026-06"
    result = server.run("--samples 4")
    assert (result.code, "m-2026-06" in result.err, len(list(read_records(Path("out"))))) == (2, True, 2)


def test_a_label_names_the_run(cli):
    result = cli("run fake:m --tasks vt --lengths 1k --samples 1 --label int4")
    assert (result.out.startswith("int4 (fake:m)"), Path("runs/fake-m-int4/run.json").exists()) == (
        True,
        True,
    )


@pytest.mark.parametrize(
    ("message", "score"),
    [
        (lambda text: {"content": f"<think>{needle(text)}</think>no idea"}, 0),
        (lambda text: {"content": f"{needle(text)}</think>no idea"}, 0),
        (lambda text: {"content": f"<think>It is {needle(text)}"}, 0),
        (lambda text: {"content": f"analysisMaybe {needle(text)}.assistantfinalNo idea"}, 0),
        (lambda text: {"content": "no idea", "reasoning_content": needle(text)}, 0),
        (lambda text: {"content": f"<think>hm</think>{needle(text)}"}, 100),
    ],
)
def test_only_the_final_answer_is_scored(chat, message, score):
    assert scores(chat(message).run("--samples 2 --json")) == [score]


def test_secrets_reach_no_file(chat, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-0123456789abcdef")
    server = chat(
        fault=lambda call: (
            len(server.prompts) > 3
            and Answer({"error": f"bad {call.headers} {call.body['accessToken']}"}, 400)
        )
    )
    extra = '{"accessToken": "body-0123456789", "temperature": 0.7}'
    result = server.run(
        "--samples 3 --concurrency 1 --api-key-env MY_KEY --header",
        "X-Key: head-0123456789",
        "--extra-body",
        extra,
    )
    written = result.out + result.err + "".join(path.read_text() for path in Path("out").iterdir())
    assert ("0123456789" in written, "[hidden]" in written, "not greedy" in result.err) == (False, True, True)


def test_an_echo_that_lacks_its_end_is_unscored(chat):
    assert scores(chat(lambda text: {"content": text[:-60]}).run("--samples 2 --json")) == [None]


@pytest.mark.parametrize("written", [None, 10, 900])
def test_a_server_that_ignores_the_budget_and_lists_every_number(chat, written):
    server = chat(lambda text: {"content": ", ".join(re.findall(r"\d{7}", text))})
    server.written = written
    line = "--samples 2 --tasks niah_multikey_2 --json"
    result = server.run(line)
    assert (result.code, scores(result), "--reply-room" in result.err) == (1, [None], True)
    assert scores(server.run(f"{line} --reply-room 400 --out roomy")) == [100]


def test_junk_that_the_server_stopped_at_the_budget_scores_0(chat):
    server = chat(lambda text: {"content": "\u6a21\u578b" * 64}, finish="length")
    server.written = 128
    assert scores(server.run("--samples 2 --json")) == [0]


@pytest.mark.parametrize("megabytes", [2, 50])
def test_a_huge_reply_is_unscored_and_not_stored(chat, megabytes):
    def message(text):
        return {"content": needle(text) + " " * (megabytes * 10**6 if "magic" in text else 0)}

    assert scores(chat(message).run("--samples 1 --json")) == [None]
    assert Path("out/records.jsonl").stat().st_size < 2000


def test_a_server_that_drops_the_middle_and_reports_the_full_count(chat):
    server = chat(lambda text: {"content": needle(text if len(text) < 5000 else text[:1800] + text[-1800:])})
    result = server.run("--samples 16 --lengths 1k,2k --json")
    (warning,) = (text for text in result.json["warnings"] if "only near the ends" in text)
    assert warning.startswith("At 2K") and "drops the middle" in warning
