"""A corpus that needs no download: encyclopedia articles about an invented world, and questions on them."""

from collections.abc import Callable

from longrule.core.seeds import digest
from longrule.corpora.builtin.articles import article, document
from longrule.corpora.builtin.choices import choice_question
from longrule.corpora.builtin.lazy import LazySequence
from longrule.corpora.builtin.names import ENTITY_COUNT
from longrule.corpora.builtin.questions import QUESTION_COUNT, one_hop_question, two_hop_question
from longrule.corpora.builtin.solver import solve
from longrule.corpora.types import Exam, Prose, QaSet, Question, Source

__all__ = ["VERSION", "essays", "exam", "one_hop", "two_hop"]

VERSION = 1
"""Raise this with any change to the text, so that a run never resumes on different prompts."""

_ASKED = 500
NOTE = "The built-in corpus was used: these scores are not comparable with published RULER scores."


def essays() -> Prose:
    """The articles as running text."""
    return Prose(_source("essays"), LazySequence(ENTITY_COUNT, article))


def one_hop() -> QaSet:
    """Questions that one article answers, in place of SQuAD."""
    return _qa_set("squad", one_hop_question)


def two_hop() -> QaSet:
    """Questions that lead from one article to another, in place of HotpotQA."""
    return _qa_set("hotpotqa", two_hop_question)


def exam() -> Exam:
    """Multiple-choice questions, in place of MMLU."""
    filler = LazySequence(ENTITY_COUNT - _ASKED, lambda index: choice_question(_ASKED + index))
    return Exam(_source("mmlu"), LazySequence(_ASKED, choice_question), filler)


def _qa_set(name: str, question: Callable[[int], Question]) -> QaSet:
    documents = LazySequence(ENTITY_COUNT, document)
    return QaSet(_source(name), documents, LazySequence(QUESTION_COUNT, question), solve)


def _source(name: str) -> Source:
    # Hashing the text itself would mean writing all of it.
    return Source(name, "builtin", digest(f"builtin {VERSION} {name}"), NOTE)
