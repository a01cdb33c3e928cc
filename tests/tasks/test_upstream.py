"""Our prompts against NVIDIA's own, with all that is random replaced by a placeholder."""

import json
import re
from collections import Counter

import pytest
from making import maker

from longrule.core.samples import Key
from longrule.tasks.suites import RULER
from longrule.tasks.wording import NOISE

UUID = r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"
WORD = r"[a-zA-Z][^\n,:]*?-[^\n,:]+?"


def skeleton(task, text):
    if task.startswith("niah"):
        text = re.sub(r"\b\d{7}\b", "NUMBER", re.sub(UUID, "UUID", text))
        head, *context, tail = text.split("\n")
        needles = re.findall(r"One of the special magic \w+ for [^:]+: \w+\.", "\n".join(context))
        tail = re.sub(rf"(?<=for |and ){WORD}(?=,| mentioned)|(?<=, )(?!and){WORD}(?=,)", "KEY", tail)
        others = set(context) - set(needles)
        shapes = {re.sub(f"for {WORD} is", "for KEY is", needle) for needle in needles}
        filler = others if others <= {NOISE} else (len(context), context[0].count("  "))
        return head, tail, shapes, min(len(needles), 10), filler
    if task == "vt":
        text = re.sub(r"\b(?!VAR)[A-Z]{3,5}\b", lambda name: "X" * len(name[0]), re.sub(r"\d{5}", "N", text))
        return text.partition("Question")[0].count(NOISE), text.replace(NOISE + "\n", "")
    if task == "cwe":
        lists = [re.split(r" ?\d+\. ", line)[1:] for line in text.split("\n") if line.startswith("1. ")]
        counts = [Counter(Counter(words).values()) for words in lists]
        return counts[0], counts[1][30], set(counts[1]), re.sub(r"1\. .*", "LIST", text)
    if task == "fwe":
        return re.sub(r"(?<=coded words\. )(?:(?:\.\.\.|[a-z]{6}) )+(?:\.\.\.|[a-z]{6})\n", "CODED\n", text)
    numbers = [int(number) for number in re.findall(r"\n\nDocument (\d+):\n", text)]
    assert numbers == list(range(1, len(numbers) + 1))
    body = r"[^\n]+\n.+?" if task == "qa_2" else ".+?"
    text = re.sub(rf"(?s)(Document \d+:\n{body}\n\n)+?(?=Answer the question based)", "DOCUMENTS", text)
    return re.sub(r"Question: .* Answer:$", "Question: Q Answer:", text)


@pytest.mark.parametrize("task", [spec.name for spec in RULER])
def test_wording_and_structure_match(shared, task):
    lines = (shared / "reference" / "upstream-samples" / f"{task}.jsonl").read_text("utf-8").splitlines()
    made = maker(style="base", data_dir=shared / "data")
    for index, row in enumerate(map(json.loads, lines)):
        ours = made.make(Key(task, 4096, index))
        assert skeleton(task, ours.prompt.text) == skeleton(task, row["input"] + row["answer_prefix"])
        if not task.startswith("qa"):
            assert len(ours.answers) == len(row["outputs"])
            assert sorted(made.task(task).solve(row["input"])) == sorted(row["outputs"])


def test_the_essay_haystack_is_upstreams(shared):
    def essay(text):
        return re.sub(r"One of the special magic.*?\d{7}\.| ", "", text.split("\n")[1])[:12000]

    with (shared / "reference" / "upstream-samples" / "niah_single_2.jsonl").open(encoding="utf-8") as file:
        theirs = json.loads(file.readline())["input"]
    ours = maker(style="base", data_dir=shared / "data").make(Key("niah_single_2", 4096, 0)).body
    assert essay(ours)[:7000] == essay(theirs)[:7000]
