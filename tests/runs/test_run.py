"""The command, end to end."""

import json
from pathlib import Path

import pytest
import tiny_model
from longrule_testing import read_needles

from longrule.core.backend import Reply
from longrule.core.errors import SampleError
from longrule.core.lengths import default_lengths

RUN = "run fake:m --out out --tasks niah_single_1,vt --samples 2"


def test_a_real_back_end_on_all_tasks(cli, tmp_path):
    model = tiny_model.build(tmp_path / "model", window=1200)
    result = cli("run --corpus builtin --samples 1 --out out --json", model)
    assert result.code == 0
    assert [(cell["length"], cell["scored"]) for cell in result.json["cells"]] == [(1200, 1)] * 13
    assert (result.json["rule"], result.json["comparable"]) == ("relative", False)
    assert "not comparable" in " ".join(result.json["warnings"])
    for record in map(json.loads, Path("out/records.jsonl").read_text().splitlines()):
        assert record["prompt_tokens"] == record["counted_tokens"] <= 1200 - record["output_tokens"]
    manifest = json.loads(Path("out/run.json").read_text())
    assert manifest["protocol"]["decoding"]["greedy"] is True
    assert manifest["protocol"]["tasks"]["vt"]["examples"] == 1
    assert manifest["sessions"][0]["ended"]
    assert cli("show out --task qa_2 --json").json["prompt"].endswith(" Answer:")


def test_the_json_contract_and_the_table(cli, fake):
    requests = fake()
    result = cli(RUN + " --lengths 1k,2k --json")
    assert result.code == 0
    assert result.err.startswith("8 samples at 1K, 2K: about 12,288 tokens.")
    assert result.json.keys() >= {
        "avg",
        "wavg_inc",
        "wavg_dec",
        "threshold",
        "rule",
        "effective_range",
        "protocol",
    }
    cell = result.json["cells"][0]
    assert (cell["task"], cell["score"], cell["scored"], cell["unscored"]) == ("niah_single_1", 100, 2, 0)
    assert result.json["prompt_tokens"] == sum(len(request.ids()) for request in requests)
    assert requests[1].text.endswith("they are: ")
    assert cli("score out --json").json == result.json
    table = cli("score out").out
    for words in (
        "Effective length: at least 2K (claimed: 8K)",
        "Partial run: 2 of 13",
        "upper bound",
        "Weakest task: vt",
    ):
        assert words in table


def test_show_gives_the_exact_prompt_and_reply(cli, fake):
    requests = fake()
    cli(RUN + " --lengths 1k --seed 5 --set vt.num_hops=2")
    shown = cli("show out --task vt --index 1 --json").json
    assert (shown["prompt"], shown["reply"], shown["score"]) == (requests[3].text, "no idea", 0)
    assert cli("show out --index 2").code == 2


def test_show_never_passes_off_another_prompt(cli, fake):
    fake()
    Path("book.txt").write_text("One thing. Another thing. " * 200)
    cli("run fake:m --out out --tasks niah_single_2 --samples 1 --lengths 512 --haystack book.txt")
    Path("book.txt").write_text("Something else. " * 200)
    shown = cli("show out --json")
    assert (shown.code, shown.json["prompt"], shown.json["score"]) == (1, None, 100)


def test_a_dry_run_of_the_papers_128k_column(cli, fake):
    requests = fake(window=131072)
    result = cli("run fake:m --lengths 128k --samples 500 --dry-run")
    assert (result.code, requests, Path("runs").exists()) == (0, [], False)
    assert "6,500 samples at 128K: about 852M tokens" in result.out


@pytest.mark.parametrize(
    ("window", "lengths"),
    [(2048, (2048,)), (8192, (4096, 8192)), (12000, (4096, 8192, 12000)), (10**6, default_lengths(None))],
)
def test_default_lengths(window, lengths):
    assert default_lengths(window) == lengths


def test_a_length_past_the_window_never_gets_a_number(cli, fake):
    requests = fake(window=1000)
    result = cli(RUN + " --lengths 800,1k --json")
    assert (result.code, len(requests)) == (1, 4)
    assert [(row["score"], row["note"]) for row in result.json["lengths"]] == [
        (50, None),
        (None, "does not fit"),
    ]
    assert "--lengths 1000" in result.err
    assert cli(RUN + " --lengths 1k").code == 2
    beyond = cli(RUN + " --lengths 800,1k --beyond-window")
    assert (beyond.code, cli("score out").code) == (0, 0)
    assert "past the model's window" in beyond.err


def test_a_window_of_128000_is_offered_and_labelled_so(cli, fake):
    fake(window=128000)
    assert "--lengths 128000" in cli("run fake:m --lengths 128k --dry-run").err
    assert "64K, 128000:" in cli("run fake:m --dry-run").out


def test_out_of_memory_keeps_the_other_lengths(cli, fake):
    def reply(request):
        if len(request.ids()) > 1024:
            raise SampleError("out_of_memory", "CUDA ran out of memory.")
        return read_needles(request)

    requests = fake(reply)
    result = cli(RUN + " --lengths 1k,2k --json")
    assert (result.code, len(requests)) == (1, 4 + 3)
    assert [(row["score"], row["note"]) for row in result.json["lengths"]] == [
        (50, None),
        (None, "out of memory"),
    ]
    assert result.json["effective_length"] is None
    requests = fake(read_needles)
    assert (cli(RUN + " --lengths 1k,2k").code, len(requests)) == (0, 4)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (lambda request: Reply(request.text.replace("\n", " ") + " wrong"), "echo"),
        (lambda request: Reply(read_needles(request).text, prompt_tokens=500), "cut"),
    ],
)
def test_a_set_up_fault_is_never_scored(cli, fake, reply, cause):
    fake(reply)
    result = cli(RUN + " --lengths 1k --json")
    assert result.code == 1
    assert {cell["score"] for cell in result.json["cells"]} == {None}
    assert result.json["lengths"][0]["note"] == cause


def test_empty_replies_score_zero_and_are_flagged(cli, fake):
    fake(lambda request: Reply("") if len(request.ids()) > 1024 else read_needles(request))
    result = cli(RUN + " --lengths 1k,2k --json")
    assert result.json["lengths"][1]["score"] == 0
    assert "4 of 4 replies at 2K are empty, which is likely a set-up fault" in result.err


def test_a_reply_stays_text(cli, fake):
    fake(lambda request: Reply("[/bold] \x1b[2J \ud800 \u2028 {x}"))
    assert cli("run fake:[red]m --out out --tasks vt --samples 1 --lengths 1k").out.startswith("fake:[red]m")
    assert "\x1b" not in cli("show out").out
    assert cli("show out --json").json["reply"] == "[/bold] \x1b[2J ? \u2028 {x}"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run fake:m --tasks niah_singel_1", "Did you mean 'niah_single_1'"),
        ("run fake:m --lengths 4q", "--lengths: '4q' is not a length"),
        ("run fake:m --samples 0", "--samples"),
        ("run fake:m --prompt chatty", "--prompt"),
        ("run fake:m --set vt.hops=3", "num_hops"),
        ("run fake:m --set vt.num_hops=0", "vt.num_hops"),
        ("run fake:m --threshold 0.85", "pass 85"),
        ("run fake:m --yarn 2", "no effect"),
        ("generate --tokenizer openai-community/gpt2 --prompt base --lengths 10 --dry-run", "too short"),
        ("run fake:m --rule custom", "--threshold"),
        ("run fake:m --tasks vt --rule ruler", "13 tasks"),
        ("run fake:m --tasks qa_1 --corpus builtin --samples 7000", "only 6000 questions"),
        ("run fake:m --tokenizer ./none", "no tokenizer at"),
        ("run fake:m --data-dir nowhere", "--corpus builtin"),
        ("run fake:m --sample 3", "--sample"),
        ("run fakr:m", "Did you mean 'fake'"),
        ("run", "MODEL"),
        ("generate", "--tokenizer"),
        ("score .", "no run.json"),
        ("frobnicate", "frobnicate"),
    ],
)
def test_wrong_usage(cli, line, words):
    result = cli(line)
    assert (result.code, result.out) == (2, "")
    assert words in result.err


def test_tasks_and_data(cli, invented_dir):
    assert len(cli("tasks --json").json["tasks"]) == 13
    assert "num_hops=4" in cli("tasks").out
    assert cli("data --check --data-dir", invented_dir).code == 0
    assert cli("data --check").code == 1
