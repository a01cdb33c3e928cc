"""Answers a question by reading documents. It knows the corpus's phrasings but none of its facts."""

import re
from collections.abc import Sequence
from functools import cache
from string import Formatter

from longrule.corpora.builtin.phrasings import OUTLINES, slots
from longrule.corpora.builtin.relations import RELATIONS, Relation

_NAME = r"(?:the )?([A-Z][a-z]+(?: [A-Z][a-z]+)?)"
_YEAR = r"(\d{4})"


def solve(question: str, documents: Sequence[str]) -> str | None:
    """The answer, or None if the documents do not hold it or the question is not one of this corpus."""
    for relation in RELATIONS:
        for template in relation.questions:
            match = _pattern(template, "x", "(.+)").fullmatch(question.strip())
            # A two-hop question can fit several templates, but only one leaves a phrase that makes sense.
            if match and (title := _identify(match[1], documents)):
                return _read(title, relation, documents)
    return None


def _identify(phrase: str, documents: Sequence[str]) -> str | None:
    """The title of the entity that a phrase names or describes."""
    if match := re.fullmatch(_NAME, phrase):
        return match[1]
    for relation in RELATIONS:
        if relation.description and (match := _pattern(relation.description, "x", _NAME).fullmatch(phrase)):
            return _read(match[1], relation, documents)
    return None


def _read(title: str, relation: Relation, documents: Sequence[str]) -> str | None:
    heading = f"{title}\n"
    text = next((each for each in documents if each.startswith(heading)), "").removeprefix(heading)
    for sentence in text.strip().removesuffix(".").split(". "):
        for statement in _statements(relation):
            if match := statement.fullmatch(sentence):
                return match[1]
    return None


@cache
def _statements(relation: Relation) -> list[re.Pattern[str]]:
    """A pattern for each sentence that can state the relation."""
    value = _YEAR if relation.target is None else _NAME
    return [
        _pattern(phrasing[0].upper() + phrasing[1:], relation.slot, value)
        for section in OUTLINES[relation.subject]
        for topic in section
        for phrasing in topic.phrasings
        if relation.slot in slots(phrasing)
    ]


@cache
def _pattern(template: str, wanted: str, value: str) -> re.Pattern[str]:
    """Matches `value` in the wanted slot of a template, and anything in its other slots."""
    parts = []
    for literal, slot, _, _ in Formatter().parse(template):
        parts.append(re.escape(literal))
        if slot:
            parts.append(value if slot == wanted else ".+")
    return re.compile("".join(parts))
