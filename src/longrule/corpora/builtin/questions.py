"""Makes questions. Each has a subject of its own, so none repeats."""

from collections.abc import Iterator
from itertools import islice

from longrule.core.seeds import Rng
from longrule.corpora.builtin.articles import document
from longrule.corpora.builtin.names import PER_KIND, SEED, Entity, Kind
from longrule.corpora.builtin.relations import RELATIONS, Relation
from longrule.corpora.builtin.world import facts_about
from longrule.corpora.types import Question

QUESTION_COUNT = 6_000
_RELATED_COUNT = 8


def one_hop_question(index: int) -> Question:
    rng = Rng(SEED, "one hop", index)
    subject = Entity.at(index)
    relation, answer = next(_askable(subject, rng))
    text = rng.choice(relation.questions).format(x=subject)
    return _question(text, answer, (subject,), rng)


def two_hop_question(index: int) -> Question:
    rng = Rng(SEED, "two hops", index)
    subject = Entity.at(QUESTION_COUNT + index)
    first_document = document(subject.position)
    for first, bridge in _askable(subject, rng):
        if first.description is None or not isinstance(bridge, Entity):
            continue
        for second, answer in _askable(bridge, rng):
            # An answer in the first document could be given without making the second hop.
            if not any(spelling in first_document for spelling in _spellings(answer)):
                text = rng.choice(second.questions).format(x=first.description.format(x=subject))
                return _question(text, answer, (subject, bridge), rng)
    raise AssertionError(f"no two-hop question starts from {subject}")


def _askable(subject: Entity, rng: Rng) -> Iterator[tuple[Relation, Entity | int]]:
    """The subject's relations and their answers, in random order."""
    facts = facts_about(subject)
    for relation in rng.shuffled([each for each in RELATIONS if each.subject is subject.kind]):
        answer = facts[relation.slot]
        if isinstance(answer, Entity | int):
            yield relation, answer


def _spellings(answer: Entity | int) -> tuple[str, ...]:
    if isinstance(answer, int):
        return (str(answer),)
    return (answer.title,) if answer.kind is Kind.TOWN else (answer.title, answer.word)


def _question(text: str, answer: Entity | int, support: tuple[Entity, ...], rng: Rng) -> Question:
    # Distractors of the supporting documents' kinds offer wrong answers of the right sort.
    taken = {entity.number for entity in support}
    numbers = islice((number for number in rng.order(PER_KIND) if number not in taken), _RELATED_COUNT)
    related = [Entity(support[i % len(support)].kind, number) for i, number in enumerate(numbers)]
    return Question(
        text,
        _spellings(answer),
        tuple(entity.position for entity in support),
        tuple(entity.position for entity in related),
    )
