"""What every registered task must do, under real tokenizers."""

from functools import cache

import pytest
import tiktoken
from hypothesis import given, settings
from hypothesis import strategies as st
from making import maker
from tiny_model import SMOLLM2
from transformers import AutoTokenizer

from longrule import scoring
from longrule.core import registry
from longrule.core.samples import Key
from longrule.tasks.suites import SUITES

TASKS = {spec.name: suite for suite, specs in reversed(SUITES.items()) for spec in specs if suite != "ruler2"}
"""RULERv2's answers have other forms, and test_ruler2.py holds them to the same."""
TOKENIZERS = [
    (SMOLLM2, "chat"),
    ("openai-community/gpt2", "base"),
    ("google-t5/t5-small", "base"),
    ("tiktoken:o200k_base", "base"),
]
reference = cache(AutoTokenizer.from_pretrained)


def recount(name, text):
    if name.startswith("tiktoken:"):
        return len(tiktoken.get_encoding(name.partition(":")[2]).encode(text))
    return len(reference(name).encode(text, add_special_tokens=False, verbose=False))


def check(made, sample, name):
    task, length = made.task(sample.key.task, sample.key.length), sample.key.length
    assert sample.tokens == recount(name, sample.prompt.text)
    least = 0.99 if length >= 32768 else 0.95 if length >= 4096 else 0
    assert least * length <= sample.tokens + task.reply_budget <= length
    solved = task.solve(sample.body)
    if solved is None:
        question = next(q for q in task.data.questions if sample.body.endswith(f"Question: {q.text}"))
        for needle, document in zip(sample.needles, question.support, strict=True):
            assert sample.body[slice(*needle.span)] == task.data.documents[document]
            assert sample.body.count(f":\n{task.data.documents[document]}\n\n") == 1
    else:
        assert scoring.score(task.metric, " ".join(solved), sample.answers) == 1
        assert set(solved) <= set(sample.answers)
    assert scoring.score(task.metric, "", sample.answers) == 0


def test_every_family_is_in_a_suite():
    assert {spec.family for specs in SUITES.values() for spec in specs} == set(registry.names("tasks")) - {
        "needle_at_depth"
    }


@pytest.mark.parametrize(("name", "style"), TOKENIZERS)
@pytest.mark.parametrize("task", TASKS)
@settings(max_examples=6)
@given(seed=st.integers(0, 2**40), index=st.integers(0, 499), length=st.sampled_from([4096, 2000, 5001]))
def test_a_sample_fits_and_can_be_solved(data_dir, encodings, task, name, style, seed, index, length):
    made = maker(name, style, seed=seed, data_dir=data_dir, suite=TASKS[task])
    check(made, made.make(Key(task, length, index)), name)


@pytest.mark.parametrize("task", TASKS)
def test_the_builtin_corpus_at_32k(task):
    made = maker(suite=TASKS[task])
    sample = made.make(Key(task, 32768, 3))
    assert made.task(task).solve(sample.body) is not None
    check(made, sample, SMOLLM2)


@pytest.mark.parametrize("task", ["niah_single_2", "niah_multikey_2", "cwe", "fwe", "qa_1"])
def test_a_million_tokens(data_dir, encodings, task):
    made = maker("tiktoken:cl100k_base", "base", data_dir=data_dir)
    sample = made.make(Key(task, 1024**2, 0))
    check(made, sample, "tiktoken:cl100k_base")
    assert sample.repeats == (task in ("niah_single_2", "qa_1"))


@pytest.mark.parametrize(
    "changes",
    [
        "niah_single_1.type_needle_v=words niah_single_1.type_needle_k=numbers niah_single_1.num_needle_q=2",
        "niah_multikey_2.num_needle_k=5 niah_multikey_2.num_needle_v=3 niah_multikey_2.num_needle_q=2",
        "niah_single_2.num_needle_k=60",
        "vt.num_chains=3 vt.num_hops=12",
        "vt.type_haystack=essay vt.num_chains=2 vt.example=false",
        "cwe.freq_cw=8 cwe.freq_ucw=7 cwe.num_cw=25",
        "fwe.alpha=1.2",
        "fwe.alpha=3.5",
    ],
)
def test_every_upstream_setting(changes):
    made, task = maker(changes=changes.split()), changes.partition(".")[0]
    for index in range(4):
        check(made, made.make(Key(task, 6000, index)), SMOLLM2)


@pytest.mark.parametrize("task", TASKS)
def test_a_sample_is_paired_across_lengths_and_tokenizers(task):
    one = maker(suite=TASKS[task]).make(Key(task, 8192, 17))
    other = maker("openai-community/gpt2", "base", suite=TASKS[task]).make(Key(task, 16384, 17))
    assert one.answers == other.answers
    assert [n.depth for n in one.needles] == pytest.approx([n.depth for n in other.needles], abs=0.15)


@pytest.mark.parametrize("task", ["niah_multivalue", "niah_multikey_3", "vt", "qa_2"])
def test_depths_are_measured_in_tokens(task):
    sample = maker().make(Key(task, 4096, 1))
    assert sample.needles
    for needle in sample.needles:
        before = recount(SMOLLM2, sample.body[sample.context[0] : needle.span[0]])
        after = recount(SMOLLM2, sample.body[needle.span[1] : sample.context[1]])
        assert needle.depth == pytest.approx(before / (before + after), abs=0.005)
