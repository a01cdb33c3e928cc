"""`--qa`: the user's rows as questions over distinct documents."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from longrule.core.errors import UsageError
from longrule.core.text import encodable
from longrule.corpora.own.cautions import cautions, on_lines
from longrule.corpora.own.fields import EXPECTED, Entry, is_header, read_entry
from longrule.corpora.own.filler import filler_documents
from longrule.corpora.questions import content_digest
from longrule.corpora.types import Prose, QaSet, Question, Source
from longrule.readers.rows import Row, read_rows

_NOTE = "The questions are your own, so the scores are not comparable with published ones."
_REFERENCE = re.compile(r"https?://\S+|[^\n.]{0,200}\.(?:txt|md|pdf|html?|docx?)", re.IGNORECASE)


class _Gathering:
    def __init__(self) -> None:
        self.documents: list[str] = []
        self.questions: dict[tuple[str, frozenset[int]], tuple[Question, int]] = {}
        """Each with its line."""
        self.unused: dict[str, None] = {}
        self.merged: list[int] = []
        self.idle: list[int] = []
        self._numbers: dict[str, int] = {}

    def add(self, row: Row) -> None:
        entry = read_entry(row)
        _check(row, entry)
        self.unused |= dict.fromkeys(entry.unused)
        support = tuple(dict.fromkeys(map(self._number, entry.documents)))
        key = (entry.question, frozenset(support))
        if not support:
            self.idle.append(row.line)
        elif key in self.questions:
            first, line = self.questions[key]
            answers = tuple(dict.fromkeys(first.answers + entry.answers))
            self.questions[key] = replace(first, answers=answers), line
            self.merged.append(row.line)
        elif entry.question:
            self.questions[key] = Question(entry.question, entry.answers, support, ()), row.line

    def notes(self, path: Path) -> Iterator[str]:
        if self.unused:
            yield f"{path}: these fields are not used: {', '.join(list(self.unused)[:20])}."
        if self.idle:
            yield on_lines(path, self.idle, "skipped, for lack of a question, an answer and a document")
        if self.merged:
            yield on_lines(
                path, self.merged, "the same question and documents again, so the answers are pooled"
            )

    def _number(self, document: str) -> int:
        """A copy that is only wrapped another way is the same document."""
        number = self._numbers.setdefault(" ".join(document.split()), len(self.documents))
        if number == len(self.documents):
            self.documents.append(document)
        return number


def read_own_questions(path: Path, haystack: Prose | None, warn: Callable[[str], None]) -> QaSet:
    gathered = _Gathering()
    for row in read_rows(path, is_header, EXPECTED, warn):
        gathered.add(row)
    if not gathered.questions:
        others = f" Its other fields are: {', '.join(list(gathered.unused)[:20])}." * bool(gathered.unused)
        raise UsageError(f"{path} has no question. Each row needs the fields {EXPECTED}.{others}")
    questions, lines = zip(*gathered.questions.values(), strict=True)
    documents = tuple(gathered.documents)
    support = [documents[i] for i in sorted({i for question in questions for i in question.support})]
    filler = filler_documents(haystack, support, warn) if haystack else ()
    if not filler and any(len(question.support) == len(documents) for question in questions):
        raise UsageError(
            f"{path} has no documents besides those of one question, so there is nothing to fill the haystack "
            "with. Add rows that have only a document, or name other text with --haystack."
        )
    for note in (*gathered.notes(path), *cautions(path, questions, lines, documents)):
        warn(encodable(note))
    # An empty string is no document, so it marks where the filler starts.
    source = Source("own", "own", content_digest((*documents, "", *filler), questions), _NOTE)
    return QaSet(source, documents, questions, filler=filler)


def _check(row: Row, entry: Entry) -> None:
    others = f" Its other fields are: {', '.join(entry.unused[:20])}." * bool(entry.unused)
    if entry.answers and not entry.question:
        raise row.error(
            f'the row has an answer but no question. Add "question", or leave only the document.{others}'
        )
    if entry.question and not entry.answers:
        raise row.error(f'the question has no answer. Add "answer", or remove the question.{others}')
    if entry.question and not entry.documents:
        raise row.error(f'the question has no document. Put the text that answers it in "document".{others}')
    for document in entry.documents:
        if _REFERENCE.fullmatch(document) and not any(answer in document for answer in entry.answers):
            raise row.error(f"the document {document!r} is the name of a file or page. Put its text there.")
