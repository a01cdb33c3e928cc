"""lm-eval's logged samples, and gkamradt's result files."""

import csv
import json
from pathlib import Path

import pytest
from foreign_files import refused, scores, write, write_rows

from longrule.interop.task_file import no_corpora
from longrule.tasks.suites import select

TIME = "2025-01-02T03-04-05.678901"


def log(task, replies, outputs, lengths=(4096,), time=TIME, **results):
    rows = [
        {
            "doc_id": n,
            "doc": {"input": f"{n} {length}", "outputs": outputs, "length": length - 9, "max_length": length},
            "arguments": {"gen_args_0": {"arg_0": f"{n} {length} Answer:", "arg_1": {"until": []}}},
            "resps": [[reply]],
            "filtered_resps": [reply],
        }
        for length in lengths
        for n, reply in enumerate(replies)
    ]
    write_rows(f"logs/org__m/samples_{task}_{time}.jsonl", rows)
    write(f"logs/org__m/results_{time}.json", json.dumps({"model_name": "org/m", **results}))


def test_lm_evals_samples_get_rulers_metrics(cli):
    log("ruler_qa_squad", ["in France", ""], ["France", "French land"])
    log("ruler_fwe", ["aaa bbb ccc", "no"], ["aaa", "bbb", "ccc"], lengths=(4096, 8192))
    log("gsm8k", ["1"], ["1"])
    result = cli("score logs --json")
    assert {key: score for key, score in scores(result).items() if score is not None} == {
        ("qa_1", 4096): 50,
        ("fwe", 4096): 50,
        ("fwe", 8192): 50,
    }
    assert result.json["model"] == "imported:org/m"
    assert "share of references" in result.err and "not RULER's tasks: gsm8k" in result.err


def test_prompts_that_lm_eval_cut_have_no_score(cli):
    log("niah_single_1", ["7"], ["7"], lengths=(4096, 8192), max_length=4096)
    result = cli("score logs --json")
    assert (result.code, scores(result)) == (1, {("niah_single_1", 4096): 100, ("niah_single_1", 8192): None})


def test_two_runs_of_lm_eval_do_not_mix(cli):
    log("niah_single_1", ["7"], ["7"])
    log("niah_single_1", ["8"], ["7"], time="2025-02-02T03-04-05.678901")
    assert refused(cli("score logs"), "must not mix")


def test_our_tasks_in_lm_eval_keep_their_settings(cli):
    log("longrule_vt", ["A B"], ["A", "B", "C", "D"])
    assert refused(cli("score logs"), "settings of", "are unknown")
    entry = select("ruler", ["vt"], ["vt.num_hops=3"])[0].entry(no_corpora())
    configs = {"longrule_vt": {"metadata": {"longrule": {"tasks": {"vt": entry.model_dump()}}}}}
    log("longrule_vt", ["A B"], ["A", "B", "C", "D"], configs=configs)
    result = cli("score logs --json")
    assert scores(result) == {("vt", 4096): 50} and "vt was changed (num_hops=3)" in result.err


def cell(length, depth, score, **more):
    return {"model": "m", "context_length": length, "depth_percent": depth, "score": score, **more}


def test_a_judges_scores_are_drawn_and_never_rescored(cli):
    cells = [cell(1000, 0, 10), cell(1000, 0, 5), cell(1000, 11.3, None), cell(9000, 11.3, "3")]
    for number, each in enumerate(cells):
        write(f"k/m/{number}_results.json", json.dumps(each | {"needle": "<script>"}))
    write("k/gpt/all.json", json.dumps([{"token_limit": 1000, "depth_percent": 7, "score": 1}]))
    assert cli("report k --export csv").code == 0
    tables = [
        [(row["length"], row["judge_score"]) for row in csv.DictReader(path.read_text("utf-8").splitlines())]
        for path in sorted(Path("k/report-files").glob("*.csv"))
    ]
    assert tables == [[("1000", "1.0")], [("1000", "7.5"), ("9000", "3.0")]]
    page = Path("k/report.html").read_text("utf-8")
    assert "Needle: &lt;script&gt;" in page and "no score" in page and "gpt" in page
    assert refused(cli("score k"), "`longrule report k` draws them")
    assert refused(cli("report k --threshold 50"), "no effective length")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps(cell(1000, 0, 850)), "score must be a number from 0 to 100"),
        ("", "empty"),
        ("{", "not closed"),
    ],
)
def test_a_broken_result_file_is_named(cli, text, cause):
    write("k/a.json", json.dumps(cell(1000, 0, 10)))
    write("k/b.json", text)
    assert refused(cli("report k"), "b.json", cause)


def test_short_prompts_are_not_credited_to_lm_evals_length(cli):
    log("niah_single_1", ["7"], ["7"], lengths=(4096, 131072))
    file = next(Path("logs").rglob("*.jsonl"))
    write(file, file.read_text().replace('"length": 131063', '"length": 30000'))
    result = cli("score logs --json")
    assert (result.code, list(scores(result).values())) == (1, [100, None])
    assert "up to 30,000 tokens" in result.err


@pytest.mark.parametrize(
    "config",
    [
        {"model_args": "model=m,tokenized_requests=False"},
        {"model_args": {"tokenized_requests": False}},
        {"model": "local-chat-completions"},
    ],
)
def test_lm_eval_does_not_cut_what_it_sends_as_text(cli, config):
    log("niah_single_1", ["7"], ["7"], max_length=2047, config=config)
    assert scores(cli("score logs --json")) == {("niah_single_1", 4096): 100}


def test_a_log_that_lost_rows_is_incomplete(cli):
    log("niah_single_1", ["7"], ["7"], **{"n-samples": {"niah_single_1": {"effective": 5}}})
    result = cli("score logs --json")
    assert (result.code, result.json["cells"][0]["unscored"]) == (1, 4)


def move_log(folder, length, results=None):
    log("niah_single_1", ["7"], ["7"], lengths=(length,), **results or {})
    if results is None:
        Path(f"logs/org__m/results_{TIME}.json").unlink()
    Path(folder).parent.mkdir(parents=True, exist_ok=True)
    Path("logs/org__m").rename(folder)


@pytest.mark.parametrize(
    ("folders", "args", "one_curve"),
    [
        (("len4096", "len8192"), None, True),
        (("4k/org__m", "8k/org__m"), None, True),
        (("qwen-7b", "qwen-14b"), None, False),
        (("short", "long"), ("pretrained=m,max_length=4096", "pretrained=m,max_length=8192"), True),
        (("len4096", "len8192"), ("pretrained=m", "pretrained=m,load_in_4bit=True"), False),
    ],
)
def test_a_folder_a_length_is_one_curve_of_one_model(cli, folders, args, one_curve):
    for place, length in enumerate((4096, 8192)):
        move_log(f"all/{folders[place]}", length, args and {"config": {"model_args": args[place]}})
    result = cli("score all --json")
    if one_curve:
        assert scores(result) == {("niah_single_1", 4096): 100, ("niah_single_1", 8192): 100}
    else:
        assert refused(result, "must not mix")


@pytest.mark.parametrize(
    ("given", "scale", "mean"),
    [
        ((10, 1), "1 to 10", "5.5"),
        ((10, 0.0), "0 to 10", "5.0"),
        ((100.0, 45.4), "0 to 100", "72.7"),
        ((1, 0.5), "0 to 1", "0.75"),
    ],
)
def test_a_heatmap_is_on_the_scale_of_its_files(cli, given, scale, mean):
    write("k/all.json", json.dumps([cell(2000, 50 * place, score) for place, score in enumerate(given)]))
    assert cli("report k").code == 0
    page = Path("k/report.html").read_text("utf-8")
    assert f"From {scale}. A cell" in page and f"{scale}: {mean}<" in page


def test_two_scales_of_one_model_do_not_mix(cli):
    write("k/a/r.json", json.dumps(cell(1000, 0, 10))), write("k/b/r.json", json.dumps(cell(2000, 0, 100)))
    assert refused(cli("report k"), "different scales")
