import json
import time
from dataclasses import replace
from pathlib import Path
from zlib import crc32

import pytest
from chat_server import needle
from longrule_testing import read_needles

from longrule.core.backend import Reply
from longrule.core.errors import SampleError
from longrule.prompts.generated import GeneratedSamples
from longrule.store import read_records

LINE = (
    "--tasks niah_single_1,niah_multikey_2 --lengths 512,1k,2k,4k --threshold 80 --out out --no-first-check"
)
FIND = f"find sim:512=100,1k=97,2k=50,4k=30 {LINE}"
SHORTEST = LINE.replace(",1k,2k,4k", "")


def keys():
    return [record.key for record in read_records(Path("out"))]


def test_it_finds_the_bracket_and_shows_no_biased_grid(cli):
    result = cli(FIND + " --json")
    found = result.json
    assert (result.code, found["effective_length"], found["effective_range"]) == (0, 1024, [1024, 1024])
    assert (found["rule"], found["avg"], {cell["score"] for cell in found["cells"]}) == (
        "custom",
        None,
        {None},
    )
    assert found["prompt_tokens"] == found["search"]["tokens"] < found["search"]["full_tokens"] / 10
    assert cli("score out --json").json == found
    assert "Search: 1K; 2K fails (" in cli("score out").out
    assert "times fewer than the full protocol" in cli("score out").out
    assert (cli("compare out out").code, cli("show out --length 1k").code, cli("report out").code) == (
        2,
        0,
        0,
    )
    assert "SIMULATED" in Path("out/report.html").read_text()


def test_a_budget_gives_a_bracket_and_the_search_resumes_to_the_same_answer(cli):
    stopped = cli(FIND + " --max-tokens 8k --json")
    assert (stopped.code, stopped.json["effective_length"], stopped.json["prompt_tokens"] <= 8000) == (
        1,
        None,
        True,
    )
    assert "not settled" in cli("score out").out
    resumed, whole = (
        cli(FIND + " --json").json,
        cli(FIND.replace("--out out", "--out whole") + " --json").json,
    )
    assert resumed["search"] == whole["search"]
    before = keys()
    assert (cli(FIND).code, keys(), len(set(before))) == (0, before, len(before))


def test_another_concurrency_changes_no_step_already_taken(chat, cli):
    server = chat(message=lambda text: {"content": needle(text) if crc32(text.encode()) % 5 else "no"})

    def search(more):
        result = server.run(f"--lengths 512,1k --threshold 60 --json {more}", command="find")
        return result.json["search"]

    assert not search("--concurrency 2 --max-tokens 8k")["finished"]
    found, before = search("--concurrency 24"), len(keys())
    assert [width for _, width in found["concurrency"]] == [2, 24] and found["finished"]
    assert (search("--concurrency 5"), len(keys())) == (found, before)


def test_a_priced_search_without_a_limit_stops_at_a_few_times_its_guess(chat, cli, monkeypatch):
    monkeypatch.setattr("longrule.experiments.search.offers._GUESSED_SAMPLES", 2)
    server = chat(message=lambda text: {"content": needle(text) if crc32(text.encode()) % 5 else "no"})
    result = server.run("--lengths 1k --threshold 80 --price 1000,0 --yes --json", command="find")
    assert (result.code, "Stopped before --max-cost" in result.err) == (1, True)
    assert result.json["cost"] <= 20


def test_a_length_at_which_some_prompts_are_too_long_gets_no_verdict(cli, fake):
    def answer(request):
        if request.sample.key.length == 4096 and request.sample.key.number == 3:
            raise SampleError("too_long", "The prompt is too long.")
        return read_needles(request)

    fake(answer)
    result = cli(f"find fake:m {LINE} --json")
    assert (result.code, result.json["search"]["lengths"][-1]["verdict"]) == (1, "unmeasured")


@pytest.mark.parametrize("how", ["filtered", "timed out"])
def test_losing_the_samples_that_the_model_would_miss_gives_no_pass(chat, cli, how):
    def fault(call):
        if (
            not mended
            and crc32(call.body["messages"][-1]["content"].encode()) % 5 < 2
            and len(str(call.body)) > 999
        ):
            if how == "timed out":
                time.sleep(1)
            return {"choices": [{"message": {"content": ""}, "finish_reason": "content_filter"}]}
        return None

    def message(text):
        return {"content": "no" if crc32(text.encode()) % 5 < 2 else needle(text)}

    mended, server = False, chat(message=message, fault=fault)
    line = "--lengths 512 --threshold 85 --timeout 0.5 --retries 0 --concurrency 16 --json"
    result = server.run(line, command="find")
    (row,) = result.json["search"]["lengths"]
    assert (result.code, result.json["effective_length"], row["verdict"]) == (1, None, "unmeasured")
    assert f"512 lost {row['lost']} of {row['observations']} samples" in cli("score out").out
    failed = {record.key: record.problem.cause for record in read_records(Path("out")) if record.problem}
    assert set(failed.values()) == {"filtered" if how == "filtered" else "transport"}
    mended = True
    result = server.run(line.replace("0.5", "30"), command="find")
    (row,) = result.json["search"]["lengths"]
    assert (result.code, row["verdict"], row["lost"], keys().count(min(failed))) == (0, "fail", 0, 2)


def test_failures_in_a_row_do_not_stop_a_search_and_an_older_one_that_ignored_them_says_so(cli, fake):
    def answer(request):
        if 2 <= len(sent) <= 4:
            raise SampleError("transport", "Timed out.")
        return read_needles(request)

    sent, line = fake(answer), f"find fake:m {SHORTEST} --json"
    result = cli(line)
    (row,) = result.json["search"]["lengths"]
    assert (result.code, row["verdict"], row["lost"]) == (0, "pass", 3)
    manifest = json.loads(Path("out/run.json").read_text())
    del manifest["finding"]["lengths"][0]["lost"]
    Path("out/run.json").write_text(json.dumps(manifest))
    older = cli("score out --json").json
    assert (older["complete"], "ignored its unscored samples (3)" in older["warnings"][0]) == (False, True)
    assert cli(line).json["complete"]


@pytest.mark.parametrize("kept", [slice(-1), slice(1, None), slice(0)])
def test_cut_records_are_an_error_and_repeating_the_search_mends_them(cli, kept):
    line = f"find sim:perfect {SHORTEST} --json"
    found, path = cli(line).json["search"], Path("out/records.jsonl")
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(lines[kept]))
    for result in cli("score out"), cli("report out"):
        assert (result.code, "Repeat the `longrule find` command" in result.err) == (2, True)
    assert (cli(line).json["search"], len(keys())) == (found, len(lines))


def test_a_length_that_ran_out_says_so_and_goes_on_with_more_samples(cli):
    line = f"find sim:perfect {SHORTEST}"
    printed, (row,) = cli(f"{line} --samples 2").out, cli("score out --json").json["search"]["lengths"]
    assert ("512 ran out of samples (100.0" in printed, "too close" in printed) == (True, False)
    assert (row["verdict"], row["ran_out"]) == ("too close", True)
    assert cli(f"{line} --json").json["search"]["lengths"][0]["verdict"] == "pass"


def test_a_finished_search_answers_another_question_afresh(cli):
    lines = (f"find sim:512=100,1k=0 {SHORTEST}".replace("s 512", f"s {n}") for n in ("512", "1k"))
    assert [cli(f"{line} --json").json["effective_length"] for line in lines] == [512, 0]


def test_a_failing_shorter_length_is_named(cli):
    printed = cli(f"find sim:512=100,1k=0,2k=100,4k=100 {LINE}").out
    assert "Search: at least 4K; the shorter 1K fails (0.0" in printed


def test_few_questions_are_asked_once_and_promise_no_saving(cli):
    rows = (f"Who keeps mill {i}?,Keeper{i}x,Keeper{i}x keeps mill {i}." for i in range(12))
    Path("qa.csv").write_text("\n".join(["question,answer,document", *rows]))
    found = cli("find sim:perfect --qa qa.csv --lengths 4k --threshold 90 --share 4 --out out --json").json
    assert (len(keys()), found["search"]["full_tokens"]) == (12, 12 * 4096)


def test_a_search_that_stops_before_its_first_sample_has_a_report_and_claims_no_saving(cli):
    result = cli(f"{FIND} --max-tokens 100")
    assert (result.code, "not settled" in result.out, "report.html" in cli("report out").out) == (
        1,
        True,
        True,
    )
    assert "times fewer" not in cli(f"{FIND} --samples 1").out


def test_compare_counts_a_shared_haystack_once(cli):
    line = "run sim:1k=70 --tasks niah_multikey_2 --lengths 1k --samples 12 --share 4 --out out --json"
    (own,), (compared,) = cli(line).json["lengths"], cli("compare out out --json").json["a"]["lengths"]
    assert (compared["low"], compared["high"]) == (own["low"], own["high"])


def test_a_bar_on_the_average_is_refused_before_any_sample(cli):
    assert (cli(f"{FIND} --fail-under 80").code, Path("out").exists()) == (2, False)


def test_run_reuses_the_searchs_records(cli):
    cli(FIND)
    grid = cli(FIND.replace("find", "run") + " --samples 4 --json").json
    assert ([cell["scored"] for cell in grid["cells"]], len(keys())) == ([4] * 8, len(set(keys())))
    assert grid["search"] is None
    assert "Search of niah_single_1, niah_multikey_2, above 80.0: 1K" in cli("score out").out
    scored = cli("score out --json").json
    assert (scored["cells"], scored["search"]["effective_length"]) == (grid["cells"], 1024)


def test_a_length_that_the_server_cuts_is_no_failure_of_the_model(cli, fake):
    fake(lambda request: Reply(read_needles(request).text, prompt_tokens=min(1000, len(request.ids()))))
    result = cli(f"find fake:m {LINE} --json")
    assert (result.code, result.json["effective_length"], result.json["effective_range"][1]) == (
        1,
        None,
        None,
    )
    assert "cut" in result.err


def test_refining_and_the_relative_rule_with_shared_haystacks(cli):
    line = "find sim:512=100,1280=100,1536=30 --tasks niah_multikey_2 --lengths 512,1k,2k --refine 2 --share 3 --json"
    found = cli(line).json
    assert (found["rule"], found["effective_length"]) == ("relative", 1280)


def test_a_concurrent_server(chat, cli):
    server = chat(seconds=0.01)
    result = server.run("--lengths 512,1k --threshold 80 --json", command="find")
    assert (result.code, result.json["effective_length"], result.json["at_least"]) == (0, 1024, True)


def test_a_large_run_points_to_find_and_a_dry_run_sends_nothing(cli, fake):
    requests = fake(window=131072)
    assert ("usually takes under" in cli("find fake:m --dry-run").out, requests) == (True, [])
    assert "longrule find" in cli("run fake:m --corpus builtin --max-tokens 1").err


def test_a_repeated_prompt_is_no_new_evidence(cli, monkeypatch):
    make = GeneratedSamples.make

    def one_of_two(self, key, scale=None):
        return replace(make(self, key._replace(number=key.number % 2), scale), key=key)

    monkeypatch.setattr(GeneratedSamples, "make", one_of_two)
    result = cli(f"find sim:perfect {SHORTEST} --json")
    (row,) = result.json["search"]["lengths"]
    assert (result.code, row["verdict"], row["observations"] - row["lost"]) == (1, "unmeasured", 4)
    assert "only 4 distinct prompts" in " ".join(result.json["warnings"])


def test_a_search_reads_the_lost_samples_that_a_run_has_scored_since(cli, fake):
    def answer(request):
        if down:
            raise SampleError("filtered", "Filtered.")
        return read_needles(request)

    def some(request):
        return answer(request) if request.sample.key.number else read_needles(request)

    down, line = True, f"fake:m {SHORTEST} --json"
    fake(some)
    found = cli(f"find {line}").json["search"]
    assert (found["finished"], found["effective_length"]) == (True, None)
    down, most = False, max(row["512"] for row in found["samples"].values())
    assert cli(f"run {line} --samples {most}").code == 0
    assert cli(f"find {line}").json["effective_length"] == 512
