import gzip
import json
import re

import pytest
from corpora.samples import FILES, HOTPOT, SQUAD, asked, corpora, squad, write

from longrule.core.errors import UsageError
from longrule.corpora import Question


@pytest.fixture
def load(tmp_path):
    return lambda name, content: corpora(data_dir=write(tmp_path, {f"{name}.json": content})).qa(name)


def test_squad_keeps_answerable_questions_with_their_article(load):
    assert load("squad", SQUAD).questions == (
        Question("Where is the café?", ("North Harbour", "Harbour"), (0,), (1,)),
        Question("When does the ferry leave?", ("noon",), (1,), (0,)),
    )


def test_hotpotqa_shares_documents_between_questions(load):
    qa = load("hotpotqa", [HOTPOT, HOTPOT | {"context": HOTPOT["context"][::-1] * 2}])
    assert len(qa.documents) == 3
    assert qa.documents[1] == "Grey Mill\nIt is old. It stands on the Wend."
    assert [(q.support, q.related) for q in qa.questions] == [((1, 2), (0,)), ((2, 1), (0,))]


def test_a_repeated_paragraph_is_not_its_own_distractor(load):
    qa = load("squad", squad(("Same.", []), ("Same.", [asked("Which?", "Same")])))
    assert (qa.documents, qa.questions[0].related) == (("Same.",), ())


def test_answers_that_match_any_reply_are_dropped(load):
    qa = load(
        "squad", squad(("Text.", [asked("A?", "", " ", ".", "x"), asked("B?", " "), asked("C?", "!!!")]))
    )
    assert [question.answers for question in qa.questions] == [("x",), ("!!!",)]


@pytest.mark.parametrize("change", [{"answer": ""}, {"question": " "}, {"context": HOTPOT["context"][:2]}])
def test_an_unanswerable_question_is_skipped_with_a_warning(tmp_path, change):
    loaded = corpora(data_dir=write(tmp_path, {"hotpotqa.json": [HOTPOT, HOTPOT | change]}))
    assert len(loaded.qa("hotpotqa").questions) == 1
    assert "The first is [1]" in loaded.warnings[0]


def test_half_a_surrogate_pair_does_not_reach_a_tokenizer(load):
    assert load("squad", squad(("a\ud83d b", [asked("A?", "b")]))).documents == ("a\ufffd b",)


def test_the_hash_follows_the_content_and_the_origin_the_bytes(mirrors, load, tmp_path):
    mirrors("good")
    official = load("squad", FILES["squad.json"]).source
    resaved = gzip.compress(json.dumps(SQUAD, indent=2, ensure_ascii=False).encode("utf-16"))
    copy = corpora(data_dir=write(tmp_path / "other", {"dev-v2.0.json.gz": resaved})).qa("squad").source
    assert (official.origin, copy.origin, copy.sha256) == ("official", "copy", official.sha256)
    assert load("squad", FILES["squad.json"].replace(b"at noon", b"by noon")).source.sha256 != copy.sha256


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("squad", [HOTPOT], "the top level: Input should be a valid dictionary"),
        ("squad", {"data": [{}]}, "data[0].paragraphs: Field required"),
        ("squad", squad((None, [])), "data[0].paragraphs[0].context: Input should be a valid string"),
        ("squad", squad(("T", [asked("Q", 7)])), "qas[0].answers[0].text: Input should be a valid string"),
        (
            "squad",
            squad(("T", [asked("Q", "T", is_impossible="false")])),
            "is_impossible: Input",
        ),
        ("squad", {"data": []}, "no question with an answer"),
        ("hotpotqa", SQUAD, "the top level: Input should be a valid list"),
        ("hotpotqa", [HOTPOT, 3], "[1]: Input should be a valid dictionary"),
        ("hotpotqa", [HOTPOT | {"context": [["T"]]}], "[0].context[0][1]: Field required"),
        ("hotpotqa", [HOTPOT | {"context": [["T", [None]]]}], "[0].context[0][1][0]: Input should be"),
        ("hotpotqa", [HOTPOT | {"supporting_facts": [[[], 0]]}], "supporting_facts[0][0]: Input should be"),
    ],
)
def test_a_wrong_shape_names_the_entry(load, name, content, problem):
    with pytest.raises(UsageError, match=re.escape(problem)):
        load(name, content)


@pytest.mark.parametrize(("name", "counts"), [("squad", (5928, 1204)), ("hotpotqa", (1524, 14831))])
def test_the_real_corpora(shared, name, counts):
    loaded = corpora(data_dir=shared / "data")
    qa = loaded.qa(name)
    assert (len(qa.questions), len(set(qa.documents))) == counts
    assert loaded.warnings == []
    for question in qa.questions:
        support = " ".join(qa.documents[number] for number in question.support)
        assert all(answer in support or answer in ("yes", "no") for answer in question.answers)
        assert not set(question.support) & set(question.related)
