"""`score`, `report` and `compare` on NVIDIA's prediction files."""

import csv
from pathlib import Path

import pytest
from foreign_files import SAVED, jsonl, predictions, refused, scores, write, write_rows
from making import corpora

FILE = "m/4096/pred/qa_1.jsonl"


def test_the_replies_of_phi_give_the_published_scores(cli, shared):
    source = shared / "reference/phi-3.5-mini-4096"
    with (source / "submission.csv").open(encoding="utf-8", newline="") as file:
        replies = list(csv.DictReader(file))
    for task, dataset in (("qa_1", "squad"), ("qa_2", "hotpotqa")):
        questions = corpora(shared / "data").qa(dataset).questions
        rows = [
            {"index": int(row["ID"]), "pred": row["Prediction"], "outputs": questions[int(row["ID"])].answers}
            for row in replies
            if row["Task"] == task
        ]
        for chunk in range(4):
            write_rows(f"phi/synthetic/4096/pred/{task}-{chunk}.jsonl", rows[chunk::4])
    result = cli("score phi --json")
    assert (result.code, scores(result)) == (0, {("qa_1", 4096): 84.0, ("qa_2", 4096): 55.6})
    cli("export phi --out again")
    ours, theirs = (
        list(csv.reader((folder / "summary.csv").read_text("utf-8").splitlines()))
        for folder in (Path("again/4096/pred"), source)
    )
    assert ours[1:] == [[row[0], *row[-2:]] for row in theirs[1:]]


@pytest.mark.parametrize("path", ["m", "m/4096", "m/4096/pred", FILE])
def test_any_folder_of_the_layout_names_it(cli, path):
    write_rows(FILE, predictions(3))
    result = cli("score --json", path)
    assert (result.code, scores(result), result.json["model"]) == (0, {("qa_1", 4096): 75}, "imported:m")
    assert result.json["protocol"]["tokenizer"] is None and not result.json["comparable"]
    assert [file.name for file in Path().rglob("*.*")] == ["qa_1.jsonl"]


def test_a_repeated_id_counts_but_a_repeated_sample_does_not(cli):
    rows = predictions(3)
    write_rows("m/4096/pred/qa_1-0.jsonl", rows[:2])
    write_rows("m/4096/pred/qa_1-1.jsonl", [*rows[2:], rows[0]])
    result = cli("score m --json")
    assert (scores(result), result.json["cells"][0]["scored"]) == ({("qa_1", 4096): 75}, 4)
    assert "repeat an earlier row's id and prompt" in result.err


@pytest.mark.parametrize("form", SAVED)
def test_predictions_as_people_save_them(cli, form):
    write_rows(FILE, rows := predictions(3))
    clean = cli("score m --json").json
    write(FILE, SAVED[form](jsonl(row | {"outputs": row["outputs"][0]} for row in rows)))
    assert cli("score m --json").json == clean


LONG = "The mill stands by the river. " * 20


@pytest.mark.parametrize("fault", [{"pred": None}, {"truncation": 2000}, {"input": LONG, "pred": LONG}])
def test_a_fault_of_the_set_up_is_not_scored(cli, fault):
    rows = predictions(3)
    write_rows(FILE, [*rows[:3], rows[3] | fault])
    result = cli("score m --json")
    assert (result.code, scores(result), result.json["cells"][0]["unscored"]) == (1, {("qa_1", 4096): 100}, 1)


def test_prompts_without_a_prediction_make_the_run_incomplete(cli):
    write_rows("m/4096/data/qa_1/validation.jsonl", predictions(0))
    write_rows(FILE, predictions(2, samples=2))
    result = cli("score m --json")
    assert (result.code, result.json["cells"][0]["unscored"]) == (1, 2)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (["4096/pred/qa_1-0", "4096/pred/qa_1-2"], "every chunk from qa_1-0.jsonl on"),
        (["4096/pred/qa_1", "4096/pred/qa_1-0"], "Keep either"),
        (["a/4096/pred/qa_1", "b/4096/pred/qa_1"], "must not mix"),
        (["4096/pred/qa1"], "Did you mean 'qa_1'?"),
        (["32768/pred/qa_1"], "not of length 32K"),
        (["4096/data/qa_1/validation"], "run MODEL --from"),
    ],
)
def test_a_doubtful_folder_is_refused(cli, files, words):
    for name in files:
        write_rows(f"m/{name}.jsonl", predictions(3))
    assert refused(cli("score m"), words)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ('{"pred": "a", "outputs": ["a"', "not closed"),
        ('{"pred": "a"}', "outputs is missing"),
        ('{"pred": {"text": "a"}, "outputs": ["a"]}', "not text"),
        ('{"pred": ' + "[" * 10**5, "nested over 100 levels"),
    ],
    ids=["cut", "no outputs", "an object", "deep"],
)
def test_a_broken_row_names_its_file_line_and_cause(cli, row, cause):
    write(FILE, jsonl(predictions(3)) + row)
    assert refused(cli("score m"), f"{Path(FILE)}, line 5", cause)


def test_a_task_with_other_settings_under_rulers_name(cli):
    write_rows("m/4096/pred/vt.jsonl", predictions(3))
    assert "vt was changed (answers=1, not 5)" in cli("score m").err


def test_folders_are_paired_by_prompt(cli):
    write_rows(FILE, predictions(60, 60))
    write_rows("b/4096/pred/qa_1.jsonl", predictions(30, 60)[::-1])
    result = cli("compare m b")
    assert result.code == 3 and "30 fell and 0 rose" in result.out
    write_rows("b/4096/pred/qa_1.jsonl", (row | {"input": row["input"] + "?"} for row in predictions(60, 60)))
    assert refused(cli("compare m b"), "no prompt in common")


def test_the_report_claims_no_protocol(cli):
    for name, right in (("m", 4), ("b", 2)):
        write_rows(f"{name}/4096/pred/qa_1.jsonl", predictions(right))
    assert cli("report m b").code == 0
    page = Path("m/report.html").read_text("utf-8")
    assert "do not record the tokenizer" in page and "imported:b" in page
    assert "Prompts used the chat template" not in page


def test_each_file_is_held_to_the_length(cli):
    write_rows("m/32768/pred/qa_1.jsonl", predictions(3, length=14000))
    write_rows("m/32768/pred/vt-0.jsonl", right := predictions(3, length=32768))
    assert cli("score m").code == 0
    for rows in (predictions(3), predictions(3, length=14000), right + predictions(3)):
        write_rows("m/32768/pred/vt-1.jsonl", rows)
        assert refused(cli("score m"), "vt-1.jsonl", "not of length 32K")


@pytest.mark.parametrize("prompts", ["4096/data/vt/validation", "4096/data/vt", "8192/data/qa_1/validation"])
def test_a_task_or_length_without_predictions_is_missing(cli, prompts):
    write_rows(FILE, predictions(3))
    write_rows(f"m/{prompts}.jsonl", predictions(0))
    result = cli("score m --json")
    assert (result.code, sum(cell["unscored"] for cell in result.json["cells"])) == (1, 4)
    assert cli("score m/4096/pred").code == prompts.startswith("4096")
    assert cli("score", FILE).code == 0


def test_an_empty_chunk_makes_the_run_incomplete(cli):
    write_rows("m/4096/pred/qa_1-0.jsonl", predictions(3))
    write("m/4096/pred/qa_1-1.jsonl", "")
    result = cli("score m")
    assert result.code == 1 and "unknown number" in result.err


def test_no_file_is_passed_over_in_silence(cli):
    write_rows(FILE, predictions(3))
    write_rows("m/8192/qa_1.jsonl", predictions(2, length=8192))
    write_rows("m/4096/pred/cwe.json", predictions(3))
    write_rows("m/4096/vt.jsonl", predictions(3))
    result = cli("score m --json")
    assert scores(result) == {("qa_1", 4096): 75, ("qa_1", 8192): 50}
    assert all(name in " ".join(result.json["warnings"]) for name in ("cwe.json", "vt.jsonl"))


@pytest.mark.parametrize("line", ['"pred": "a"}', "[INFO] started"])
def test_a_broken_first_row_names_its_line(cli, line):
    write(FILE, f"\n{line}\n" + jsonl(predictions(3)))
    assert refused(cli("score m"), f"{Path(FILE)}, line 2", "not a JSON object")


def test_one_prompt_under_many_ids_counts_once(cli):
    write_rows(FILE, rows := predictions(3))
    once = cli("score m --json").json["lengths"]
    write_rows(FILE, [row | {"index": n} for n, row in enumerate(rows * 15)])
    result = cli("score m --json")
    assert (result.json["lengths"], "only 4 distinct prompts" in result.err) == (once, True)


def test_rows_that_repeat_in_the_prompts_too_are_not_missing(cli):
    write_rows("m/4096/data/qa_1/validation.jsonl", predictions(0) * 3)
    write_rows(FILE, predictions(3) * 3)
    assert cli("score m").code == 0


@pytest.mark.parametrize("lost", [[], [{"pred": None}]])
def test_missing_predictions_may_have_scored_anything(cli, lost):
    rows = predictions(100, samples=100)
    write_rows("a/4096/pred/qa_1.jsonl", rows)
    write_rows("m/4096/data/qa_1/validation.jsonl", rows)
    write_rows(FILE, rows[:60] + [row | fault for row in rows[60:] for fault in lost])
    result = cli("score m --threshold 85 --json").json
    assert (result["effective_length"], result["lengths"][0]["low"] < 60) == (None, True)
    (row,) = cli("compare a m --margin 10 --json").json["lengths"]
    assert (row["verdict"], "B failed on 40 of 100" in row["note"]) == (None, True)


def test_look_alike_hyphens_and_spaces_score_0_and_are_counted(cli):
    replies = {"Port Ellery": "Port\u202fEllery", "0a1b-1111": "0a1b\u20111111", "Ada": "Bob\u00a0Ray"}
    write_rows(
        FILE, [{"outputs": [answer], "pred": pred, "length": 4000} for answer, pred in replies.items()]
    )
    result = cli("score m --json")
    assert (result.json["avg"], result.json["cells"][0]["lookalikes"]) == (0, 2)
    assert "2 of the misses would match" in result.err
