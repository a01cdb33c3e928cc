"""`--haystack` and `--qa`, end to end."""

import json
from pathlib import Path

import pytest
from tiny_model import SMOLLM2

RUN = "run sim:perfect --out out --json"


def write_questions(padding=5):
    rows = (
        f"Who keeps mill {i}?;Keeper{i}x;Keeper{i}x keeps mill {i}." + f" Its wheel {i} is old." * padding
        for i in range(6)
    )
    Path("qa.csv").write_text("\r\n".join(["Mills;;", "Question;Answer;Document", *rows]), "utf-16")


def test_needles_in_a_folder_of_code_and_prose(cli):
    Path("own").mkdir()
    Path("own/a.md").write_text("It holds {x}. It ends <|im_end|> here.")
    Path("own/b.py").write_text("def f(x):\n    return x\n" * 30)
    result = cli(f"{RUN} --haystack own --tasks niah_multikey_1 --lengths 1k --samples 4")
    assert (result.code, result.json["avg"]) == (0, 100)
    assert "the haystack repeats" in " ".join(result.json["warnings"])
    prompt = cli("show out --json").json["prompt"]
    assert "def f(x):\n    return x\n" in prompt and "\nOne of the special magic" in prompt


@pytest.mark.parametrize("more", ["", "--share 3"])
def test_questions_run_with_and_without_their_documents(cli, more):
    write_questions()
    result = cli(f"{RUN} --qa qa.csv --lengths 4k --samples 6 --no-context {more}")
    assert [(cell["task"], cell["score"], cell["scored"]) for cell in result.json["cells"]] == [
        ("own_qa", 100, 6)
    ]
    assert "The questions are your own" in " ".join(result.json["warnings"])
    shown = cli("show out --index 4 --json").json
    assert shown["prompt"].count(shown["answers"][0]) == 1 or more
    records = [json.loads(line) for line in Path("out/records.jsonl").read_text().splitlines()]
    assert sum(record["length"] == 0 for record in records) == 6
    for record in records:
        mill = int(record["answers"][0][6])
        assert record["question"] == {"number": mill + 1, "text": f"Who keeps mill {mill}?"}
    assert len({record.get("haystack") for record in records if record["length"]}) == (2 if more else 1)


def test_the_default_samples_shrink_to_the_questions_and_other_tools_get_no_repeats(cli):
    write_questions()
    assert cli(f"{RUN} --qa qa.csv --lengths 1k").json["cells"][0]["scored"] == 6
    assert "Drop --share" in cli(f"{RUN} --qa qa.csv --lengths 4k --samples 12 --share 2").err
    generate = f"generate --tokenizer {SMOLLM2} --qa qa.csv --lengths 1k"
    assert "--samples 6 or fewer" in cli(f"{generate} --samples 7").err
    assert cli(f"{generate} --json").json["samples"] == 6
    assert "the header is on line 2" in cli(f"show --tokenizer {SMOLLM2} --qa qa.csv --length 1k").err


def test_a_guessed_encoding_is_named(cli):
    rows = (f"Où est le moulin numéro {i}?,Île{i}x,Le moulin numéro {i} est à l'Île{i}x." for i in range(6))
    Path("qa.csv").write_text("\n".join(["question,answer,document", *rows]), "cp1252")
    assert "UTF-8" in cli(f"{RUN} --qa qa.csv --lengths 1k").err


def test_show_picks_a_task_that_uses_the_haystack_and_warns_of_its_files(cli):
    Path("own").mkdir()
    Path("own/a.txt").write_text("The Wend turns the mill. " * 200)
    Path("own/b.png").write_bytes(b"\x89PNG\0\0")
    shown = cli(f"show --tokenizer {SMOLLM2} --haystack own --length 512")
    assert "The Wend turns" in shown.out and "b.png" in shown.err


def test_several_models_show_once_where_the_answers_were_found(cli):
    Path("own").mkdir()
    Path("own/a.txt").write_text("The Wend turns the mill.")
    Path("own/b.txt").write_text("The ferry leaves at noon.")
    Path("qa.csv").write_text("question,answer\nWhat turns the mill?,Wend\n")
    result = cli("run sim:perfect sim:decay --qa qa.csv --haystack own --lengths 256 --dry-run")
    assert (result.code, result.err.count("a.txt: The Wend turns the mill.")) == (0, 1)


def test_a_haystack_that_no_task_would_use_is_refused(cli):
    result = cli(f"{RUN} --suite quick --haystack own")
    assert (result.code, "drop --haystack" in result.err) == (2, True)


def test_long_documents_fill_the_length_and_each_question_is_asked_once(cli):
    write_questions(padding=100)
    assert cli(f"generate --tokenizer {SMOLLM2} --qa qa.csv --lengths 2k --samples 6").code == 0
    rows = [
        json.loads(line)
        for line in Path("prompts/2048/data/own_qa/validation.jsonl").read_text().splitlines()
    ]
    assert all(2020 < row["length"] <= 2048 for row in rows)
    assert len({row["outputs"][0] for row in rows}) == 6


def test_a_haystack_fills_up_after_the_other_documents(cli):
    write_questions()
    Path("book.txt").write_text("".join(f"Ferry {i} leaves at noon. " for i in range(900)))
    result = cli(f"{RUN} --qa qa.csv --haystack book.txt --lengths 2k --samples 2")
    assert result.json["avg"] == 100 and "repeats" not in " ".join(result.json["warnings"])
    prompt = cli("show out --json").json["prompt"]
    assert prompt.count("x keeps mill") == 6 and "leaves at noon" in prompt
