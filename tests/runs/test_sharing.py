import threading
from collections import Counter
from pathlib import Path

import pytest
from making import corpora, maker

from longrule.core.samples import Key
from longrule.store import read_records


def sharing(data_dir):
    made = maker(data_dir=data_dir)
    made.share = 6
    return made


@pytest.mark.parametrize(
    ("task", "length", "questions"),
    [
        ("niah_multikey_2", 4096, 6),
        ("niah_multikey_3", 4096, 6),
        ("qa_1", 4096, 6),
        ("qa_2", 4096, 1),
        ("qa_2", 24576, 3),
        ("vt", 4096, 1),
    ],
)
def test_questions_share_one_context_and_each_fits(data_dir, task, length, questions):
    made = sharing(data_dir)
    samples = [made.make(Key(task, length, number)) for number in range(questions + 1)]
    assert sorted(Counter(sample.context_text for sample in samples).values()) == [1, questions]
    assert len({sample.body for sample in samples}) == questions + 1
    for sample in samples:
        assert 0.95 * length <= sample.tokens + sample.budget <= length
        assert made.task(task).solve(sample.body) in (None, list(sample.answers))
        if task != "qa_2":
            assert any(sample.answers[0] in sample.body[slice(*needle.span)] for needle in sample.needles)
    assert sharing(data_dir).make(samples[questions - 1].key) == samples[questions - 1]


def test_squad_articles_are_weighted_by_their_questions(data_dir):
    task, data = sharing(data_dir).task("qa_1"), corpora(data_dir).qa("squad")
    article = {question.text: min(*question.support, *question.related) for question in data.questions[:500]}
    asked = [
        [article[d.tail.rpartition("Question: ")[2]] for d in task.shared_drafts(0, i, 6, 4096)]
        for i in range(500)
    ]
    assert all(len(set(articles)) == 1 for articles in asked)
    assert Counter(articles[3] for articles in asked) == Counter(
        article[q.text] for q in data.questions[:500]
    )


def test_hotpotqas_own_paragraphs_fill_at_most_a_quarter(data_dir):
    made, data = sharing(data_dir), corpora(data_dir).qa("hotpotqa")
    samples = [made.make(Key("qa_2", 32768, number)) for number in range(4)]
    questions = [next(q for q in data.questions if sample.body.endswith(q.text)) for sample in samples]
    own = {data.documents[i] for question in questions for i in (*question.support, *question.related)}
    assert sum(made.framing.tokenizer.count(text) for text in own if text in samples[0].body) <= 32768 / 4


def test_a_haystack_is_one_observation(cli):
    line = "run sim:perfect --tasks niah_multikey_2 --lengths 1k --json --out "
    alone, together = cli(line + "a --samples 4").json, cli(line + "b --samples 24 --share 6").json
    assert (together["cells"][0]["scored"], together["cells"][0]["low"]) == (24, alone["cells"][0]["low"])
    assert (together["protocol"]["share"], cli("show b --index 9").code) == (6, 0)
    assert "--share" in cli(line + "b --samples 30").err
    assert "--share" in cli("compare a b").err


def test_a_haystacks_first_question_is_answered_before_the_others_are_sent(chat):
    answered, early, lock = set(), [], threading.Lock()

    def context(text):
        return text.rpartition("\n")[0]

    def arrive(call):
        text = call.body["messages"][0]["content"]
        with lock:
            if "hidden within" in text and context(text) not in answered:
                early.append(context(text))

    def count(text):
        answered.add(context(text))
        return usual(text)

    server = chat(fault=arrive, seconds=0.05)
    usual, server.count = server.count, count
    result = server.run("--tasks niah_multikey_2 --samples 18 --share 6 --no-first-check --json")
    assert (result.json["cells"][0]["score"], len(early), len(set(early))) == (100, 3, 3)
    assert Counter(record.haystack for record in read_records(Path("out"))) == {0: 6, 1: 6, 2: 6}
