import re
from collections import Counter

import pytest

from longrule.core.seeds import Rng, digest
from longrule.corpora import builtin
from longrule.corpora.builtin.lazy import LazySequence
from longrule.corpora.builtin.names import ENTITY_COUNT, Entity, Kind
from longrule.corpora.builtin.phrasings import OUTLINES, slots
from longrule.corpora.builtin.relations import RELATIONS
from longrule.corpora.builtin.world import facts_about

PINNED = {1: "6dc12f56f2ec54fb3b1a404561abef122bf0ba58f0afed78d0e6748da746e5ee"}


@pytest.fixture(scope="module")
def articles():
    return builtin.essays().pieces[:11_000]


@pytest.fixture(scope="module")
def words():
    return [Entity.at(position).word.lower() for position in range(ENTITY_COUNT)]


@pytest.fixture(scope="module", params=[1, 2], ids=["one hop", "two hops"])
def hops(request):
    return request.param


@pytest.fixture(scope="module")
def qa(hops):
    return builtin.one_hop() if hops == 1 else builtin.two_hop()


def test_a_change_to_the_text_needs_a_new_version():
    parts = builtin.essays().pieces[::97]
    for qa in (builtin.one_hop(), builtin.two_hop()):
        parts += qa.documents[:8] + [
            repr((q.text, q.answers, q.support, q.related)) for q in qa.questions[::23]
        ]
    assert digest("\n".join(parts)) == PINNED[builtin.VERSION], "raise VERSION and pin its hash"


def test_sources_name_their_role_and_warn():
    sources = [make().source for make in (builtin.essays, builtin.one_hop, builtin.two_hop)]
    assert [source.name for source in sources] == ["essays", "squad", "hotpotqa"]
    assert len({source.sha256 for source in sources}) == 3
    assert all(source.origin == "builtin" and "not comparable" in source.note for source in sources)


def test_no_article_repeats_in_a_million_tokens(articles):
    characters = sum(map(len, articles))
    assert characters > 5_000_000
    assert len(set(articles)) == len(articles)
    assert characters / len(articles) * len(builtin.essays().pieces) > 20_000_000


def test_articles_are_plain_prose(articles):
    sentence = r"[A-Z][A-Za-z0-9,' -]+[a-z0-9]\."
    for text in articles[:3000]:
        assert re.fullmatch(rf"{sentence}( {sentence})+", text), text
        assert not re.search(r"\d{5}|None|  |\b[Aa] (?!uni)[aeiou]|\b[Aa]n [^aeiou]|[Tt]he the ", text), text
        assert 45 <= len(text.split()) <= 135, text


def test_a_person_keeps_one_set_of_pronouns(articles):
    for position in range(0, 2000, len(Kind)):
        wrong = r"\b(he|him|his)\b" if Entity.at(position).is_woman else r"\b(she|her)\b"
        assert not re.search(wrong, articles[position].lower())


def test_names_are_unique_and_none_occurs_in_another(words):
    known = set(words)
    assert len(known) == ENTITY_COUNT
    shortest = min(map(len, words))
    for word in words:
        for size in range(shortest, len(word)):
            assert known.isdisjoint(word[i : i + size] for i in range(len(word) - size + 1)), word


def test_no_name_occurs_in_an_ordinary_word(articles, words):
    ordinary = " ".join(set(re.findall("[a-z]+", " ".join(articles[:3000]).lower())) - set(words))
    pieces = {ordinary[i : i + size] for size in set(map(len, words)) for i in range(len(ordinary))}
    assert pieces.isdisjoint(words)


def test_dates_agree_across_articles():
    def adult(person, year):
        life = facts_about(person)
        return life["born"] + 25 <= year < life["died"]

    deeds = {Kind.TOWN: ("designer", "built"), Kind.FIRM: ("founder", "founded")}
    deeds[Kind.RIVER] = ("mapper", "mapped")
    for entity in map(Entity.at, range(1200)):
        facts = facts_about(entity)
        if entity.kind is Kind.PERSON:
            assert facts["born"] < facts["joined"] < facts["published"] < facts["died"]
            assert not facts["teacher"] or adult(facts["teacher"], facts["born"] + 20)
            assert not facts["employer"] or facts_about(facts["employer"])["founded"] < facts["joined"]
        else:
            who, when = deeds[entity.kind]
            assert adult(facts[who], facts[when])


@pytest.mark.parametrize("relation", RELATIONS, ids=lambda relation: relation.slot)
def test_a_fact_that_is_asked_about_is_always_stated_once(relation):
    topics = [topic for section in OUTLINES[relation.subject] for topic in section]
    (topic,) = [topic for topic in topics if relation.slot in topic.slots]
    assert not topic.optional
    assert all(relation.slot in slots(phrasing) for phrasing in topic.phrasings)


def test_the_solver_needs_exactly_the_supporting_documents(qa):
    rng = Rng("test")
    crowd = rng.sample(range(len(qa.documents)), 100)
    for question in rng.sample(qa.questions, 400):
        present = rng.shuffled(sorted({*question.support, *question.related, *crowd}))
        assert qa.solve(question.text, [qa.documents[i] for i in present]) == question.answers[0]
        for needed in question.support:
            assert qa.solve(question.text, [qa.documents[i] for i in present if i != needed]) is None


def test_the_solver_believes_the_documents_rather_than_the_world():
    documents = [
        "Acme Tools\nAcme Tools is a maker of saws. It was founded in 1801 by Jane Doe.",
        "Jane Doe\nJane Doe was a chemist. She was born in Springfield in 1770.",
    ]
    solve = builtin.two_hop().solve
    assert solve("In which town was the founder of Acme Tools born?", documents) == "Springfield"
    assert solve("In what year did the founder of Acme Tools die?", documents) is None
    assert solve("Why is the sky blue?", documents) is None


def test_questions_give_nothing_away(qa, hops):
    assert len(qa.questions) >= 5000
    questions = qa.questions[:600]
    assert len({question.text for question in questions}) == len(questions)
    assert max(Counter(question.answers for question in questions).values()) <= 8
    for question in questions:
        assert len(question.support) == hops
        assert len({*question.support, *question.related}) == hops + 8
        assert {Entity.at(i).kind for i in question.related} == {Entity.at(i).kind for i in question.support}
        *earlier, last = (qa.documents[i].lower() for i in question.support)
        for answer in map(str.lower, question.answers):
            assert answer in last
            assert not any(answer in text for text in (question.text.lower(), *earlier))
        assert not any(Entity.at(bridge).word in question.text for bridge in question.support[1:])


def test_a_lazy_sequence_makes_only_what_is_read_and_only_once():
    made = []
    squares = LazySequence(5, lambda i: made.append(i) or i * i)
    assert (len(squares), squares[4], squares[-1], squares[1:3]) == (5, 16, 16, [1, 4])
    assert made == [4, 1, 2]
    assert list(squares) == [0, 1, 4, 9, 16]
    with pytest.raises(IndexError):
        squares[5]
