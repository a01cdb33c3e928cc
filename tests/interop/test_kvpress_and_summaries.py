"""kvpress's predictions.csv, and NVIDIA's summary.csv alone."""

import csv
import io
import json
from pathlib import Path

import pytest
from foreign_files import SAVED, predictions, refused, scores, write, write_rows

ROWS = [
    ("['aa' 'bb'\n 'cc']", "Which words?", "aa,\nbb", "fwe"),
    ("['dd' 'ee' 'ff']", "Which words?", "", "fwe"),
    ("""["Cobham's" '37° 9\\' 58"']""", "Where?", "37° 9' 58\"", "qa_1"),
    ("['x', 'Zoë']", "Who?", " Zoë", "qa_1"),
]
SUMMARY = "0,1,2\nTasks,vt,qa_1\nScore,97.96,84.0\nNulls,0/500,3/500\n"


def table(rows=ROWS):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [("answer", "question", "predicted_answer", "task"), *rows]
    )
    return text.getvalue()


def evaluation(length=4096, ratio=0.5, rows=ROWS, under="k", config=True, limit=None):
    folder = f"{under}/ruler__{length}__org--m__knorm__{ratio:.2f}" + (
        f"__max_context{limit}" if limit else ""
    )
    if config:
        settings = {"data_dir": length, "model": "org/m", "press_name": "knorm", "compression_ratio": ratio}
        write(f"{folder}/config.yaml", json.dumps(settings | {"max_context_length": limit}))
    return write(f"{folder}/predictions.csv", table(rows))


def test_real_predictions_give_their_metrics(cli, shared):
    result = cli(f"score {shared / 'reference/kvpress'} --json")
    metrics = json.loads(next((shared / "reference/kvpress").glob("*/metrics.json")).read_text())
    stated = {(task, 4096): each["string_match"] for task, each in metrics.items()}
    assert scores(result) == pytest.approx(stated, abs=0.06)
    assert {(cell["scored"], cell["repeated"]) for cell in result.json["cells"]} == {(500, 0)}
    assert (result.code, result.json["model"]) == (0, "imported:Qwen/Qwen3-8B")


@pytest.mark.parametrize("config", [True, False])
def test_the_lengths_of_one_press_make_a_curve(cli, config):
    evaluation(config=config), evaluation(8192, config=config)
    result = cli("score k --json")
    right = {(task, n): score for n in (4096, 8192) for task, score in (("fwe", 100 / 3), ("qa_1", 100))}
    assert scores(result) == pytest.approx(right, abs=0.001)
    assert (result.json["model"], result.json["label"]) == ("imported:org/m", "knorm ratio=0.5")
    evaluation(16384, ratio=0.25, config=config)
    assert refused(cli("score k"), "differ in compression_ratio")


@pytest.mark.parametrize("saved", SAVED)
def test_predictions_as_people_save_them(cli, saved):
    write("m/4096/predictions.csv", SAVED[saved](table()))
    assert scores(cli("score m --json")) == pytest.approx(
        {("fwe", 4096): 100 / 3, ("qa_1", 4096): 100}, abs=0.001
    )


def test_two_presses_are_paired_in_any_order(cli):
    evaluation(under="a", ratio=0), evaluation(under="b", rows=ROWS[::-1])
    (row,) = cli("compare a b --json").json["lengths"]
    assert (row["pairs"], row["fell"], row["rose"]) == (4, 0, 0)


@pytest.mark.parametrize("config", [True, False])
def test_contexts_that_kvpress_cut_have_no_score(cli, config):
    evaluation(limit=2048, config=config)
    result = cli("score k --json")
    assert (result.code, set(scores(result).values())) == (1, {None}) and "max_context_length" in result.err


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (("['a' ... 'z']", "?", "a", "vt"), "line 2"),
        (("**['a' 'b']**", "?", "a", "vt"), "not a whole list"),
        (("[]", "?", "a", "vt"), "answer is missing"),
        (("['a']", "?", "a", ""), "cut short"),
        (("['a']", "?", "a", "narrativeqa"), "--tasks-file"),
    ],
)
def test_a_broken_row_is_named(cli, row, cause):
    evaluation(rows=[row])
    assert refused(cli("score k"), "predictions.csv", cause)


def test_predictions_need_a_length(cli):
    write("m/predictions.csv", table())
    assert refused(cli("score m"), "name the folder after the length")
    Path("m").rename("4096")
    assert cli("score 4096/predictions.csv").code == 0


def test_a_summary_gives_its_scores_without_intervals(cli):
    write("m/synthetic/4096/pred/summary.csv", SUMMARY)
    write("m/synthetic/8192/pred/summary.csv", SUMMARY.replace("97.96", "4.88"))
    result = cli("score m --json")
    assert scores(result) == {("vt", 4096): 97.96, ("vt", 8192): 4.88, ("qa_1", 4096): 84, ("qa_1", 8192): 84}
    rows = [*result.json["cells"], *result.json["categories"], *result.json["lengths"]]
    assert {(row["low"], row["high"]) for row in rows} == {(None, None)}
    assert (result.code, result.json["model"], result.json["effective_length"]) == (0, "imported:m", 4096)
    shown = cli("score m").out
    assert "as stated" in shown and "91.0" in shown and "95%" not in shown
    assert cli("report m --export csv,md,tex").code == 0
    assert "95%" not in Path("m/report-files/tasks.md").read_text("utf-8")


def test_a_summary_is_never_paired_or_exported(cli):
    write("m/4096/pred/summary.csv", SUMMARY)
    write_rows("n/4096/pred/qa_1.jsonl", predictions(2))
    assert refused(cli("compare m n"), "no replies") and refused(cli("export m --out x"), "no replies")
    assert cli("report n m").code == 0 and "holds no replies" in Path("n/report.html").read_text("utf-8")


def test_predictions_win_over_a_summary(cli):
    write("m/4096/pred/summary.csv", SUMMARY), write("m/8192/pred/summary.csv", SUMMARY)
    write_rows("m/4096/pred/qa_1.jsonl", predictions(2))
    result = cli("score m --json")
    assert scores(result) == {("qa_1", 4096): 50} and "Not read: m/8192/pred/summary.csv" in result.err


def test_a_real_summary_takes_its_length_from_the_folder(cli, shared):
    result = cli(f"score {shared / 'reference/llama-3.1-8b-4096/summary.csv'} --json")
    assert (scores(result)["vt", 4096], len(scores(result))) == (4.88, 12) and "taken as 4K" in result.err


@pytest.mark.parametrize(
    ("folder", "text", "cause"),
    [
        ("phi-3-mini-128k", SUMMARY, "does not tell the length"),
        ("qwen3-2507", SUMMARY, "does not tell the length"),
        ("4096", SUMMARY.replace("84.0", "840"), "score of qa_1"),
        ("4096", SUMMARY.replace("3/500", "Mar-00"), "Nulls of qa_1"),
        ("4096", SUMMARY + "Score,1,2\n", "twice"),
    ],
)
def test_a_summary_in_doubt_is_refused(cli, folder, text, cause):
    write(f"{folder}/summary.csv", text)
    assert refused(cli(f"score {folder}"), cause)


def test_a_simulated_summary_stays_simulated(cli):
    write("m/4096/pred/summary.csv", SUMMARY + "Source,SIMULATED,SIMULATED\n")
    assert cli("score m --json").json["simulated"]
