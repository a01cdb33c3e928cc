import re
from collections import Counter

import pytest
from making import corpora, maker
from scipy.special import zeta

from longrule.core.samples import Key
from longrule.core.seeds import Rng, digest
from longrule.corpora import Prose, Source
from longrule.tasks.haystacks import Essay, Fact
from longrule.tasks.prose import RunningText
from longrule.tasks.suites import RULER

# A prompt may change only together with its task's version.
PINNED = {
    "niah_single_1": (1, "2830d018538b"),
    "niah_single_2": (1, "c28aa87ccf6f"),
    "niah_single_3": (1, "6e200a8c5890"),
    "niah_multikey_1": (1, "36f19fde4ea2"),
    "niah_multikey_2": (1, "0f3e4290eb5b"),
    "niah_multikey_3": (1, "0f2a960f8ed1"),
    "niah_multivalue": (1, "8fd6f3418996"),
    "niah_multiquery": (1, "62608721ab1c"),
    "vt": (1, "838116efa1f5"),
    "cwe": (1, "54ae92aac650"),
    "fwe": (1, "d8e5bf72ae8a"),
    "qa_1": (1, "21ca93f6643b"),
    "qa_2": (1, "392c37fe5165"),
}


def test_prompts_do_not_change_unless_the_version_does():
    made = maker()
    prompts = {
        spec.name: (
            made.task(spec.name).version,
            digest("".join(made.make(Key(spec.name, n, 2)).prompt.text for n in (2048, 9000)))[:12],
        )
        for spec in RULER
    }
    assert prompts == PINNED


def test_two_seeds_share_no_needle():
    def needles(seed):
        made = maker(seed=seed)
        return {answer for i in range(100) for answer in made.task("niah_multivalue").draft(seed, i).answers}

    assert len(needles(1)) == 400
    assert not needles(1) & needles(2)


def test_vt_under_a_chat_template():
    made, examples = maker(), set()
    for index in range(100):
        sample = made.make(Key("vt", 800, index))
        assert sample.prompt.text.endswith("they are: ")
        assert (sample.prompt.text.count("<|im_start|>"), sample.prompt.text.count("<|im_end|>")) == (3, 2)
        assert not set(sample.example) & set(sample.answers)
        examples.add(sample.example)
    assert len(examples) == 100


@pytest.mark.parametrize(("length", "counts", "example"), [(4095, {6, 1}, 40), (4096, {30, 3}, 190)])
def test_common_words_below_4k(length, counts, example):
    sample = maker().make(Key("cwe", length, 0))
    assert set(Counter(re.split(r" ?\d+\. ", sample.context_text)[1:]).values()) == counts
    assert len(re.findall(r"\d+\. ", sample.body.split("\n")[1])) == example


def test_frequent_words_follow_zipf():
    counts = Counter(maker().make(Key("fwe", 16384, 0)).context_text.split()).most_common()
    assert counts[0][0] == "..."
    total = counts[0][1] * zeta(2)
    assert [n for _, n in counts] == [int(total / zeta(2) / k**2 + 1e-9) for k in range(1, len(counts) + 1)]


@pytest.mark.parametrize("alpha", [1.1, 1.5, 2, 3])
def test_frequent_words_never_tie(alpha):
    haystack = maker(changes=[f"fwe.alpha={alpha}"]).task("fwe").draft(0, 0).haystack
    for size in range(150):
        counts = [n for _, n in Counter(haystack.build(size).text.split()).most_common(5)] + [0]
        assert counts[3] > counts[4]


def test_essay_needles_stand_between_sentences_at_rulers_steps():
    made = maker()
    for index in range(10):
        sample = made.make(Key("niah_multiquery", 8192, index))
        for needle in sample.needles:
            assert re.search(r"(\. |\n)$", sample.body[: needle.span[0]]) or needle.depth > 0.98
            assert needle.depth * 39 == pytest.approx(round(needle.depth * 39), abs=0.45)


@pytest.mark.parametrize("piece", ["no capitals here. ", "no stops at all ", "没有句号", "有句号。"])
def test_needles_reach_the_middle_of_any_text(piece):
    text = RunningText(Prose(Source("essays", "own", ""), [piece * 3000]))
    context = Essay([Fact("NEEDLE", 0.5)], text).build(4000)
    assert context.spans[0][0] == pytest.approx(2000, abs=100)
    assert context.text.replace(" NEEDLE ", "").replace(" ", "") in (piece * 3000).replace(" ", "")


def test_the_first_500_questions_come_first_and_mixed(data_dir):
    task = maker(data_dir=data_dir).task("qa_1")
    questions = corpora(data_dir).qa("squad").questions
    asked = [task.draft(0, i).tail.rpartition("Question: ")[2] for i in range(500)]
    assert sorted(asked) == sorted(question.text for question in questions[:500])
    assert len(set(asked[:100]) & {question.text for question in questions[:100]}) < 40


def test_qa_depths_are_spread():
    made = maker()
    depths = [made.make(Key("qa_1", 3000, i)).needles[0].depth for i in range(40)]
    assert {int(min(depth, 0.99) * 4) for depth in depths} == {0, 1, 2, 3}


def test_lazy_order_is_a_permutation():
    assert sorted(Rng("a").order(500)) == list(range(500)) != list(Rng("a").order(500))
