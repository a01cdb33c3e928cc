"""SQuAD and HotpotQA as questions over distinct documents."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from longrule.core.collector import paused_collector
from longrule.core.errors import UsageError
from longrule.corpora.folders import Located
from longrule.corpora.shapes import Shape, encodable
from longrule.corpora.types import QaSet, Question, Source
from longrule.readers.json_values import read_json

_Documents = dict[str, int]
"""Each distinct text and its number, in order of first appearance."""


@paused_collector()
def read_questions(name: str, located: Located, warn: Callable[[str], None]) -> QaSet:
    title, parse = {"squad": ("SQuAD", _squad), "hotpotqa": ("HotpotQA", _hotpotqa)}[name]
    path = located.path
    documents: _Documents = {}
    questions, skipped = [], []
    for question, where in parse(read_json(path), Shape(path, f"{title}'s development set"), documents):
        if question.text.strip() and question.answers and question.support:
            questions.append(question)
        else:
            skipped.append(where.lstrip("."))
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


def _squad(root: Any, shape: Shape, documents: _Documents) -> Iterator[tuple[Question, str]]:
    for article, at_article in shape.entries(root, "data", ""):
        paragraphs = shape.entries(article, "paragraphs", at_article)
        numbers = [_number(shape.text(item, "context", at), documents) for item, at in paragraphs]
        for (paragraph, at_paragraph), number in zip(paragraphs, numbers, strict=True):
            support = () if number is None else (number,)
            related = _others(numbers, support)
            for entry, at in shape.entries(paragraph, "qas", at_paragraph):
                text = shape.text(entry, "question", at)
                # SQuAD 1.1 has no such field.
                if "is_impossible" in entry and shape.get(entry, "is_impossible", bool, at):
                    continue
                answers = (shape.text(item, "text", w) for item, w in shape.entries(entry, "answers", at))
                yield Question(text, _answers(answers), support, related), at


def _hotpotqa(root: Any, shape: Shape, documents: _Documents) -> Iterator[tuple[Question, str]]:
    for index, entry in enumerate(shape.check(root, list, "")):
        at = f"[{index}]"
        paragraphs = [_paragraph(item, shape, where) for item, where in shape.entries(entry, "context", at)]
        numbers = [(title, _number(text, documents)) for title, text in paragraphs]
        needed = {_pair(item, shape, w)[0] for item, w in shape.entries(entry, "supporting_facts", at)}
        # With one supporting paragraph absent, the rest cannot answer the question.
        complete = needed <= {title for title, number in numbers if number is not None}
        support = _others((number for title, number in numbers if complete and title in needed), ())
        related = _others((number for _, number in numbers), support)
        answers = _answers([shape.text(entry, "answer", at)])
        yield Question(shape.text(entry, "question", at), answers, support, related), at


def _pair(item: Any, shape: Shape, where: str) -> tuple[str, Any]:
    if len(shape.check(item, list, where)) != 2:
        raise shape.error(where, "is not a pair that starts with a title")
    return shape.check(item[0], str, f"{where}[0]"), item[1]


def _paragraph(item: Any, shape: Shape, where: str) -> tuple[str, str]:
    title, sentences = _pair(item, shape, where)
    try:
        body = "".join(shape.check(sentences, list, f"{where}[1]"))
    except TypeError:
        raise shape.error(f"{where}[1]", "holds a sentence that is not a string") from None
    return title, encodable(f"{title}\n{body}")


def _number(text: str, documents: _Documents) -> int | None:
    return documents.setdefault(text, len(documents)) if text.strip() else None


def _others(numbers: Iterable[int | None], taken: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(number for number in numbers if number is not None and number not in taken))


def _answers(listed: Iterable[str]) -> tuple[str, ...]:
    """Scoring is by substring, so a blank answer would match any reply and a stray `.` nearly any."""
    answers = dict.fromkeys(answer.strip() for answer in listed if answer.strip())
    worded = tuple(answer for answer in answers if any(character.isalnum() for character in answer))
    return worded or tuple(answers)


def content_digest(documents: Iterable[str], questions: Iterable[Question]) -> str:
    digest = hashlib.sha256()
    for document in documents:
        digest.update(f"{len(document)}:{document}".encode())
    digest.update(json.dumps([(q.text, q.answers, q.support, q.related) for q in questions]).encode())
    return digest.hexdigest()
