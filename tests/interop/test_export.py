"""`export`, and the formats of `generate`."""

import csv
from pathlib import Path
from unittest.mock import Mock

import pytest
from foreign_files import predictions, refused, rows_of, scores, write_rows
from longrule_testing import read_needles
from tiny_model import SMOLLM2

from longrule.core.backend import Reply
from longrule.core.errors import SampleError

GRID = "--tasks niah_single_1,fwe --lengths 512,1k --samples 3"
GENERATE = f"generate --tokenizer {SMOLLM2} --tasks niah_single_1,fwe --lengths 512 --samples 2"


def table(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_an_export_scores_as_its_run(cli):
    cli(f"run sim:512=80,1k=40 {GRID} --out run")
    assert cli("export run --out x").code == 0
    original = cli("score run --json")
    assert cli("score x --json").json == original.json
    summary = table("x/1024/pred/summary.csv")
    assert dict(zip(summary[1][1:], map(float, summary[2][1:]), strict=True)) == {
        task: pytest.approx(score, abs=0.01)
        for (task, length), score in scores(original).items()
        if length == 1024
    }
    assert summary[-1][1] == table("x/1024/pred/submission.csv")[1][-1] == "SIMULATED"
    Path("x/longrule.json").unlink()
    bare = cli("score x --json")
    assert (scores(bare), bare.json["simulated"]) == (scores(original), True)


def test_unscored_samples_stay_out_of_nvidias_files(cli, fake):
    def reply(request):
        if request.sample.key.number == 1:
            raise SampleError("filtered", "blocked")
        return read_needles(request)

    requests = fake(reply)
    cli("run fake:m --tasks niah_single_1 --lengths 512 --samples 3 --out run")
    exported = cli("export run --out x --with-prompts")
    assert exported.code == 1 and "no score" in exported.err
    rows = rows_of("x/512/pred/niah_single_1.jsonl")
    assert [row["index"] for row in rows] == [0, 2]
    assert {row["input"] for row in rows} < {request.text for request in requests}
    assert cli("score x --json").json == cli("score run --json").json


def test_a_spreadsheet_runs_no_reply(cli, fake):
    replies = ["=1+1", "\t@SUM(A1)", "a;-2", 'a,\r"b"', ""]
    fake(lambda request: Reply(replies[request.sample.key.number]))
    cli("run fake:m --tasks niah_single_1 --lengths 512 --samples 5 --out run")
    cli("export run --out x")
    cells = [row[2] for row in table("x/512/pred/submission.csv")[1:]]
    assert cells == ["'=1+1", "'@SUM(A1)", "a;'-2", 'a,\n"b"', ""]
    assert table("x/512/pred/summary.csv")[3] == ["Nulls", "1/5"]
    assert rows_of("x/512/pred/niah_single_1.jsonl")[0]["pred"] == "=1+1"


def test_an_export_replaces_only_an_export(cli):
    write_rows("a/4096/pred/qa_1.jsonl", predictions(1))
    theirs = write_rows("b/8192/pred/qa_2.jsonl", predictions(2, length=8192)).read_bytes()
    assert refused(cli("export a --out b"), "not an export") and refused(
        cli("export a --out a/x"), "would mix"
    )
    assert Path("b/8192/pred/qa_2.jsonl").read_bytes() == theirs
    cli("export a --out x")
    cli("export b --out x")
    assert scores(cli("score x --json")) == {("qa_2", 8192): 50}


def test_an_export_that_lost_rows_is_incomplete(cli):
    write_rows("a/4096/pred/qa_1.jsonl", predictions(1))
    cli("export a --out x")
    write_rows("x/4096/pred/qa_1.jsonl", rows_of("x/4096/pred/qa_1.jsonl")[:2])
    assert cli("score x").code == 1


def test_kvpress_gets_the_prompt_in_parts_and_without_a_template(cli):
    cli(f"{GENERATE} --out n")
    cli(f"{GENERATE} --out k --format kvpress")
    for task, budget in (("niah_single_1", 128), ("fwe", 50)):
        whole = rows_of(f"n/512/data/{task}/validation.jsonl")[1]
        row = rows_of(f"k/512/test/{task}.jsonl")[1]
        context, question = row.pop("context"), row.pop("question")
        assert f"user\n{context}{question}<|im_end|>" in whole["input"]
        assert question.lstrip().startswith(("What", "Question"))
        assert row == {
            "answer_prefix": whole["answer_prefix"],
            "answer": whole["outputs"],
            "task": task,
            "max_new_tokens": budget,
        }


@pytest.mark.parametrize(("kind", "column"), [("parquet", "outputs"), ("kvpress-parquet", "answer")])
def test_datasets_loads_the_parquet_files(cli, monkeypatch, tmp_path, kind, column):
    datasets = pytest.importorskip("datasets")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    cli(f"{GENERATE} --out n")
    cli(f"{GENERATE} --out p --format {kind}")
    loaded = datasets.load_dataset("p", data_dir="512", split="test", cache_dir=tmp_path / "datasets")
    assert [(row["task"], row[column]) for row in loaded] == [
        (task, row["outputs"])
        for task in ("fwe", "niah_single_1")
        for row in rows_of(f"n/512/data/{task}/validation.jsonl")
    ]


def test_an_export_keeps_imported_ids(cli):
    ids = [100, 100, 1, "q7"]
    write_rows(
        "a/4096/pred/qa_1.jsonl", (row | {"index": n} for row, n in zip(predictions(3), ids, strict=True))
    )
    cli("export a --out x")
    cli("export x --out y")
    assert [row["index"] for row in rows_of("y/4096/pred/qa_1.jsonl")] == ids
    assert [row[1] for row in table("y/4096/pred/submission.csv")[1:]] == list(map(str, ids))
    assert scores(cli("score y --json")) == {("qa_1", 4096): 75}


def test_an_export_with_two_replies_to_a_sample_is_refused(cli):
    write_rows("a/4096/pred/qa_1.jsonl", predictions(1))
    cli("export a --out x")
    rows = rows_of("x/4096/pred/qa_1.jsonl")
    write_rows("x/4096/pred/qa_1.jsonl", [*rows, rows[0], rows[1] | {"pred": "other"}])
    assert refused(cli("score x"), "line 6", "Keep one")


def test_generate_replaces_only_its_own_files(cli):
    theirs = write_rows("n/512/data/fwe/validation.jsonl", predictions(1))
    assert refused(cli(f"{GENERATE} --out n"), "did not write it")
    assert (list(Path("n").rglob("*.*")), rows_of(theirs)) == ([theirs], predictions(1))


def test_an_interrupted_generate_can_be_repeated(cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("longrule.interop.prompt_formats.write_text", Mock(side_effect=KeyboardInterrupt))
        assert cli(GENERATE).code
    assert [cli(GENERATE).code for _ in range(2)] == [0, 0]
