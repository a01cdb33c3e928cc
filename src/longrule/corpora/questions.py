"""SQuAD and HotpotQA as questions over distinct documents."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, StrictBool

from longrule.core.collector import paused_collector
from longrule.core.errors import UsageError
from longrule.core.text import encodable
from longrule.corpora.folders import Located
from longrule.corpora.types import QaSet, Question, Source
from longrule.readers.json_values import read_json_as

_Documents = dict[str, int]
"""Each distinct text and its number, in order of first appearance."""


class Passage(BaseModel):
    text: str


class _Asked(BaseModel):
    question: str
    answers: list[Passage] = []
    is_impossible: StrictBool = False


class _Paragraph(BaseModel):
    context: str
    qas: list[_Asked]


class _Article(BaseModel):
    paragraphs: list[_Paragraph]


class _Squad(BaseModel):
    data: list[_Article]


class _Hotpot(BaseModel):
    question: str
    answer: str
    context: list[tuple[str, list[str]]]
    supporting_facts: list[tuple[str, Any]]


@paused_collector()
def read_questions(name: str, located: Located, warn: Callable[[str], None]) -> QaSet:
    title, parse = {"squad": ("SQuAD", _squad), "hotpotqa": ("HotpotQA", _hotpotqa)}[name]
    path = located.path
    documents: _Documents = {}
    questions, skipped = [], []
    for question, where in parse(path, documents):
        if question.text.strip() and question.answers and question.support:
            questions.append(question)
        else:
            skipped.append(where)
    if not questions:
        raise UsageError(
            f"{path} has no question with an answer and supporting text. Use {title}'s development set."
        )
    if skipped:
        warn(
            f"{path}: skipped {len(skipped):,} of its questions for lack of wording, an answer "
            f"or supporting text. The first is {skipped[0]}."
        )
    digest = content_digest(documents, questions)
    if located.official:
        source = Source(name, "official", digest)
    else:
        source = Source(name, "copy", digest, f"{title} is a copy that differs from the official file.")
    return QaSet(source, tuple(documents), tuple(questions))


def _squad(path: Path, documents: _Documents) -> Iterator[tuple[Question, str]]:
    for a, article in enumerate(read_json_as(path, _Squad, "SQuAD's development set").data):
        numbers = [_number(paragraph.context, documents) for paragraph in article.paragraphs]
        for p, paragraph in enumerate(article.paragraphs):
            support = _others([numbers[p]], ())
            related = _others(numbers, support)
            for q, asked in enumerate(paragraph.qas):
                if not asked.is_impossible:
                    answers = _answers(answer.text for answer in asked.answers)
                    question = Question(encodable(asked.question), answers, support, related)
                    yield question, f"data[{a}].paragraphs[{p}].qas[{q}]"


def _hotpotqa(path: Path, documents: _Documents) -> Iterator[tuple[Question, str]]:
    for index, entry in enumerate(read_json_as(path, list[_Hotpot], "HotpotQA's development set")):
        numbers = [(title, _number(f"{title}\n{''.join(body)}", documents)) for title, body in entry.context]
        needed = {title for title, _ in entry.supporting_facts}
        # With one supporting paragraph absent, the rest cannot answer the question.
        complete = needed <= {title for title, number in numbers if number is not None}
        support = _others((number for title, number in numbers if complete and title in needed), ())
        related = _others((number for _, number in numbers), support)
        yield Question(encodable(entry.question), _answers([entry.answer]), support, related), f"[{index}]"


def _number(text: str, documents: _Documents) -> int | None:
    return documents.setdefault(encodable(text), len(documents)) if text.strip() else None


def _others(numbers: Iterable[int | None], taken: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(number for number in numbers if number is not None and number not in taken))


def _answers(listed: Iterable[str]) -> tuple[str, ...]:
    """Scoring is by substring, so a blank answer would match any reply and a stray `.` nearly any."""
    answers = dict.fromkeys(encodable(answer).strip() for answer in listed if answer.strip())
    worded = tuple(answer for answer in answers if any(character.isalnum() for character in answer))
    return worded or tuple(answers)


def content_digest(documents: Iterable[str], questions: Iterable[Question]) -> str:
    digest = hashlib.sha256()
    for document in documents:
        digest.update(f"{len(document)}:{document}".encode())
    digest.update(json.dumps([(q.text, q.answers, q.support, q.related) for q in questions]).encode())
    return digest.hexdigest()
