"""Writes an entity's facts up as an article."""

from collections.abc import Iterator

from longrule.core.seeds import Rng
from longrule.corpora.builtin.names import SEED, Entity, Kind
from longrule.corpora.builtin.phrasings import OUTLINES, Topic
from longrule.corpora.builtin.world import Attributes, facts_about

_COMMON_NOUNS = {Kind.TOWN: "the town", Kind.FIRM: "the firm", Kind.RIVER: "the river"}


def document(position: int) -> str:
    """The article under its title."""
    return f"{Entity.at(position).title}\n{article(position)}"


def article(position: int) -> str:
    """One paragraph, whose first sentence names its subject."""
    entity = Entity.at(position)
    facts = facts_about(entity)
    rng = Rng(SEED, "article", position)
    values = {**facts, **_pronouns(entity), "name": entity}
    rivals = {slot for slot, value in facts.items() if _shares_pronoun(entity, value)}
    sentences = []
    unclear = False
    for topic in _topics(entity.kind, facts, rng):
        phrasing = rng.choice(topic.phrasings)
        values["it"], values["its"] = _reference(entity, phrasing, unclear, rng)
        sentence = phrasing.format_map(values)
        sentences.append(f"{sentence[0].upper()}{sentence[1:]}.")
        unclear = not rivals.isdisjoint(topic.slots)
    return " ".join(sentences)


def _topics(kind: Kind, facts: Attributes, rng: Rng) -> Iterator[Topic]:
    missing = {slot for slot, value in facts.items() if value is None}
    for section in OUTLINES[kind]:
        for topic in rng.sample(section, len(section)) if len(section) > 1 else section:
            if missing.isdisjoint(topic.slots) and (not topic.optional or rng.below(4) > 0):
                yield topic


def _pronouns(entity: Entity) -> dict[str, str]:
    if entity.kind is not Kind.PERSON:
        return {}
    if entity.is_woman:
        return {"he": "she", "him": "her", "his": "her"}
    return {"he": "he", "him": "him", "his": "his"}


def _shares_pronoun(entity: Entity, other: object) -> bool:
    return isinstance(other, Entity) and _pronouns(other) == _pronouns(entity)


def _reference(entity: Entity, phrasing: str, unclear: bool, rng: Rng) -> tuple[str, str]:
    """What to call the subject, plain and possessive. `unclear` says that a pronoun could mean another."""
    if entity.kind is Kind.PERSON:
        if not unclear and rng.below(4) > 0:
            pronouns = _pronouns(entity)
            return pronouns["he"], pronouns["his"]
        noun = entity.word
    # "It" reads well only at the start of a sentence.
    elif not unclear and phrasing.startswith("{it") and rng.below(3) > 0:
        return "it", "its"
    else:
        name = f"the {entity.word}" if entity.kind is Kind.RIVER else entity.word
        noun = rng.choice((name, _COMMON_NOUNS[entity.kind]))
    return noun, f"{noun}'s"
