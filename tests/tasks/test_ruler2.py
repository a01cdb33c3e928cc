"""RULERv2's prompts and metrics, against NVIDIA's own samples where they are at hand."""

import json
import re
from collections import Counter

import pytest
from making import maker

from longrule import scoring
from longrule.core.samples import Key
from longrule.core.seeds import digest
from longrule.tasks.suites import RULER2

TASKS = [spec.name for spec in RULER2]
TOKENIZER = "tiktoken:cl100k_base"
LABEL = re.compile(
    r"(?m)^(?:Question (\d{7}): |Document (\d{7}):$|One of the special magic numbers for (.+) is:)"
)


def rows(shared, name):
    return map(json.loads, (shared / f"reference/rulerv2-samples/{name}.jsonl").read_text().splitlines())


def layout(prompt):
    """The prompt without its data, and with each run of items as one."""
    for pattern, mark in [
        (
            r"(?s)\n\nDocument \d{7}:\n.*(?=\n\n(Text: |Question: .*\nIndex of|Please (first|answer) ))",
            "<documents>",
        ),
        (r"(?s)(?<=Text: ).*(?=\nMost)", "<text>"),
        (r"(?<=\nQuestion: ).*", "<question>"),
        (r"Question \d{7}: .* A\. .* B\. .* C\. .* D\. .*", "<item>"),
        (r"(\n\n<item>){9,}", "<items>"),
        (r"(\nOne of the special magic numbers for .+ is: \d{10}\.)+", "<needles>"),
        (r"(?<= for )[^?]+?(?= mentioned)|\b\d{7}\b|\b(1st|2nd|3rd|4th)\b|(?<=boxed\{)[A-D]", "#"),
    ]:
        prompt = re.sub(pattern, mark, prompt)
    return prompt


@pytest.mark.parametrize("task", TASKS)
def test_the_layout_is_nvidias_and_our_reader_answers_their_prompts(shared, task):
    made = maker(TOKENIZER, "base", suite="ruler2", data_dir=shared / "data")
    reader, ours = made.task(task), layout(made.make(Key(task, 8192, 0)).prompt.text)
    assert len(ours) < 1500
    for row in rows(shared, task):
        assert layout(row["question"]) == ours
        if task not in ("qa_easy", "qa_medium", "qa_hard"):
            said = ", ".join(reader.solve(row["question"]))
            assert scoring.score(reader.metric, said, tuple(row["expected_answer"])) == 1


@pytest.mark.parametrize("task", TASKS)
def test_a_sample_is_full_paired_and_can_be_answered_from_the_prompt_alone(encodings, task):
    made = maker(TOKENIZER, "base", suite="ruler2", seed=5)
    metric = made.task(task).metric
    for index in range(3):
        short, long = (made.make(Key(task, length, index)) for length in (8192, 12000))
        assert short.answers == long.answers
        assert 0.97 * 8192 <= short.tokens + short.budget <= 8192
        said = ", ".join(made.solve(short))
        assert scoring.strict(metric, said, short.answers, made.task(task).decoys(short, said))
        assert scoring.score(metric, "", short.answers) == 0
        # Only the last label of the filler may have fewer than its four items.
        sizes = sorted(Counter(LABEL.findall(long.context_text)).values())
        assert set(sizes[1:]) == {4 if task.startswith("mv") else 1}


def test_prompts_do_not_change_unless_the_version_does():
    made = maker(suite="ruler2")
    prompts = "".join(made.make(Key(task, 5000, 2)).prompt.text for task in TASKS)
    assert ({made.task(task).version for task in TASKS}, digest(prompts)[:12]) == ({1}, "b2d442aa258f")


def test_the_asked_one_of_four_has_every_rank():
    task = maker(suite="ruler2").task("mv_niah_hard")
    assert {task.draft(0, index).tail.split()[3] for index in range(20)} == {"1st", "2nd", "3rd", "4th"}


def test_copying_all_four_earns_nvidias_score_but_not_the_strict_one():
    made = maker(suite="ruler2")
    sample, task = made.make(Key("mv_niah_hard", 4096, 0)), made.task("mv_niah_hard")
    label = re.findall(r"Question \d+", sample.body)[-1]
    said = "\n\n".join(re.findall(f"{label}: .*", sample.body))
    assert scoring.score(task.metric, said, sample.answers) == 1
    assert len(task.decoys(sample, said)) == 3


@pytest.mark.parametrize(
    ("metric", "reply", "answers", "score"),
    [
        ("all", "red fox jumps high", ["red fox jumps far", "absent"], 0.375),
        ("2steps", "one\n\ntwo\n\n", ["two"], 0),
        ("part", "Document 7:\nOslo\n\nBergen", ["Oslo"], 0),
        ("part", "It is 22.", ["11", "22"], 1),
        ("choice", "\\boxed{A} or rather \\boxed{\\text{C}}", ["C"], 1),
        ("choice", "C", ["C"], 0),
    ],
)
def test_the_metrics(metric, reply, answers, score):
    assert scoring.score(f"ruler2_{metric}", reply, answers) == score


def test_the_scores_that_nvidias_scorer_gave(shared):
    for row in rows(shared, "scorer-cases"):
        metric = "ruler2_" + row["metric"].replace("mcq", "choice")
        assert scoring.score(metric, row["reply"], tuple(row["expected"])) == row["score"], row


@pytest.mark.parametrize(
    ("flags", "lengths"),
    [
        ("run --suite ruler2 --window 16k", [8192, 16384]),
        ("run --tasks mk_niah_hard --window 6000", [6000]),
        ("find --suite ruler2 --up-to 16k", [8192, 16384]),
    ],
)
def test_the_default_lengths_start_at_8k(cli, encodings, flags, lengths):
    result = cli(f"{flags} sim:perfect --tokenizer {TOKENIZER} --corpus builtin --samples 1 --dry-run --json")
    assert [row["length"] for row in result.json["lengths"]] == lengths


def test_a_search_counts_its_saving_against_100_samples(cli, encodings):
    flags = f"--suite ruler2 --tasks mk_niah_basic --lengths 1k,2k --tokenizer {TOKENIZER} --corpus builtin"
    assert cli(f"find sim:1k=100,2k=0 {flags} --json").json["search"]["full_tokens"] == 100 * 3072
