"""`run --from`."""

from pathlib import Path

import pytest
from chat_server import ChatServer
from foreign_files import SAVED, jsonl, refused, rows_of, scores, write, write_rows
from loopback import serve
from tiny_model import SMOLLM2

from longrule.core.backend import Reply
from longrule.core.samples import Key
from longrule.interop.prompt_files import PromptFiles
from longrule.tasks import wording
from longrule.tasks.suites import RULER, named_tasks

FILE = "d/512/data/niah_single_1/validation.jsonl"
PREFIX = " The special magic number for café-owl mentioned in the provided text is"


def prompts(count=3, around="{}"):
    body = "A special magic number is hidden within the following text.\n" + f"{wording.NOISE}\n" * 13
    ask = "What is the special magic number for café-owl mentioned in the provided text?"
    return [
        {
            "index": 0,
            "input": around.format(f"{body}One of the special magic numbers for café-owl is: {n}.\n{ask}"),
            "outputs": [str(n)],
            "length": 500,
            "answer_prefix": PREFIX,
        }
        for n in range(1234500, 1234500 + count)
    ]


def sent(rows):
    return sorted(row["input"] + row["answer_prefix"] for row in rows)


@pytest.mark.parametrize("old", [False, True])
def test_nvidias_samples_are_sent_unchanged(cli, fake, shared, old):
    given = {path.stem: rows_of(path) for path in (shared / "reference/upstream-samples").iterdir()}
    source = [shared / "reference/upstream-samples", "--lengths", "4k"]
    if old:
        source = ["d"]
        for task, rows in given.items():
            joined = ({"input": r["input"] + r["answer_prefix"], "outputs": r["outputs"]} for r in rows)
            write_rows(f"d/model/synthetic/4096/data/{task}/validation.jsonl", joined)
    rows = {row["input"] + row["answer_prefix"]: row for each in given.values() for row in each}
    requests = fake(lambda request: Reply(" ".join(rows[request.text]["outputs"])))
    result = cli("run fake:m --json --from", *source)
    assert (result.code, scores(result)) == (0, {(task, 4096): 100 for task in given})
    assert sorted(request.text for request in requests) == sorted(rows)
    assert all(request.prefix == rows[request.text]["answer_prefix"] for request in requests)
    assert {request.max_tokens for request in requests} == {128, 30, 120, 50, 32}
    assert (result.json["threshold"], result.json["protocol"]["seed"]) == (79.4, None)


def test_generated_prompts_are_those_of_a_run(cli, fake):
    grid = "--tasks niah_single_1,fwe --lengths 1k --samples 2"
    direct = fake()
    cli(f"run fake:m {grid} --out a")
    cli(f"generate --tokenizer {SMOLLM2} {grid} --out d")
    through_files = fake()
    assert cli("run fake:m --from d --out b --json").json["protocol"]["prompt"] == "chat"
    assert len(direct) == 4 and sorted(r.ids() for r in through_files) == sorted(r.ids() for r in direct)
    assert "0 of 4 samples flipped" in cli("compare a b").out


def test_a_run_resumes_only_on_the_same_prompts(cli, fake):
    requests = fake()
    write_rows(FILE, prompts())
    cli("run fake:m --from d --out o --samples 1")
    write(FILE, SAVED["utf-16"](jsonl(prompts())))
    assert scores(cli("run fake:m --from d --out o --json")) == {("niah_single_1", 512): 100}
    assert sorted(request.text for request in requests) == sent(prompts())
    assert cli("show o --index 2 --json").json["prompt"] == sent(prompts())[2]
    write_rows(FILE, prompts()[::-1])
    assert refused(cli("run fake:m --from d --out o"), "512/niah_single_1 has changed")
    assert refused(cli("run fake:m --tasks niah_single_1 --lengths 512 --out o"), "must not mix")


def test_files_may_differ_in_size(cli, fake):
    fake()
    write_rows(FILE, prompts(3))
    write_rows(FILE.replace("single_1", "single_2"), prompts(1))
    result = cli("run fake:m --from d --json")
    assert (result.code, [cell["scored"] for cell in result.json["cells"]]) == (0, [3, 1])


def test_a_chat_server_gets_no_second_template(cli):
    with serve(model := ChatServer()) as server:
        run = f"run openai:m --base-url {server.url}/v1 --tokenizer {SMOLLM2} --from d --json"
        write_rows(FILE, prompts(around="<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"))
        assert refused(cli(run), "would add a second") and not model.prompts
        write_rows(FILE, prompts())
        assert scores(cli(run)) == {("niah_single_1", 512): 100}
    assert set(sent(prompts())) <= set(model.prompts)


@pytest.mark.parametrize("form", SAVED)
def test_prompts_as_people_save_them(tmp_path, form):
    rows = prompts()
    rows[0] |= {"input": " tab\t, return\r\n, \0 and \u2028 ", "outputs": "one string"}
    write(tmp_path / FILE, SAVED[form](jsonl(rows)))
    files = PromptFiles(tmp_path / "d")
    assert files.prompt(Key("niah_single_1", 512, 0)) == (rows[0]["input"], PREFIX, ["one string"])
    assert len(files.cells["niah_single_1", 512].places) == 3


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"input": None}, "input is missing"),
        ({"input": ["a"]}, "input is not text"),
        ({"outputs": [""]}, "empty answer"),
        ({"outputs": "['a', 'b']"}, "list inside a string"),
        ({"length": "long"}, "length is not a whole number"),
    ],
)
def test_a_broken_row_stops_the_run_before_any_request(cli, fake, change, cause):
    requests, rows = fake(), prompts()
    write_rows(FILE, [*rows[:2], rows[2] | change])
    assert refused(cli("run fake:m --from d --samples 1"), f"{Path(FILE)}, line 3", cause) and not requests


@pytest.mark.parametrize(
    ("file", "flags", "words"),
    [
        (FILE, "--seed 1", "--seed has no effect"),
        (FILE, "--prompt chat", "adds no chat template"),
        (FILE, "--prefix none", "Drop --prefix"),
        (FILE, "--tasks vt", "no file for the task 'vt'"),
        (FILE, "--lengths 1k", "no file for the length"),
        (FILE.replace("512", "4096"), "", "not of length 4K"),
        (FILE.replace("niah_single_1", "mine"), "", "--tasks-file"),
        ("d/niah_single_1.jsonl", "", "as --lengths 4k"),
        ("d/512/pred/vt.jsonl", "", "holds no prompts"),
    ],
)
def test_wrong_usage(cli, fake, file, flags, words):
    fake()
    write_rows(file, prompts())
    assert refused(cli(f"run fake:m --from d {flags}"), words)


def test_the_length_is_counted_where_the_rows_give_none(cli, fake):
    fake()
    write_rows(FILE.replace("512", "4096"), (row | {"length": -1} for row in prompts()))
    assert refused(cli("run fake:m --from d"), "at 4K take up to")


@pytest.mark.parametrize(("model", "score"), [("sim:perfect", 100), ("fake:m", 0)])
def test_any_text_may_stand_under_any_tasks_name(cli, fake, model, score):
    fake(lambda _: Reply("The garden, I think. " * 5))
    for task in named_tasks():
        write_rows(f"d/512/data/{task}/validation.jsonl", [{"input": "and so on " * 110, "outputs": "7"}])
    result = cli(f"run {model} --from d --no-first-check --json")
    assert [cell["scored"] for cell in result.json["cells"]] == [1] * len(named_tasks())
    assert {scores(result)[spec.name, 512] for spec in RULER} == {score}


def test_what_generate_knew_is_kept(cli):
    flags = "--tasks niah_multikey_1 --set niah_multikey_1.num_needle_k=1 --corpus builtin --share 2"
    cli(f"generate --tokenizer {SMOLLM2} {flags} --lengths 1k --samples 2")
    write_rows("prompts/1024/pred/niah_multikey_1.jsonl", [{"pred": "1", "outputs": ["1"]}] * 2)
    for result in (cli("run sim:perfect --from prompts"), cli("score prompts")):
        assert result.err.count("built-in corpus") == 1 and "intervals are too narrow" in result.err
        assert "was changed (num_needle_k=1)" in result.err


@pytest.mark.parametrize("stated", [100, -1])
def test_one_file_of_the_wrong_length_is_refused(cli, fake, stated):
    fake()
    write_rows(FILE, prompts())
    write_rows(
        "d/512/data/vt/validation.jsonl", [{"input": "and so " * 30, "outputs": "7", "length": stated}]
    )
    assert refused(cli("run fake:m --from d"), str(Path("vt/validation.jsonl")))


def test_no_prompt_file_is_passed_over_in_silence(tmp_path):
    for name in (FILE, "d/512/data/cwe.jsonl", "d/512/data/fwe/validation.json", "d/512/pred/vt.jsonl"):
        write_rows(tmp_path / name, prompts())
    files = PromptFiles(tmp_path / "d")
    assert list(files.specs) == ["niah_single_1", "cwe"]
    assert "validation.json." in files.warnings[0] and "vt.jsonl" not in files.warnings[0]


@pytest.mark.parametrize(("suffix", "words"), [("jsonl", "kvpress's columns"), ("parquet", "Parquet")])
def test_another_format_is_named(cli, suffix, words):
    write_rows(f"d/512/test/vt.{suffix}", [{"context": "a", "question": "b", "answer": ["c"]}])
    assert refused(cli("run fake:m --from d"), words, "--format nvidia")
