"""`--qa`: the user's rows as questions over distinct documents."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from longrule.core.errors import UsageError
from longrule.core.text import encodable
from longrule.corpora.own.cautions import cautions, on_lines
from longrule.corpora.own.evidence import Sections, find_document, with_evidence
from longrule.corpora.own.fields import EXPECTED, Entry, is_header, read_entry
from longrule.corpora.own.filler import filler_documents
from longrule.corpora.own.haystack import Files, read_files
from longrule.corpora.own.names import without_suffix
from longrule.corpora.own.passages import Finder, Passage
from longrule.corpora.own.sources import with_names_apart, without_answer_keys
from longrule.corpora.questions import content_digest
from longrule.corpora.types import QaSet, Question, Source
from longrule.readers.office import office_kind
from longrule.readers.rows import Row, read_rows

_NOTE = "The questions are your own, so the scores are not comparable with published ones."
_GUESSED = (
    "a document does not quote the answer, so where it is too long, the part that is most like the question is "
    "kept. Check it with `longrule show`"
)
_RETYPED = (
    "an earlier question again, only typed another way. It counts as a new one, so the intervals are too narrow. "
    "Delete the copy"
)
_MOST_SHOWN, _QUOTED = 50, 160

Say = Callable[[str], None]


class _Gathering:
    def __init__(self, path: Path, files: Files | None) -> None:
        """`files` is given if the rows rest on them. Each is then a document."""
        self.path, self.files = path, files
        # Release 1bc4391 read such a sheet, and its run folders resume only with the same questions.
        self._keeps_retyped = not (files or office_kind(path))
        self.documents: list[str] = []
        self.questions: dict[tuple[str, frozenset[int]], tuple[Question, int]] = {}
        """Each with its line."""
        self.unused: dict[str, None] = {}
        self.lines: defaultdict[str, list[int]] = defaultdict(list)
        """By what is to be said of them."""
        self.left_out: list[str] = []
        self.found: list[str] = []
        self._numbers: dict[str, int] = {}
        # Its name tells the model which document a part is from, as it would tell a person.
        self._of_file = {
            name: self._number(f"{without_suffix(name)}\n{text}")
            for name, text in (files.texts() if files else ())
        }
        self.names = {number: name for name, number in self._of_file.items()}
        self.finder = Finder(tuple(self.documents))

    def add(self, row: Row, entry: Entry) -> None:
        _check(row, entry, has_files=self.files is not None)
        self.unused |= dict.fromkeys(entry.unused)
        named = [name for cell in entry.files for name in self.files.named(cell, row)] if self.files else []
        support = tuple(
            dict.fromkeys([*map(self._number, entry.documents), *map(self._of_file.__getitem__, named)])
        )
        question = Question(entry.question, entry.answers, support, ())
        if not entry.question:
            if not support:
                self.lines["skipped, for lack of a question, an answer and a document"].append(row.line)
        elif support or not entry.answers:
            self._keep(question, row.line)
        else:
            self._search(question, row.line)

    def notes(self) -> Iterator[str]:
        if self.unused:
            yield f"{self.path}: these fields are not used: {', '.join(list(self.unused)[:20])}."
        yield from (on_lines(self.path, lines, problem) for problem, lines in self.lines.items())
        if self.left_out:
            yield " ".join(
                [
                    f"{self.path}: {len(self.left_out):,} left out.",
                    *_first(self.left_out),
                    'Name the file of each in a column "file", or give "no answer" as its answer.',
                ]
            )

    def _keep(self, question: Question, line: int) -> None:
        key = (_wording(question.text), frozenset(question.support))
        if key in self.questions and self._keeps_retyped and self.questions[key][0].text != question.text:
            self.lines[_RETYPED].append(line)
            key = (f"\n{question.text}", key[1])
        if key in self.questions:
            self.lines["the same question and documents again, so the answers are pooled"].append(line)
            first, line = self.questions[key]
            question = replace(first, answers=tuple(dict.fromkeys(first.answers + question.answers)))
        self.questions[key] = question, line

    def _search(self, question: Question, line: int) -> None:
        found = find_document(self.finder, question, len(self.names))
        if len(found) == 1:
            self.found.append(f"  line {line}: {question.text}\n    {self._quoted(found[0], question)}")
            self._keep(replace(question, support=(found[0].document,)), line)
            return
        places = ", ".join(self.names[each.document] for each in found[:3])
        why = f"is in too many places to tell, such as {places}" if found else "was found in no file"
        self.left_out.append(f'The answer to line {line}, "{question.text}", {why}.')

    def _quoted(self, passage: Passage, question: Question) -> str:
        sentence = " ".join(passage.sentence.split())
        start = max(
            0, min(sentence.lower().find(question.answers[0].lower()) - _QUOTED // 2, len(sentence) - _QUOTED)
        )
        ends = "..." if start else "", "..." if start + _QUOTED < len(sentence) else ""
        return f"{self.names[passage.document]}: {sentence[start : start + _QUOTED].join(ends)}"

    def _number(self, document: str) -> int:
        """A copy that is only wrapped another way is the same document."""
        number = self._numbers.setdefault(" ".join(document.split()), len(self.documents))
        if number == len(self.documents):
            self.documents.append(document)
        return number


def read_own_questions(path: Path, haystack: Path | None, warn: Say, tell: Say) -> QaSet:
    """`tell` gets the passages that were found for rows that name no document."""
    rows = [(row, read_entry(row)) for row in read_rows(path, is_header, EXPECTED, warn)]
    files = read_files(haystack, warn) if haystack else None
    rows = with_names_apart(rows, files)
    # Otherwise the rows hold their documents, and the files are only filler.
    needed = any(entry.files or (entry.question and not entry.documents) for _, entry in rows)
    if files and (needed or office_kind(path)):  # release 1bc4391 used a sheet of text as filler
        files = files.without(path)
    if files and needed:
        files = without_answer_keys(files, rows, warn)
    gathered = _Gathering(path, files if needed else None)
    for row, entry in rows:
        gathered.add(row, entry)
    if gathered.found:
        tell(encodable("\n".join([f"Where the answers of {path} were found:", *_first(gathered.found)])))
    if not gathered.questions:
        causes = gathered.notes() if gathered.left_out else [f"Each row needs the fields {EXPECTED}."]
        others = _others([] if gathered.left_out else list(gathered.unused))
        raise UsageError(encodable(f"{path} has no question to ask. {' '.join(causes)}{others}"))
    documents, questions, lines = tuple(gathered.documents), [], []
    finder = gathered.finder if len(documents) == len(gathered.names) else Finder(documents)
    for bare, line in gathered.questions.values():
        question, guessed = with_evidence(bare, documents, finder)
        questions.append(question)
        lines.append(line)
        if guessed:
            gathered.lines[_GUESSED].append(line)
    filler: tuple[str, ...] = ()
    sections = None
    if gathered.files:
        titles = {number: without_suffix(name) for number, name in gathered.names.items()}
        sections = Sections(documents, titles, finder)
        alone = [question for question in questions if not sections.others([question])]
        if alone:
            warn(
                f"{haystack} has no other document than a question's own, so longer prompts repeat its other parts."
            )
        bare_haystack = not all(sections([question]) for question in alone)
    else:
        support = [documents[i] for i in sorted({i for question in questions for i in question.support})]
        filler = filler_documents(files.prose(), support, warn) if files else ()
        bare_haystack = not filler and any(len(question.support) == len(documents) for question in questions)
    if bare_haystack:
        raise UsageError(
            f"{path} has no documents besides those of one question, so there is nothing to fill the haystack "
            "with. Add rows that have only a document, or name other text with --haystack."
        )
    for note in (*gathered.notes(), *cautions(path, questions, lines, documents, finder)):
        warn(encodable(note))
    # An empty string is no document, so it marks where the filler starts.
    source = Source("own", "own", content_digest((*documents, "", *filler), questions), _NOTE)
    return QaSet(source, documents, tuple(questions), filler=filler, sections=sections)


def _wording(question: str) -> str:
    """A copy that is only typed another way must not pass for a new question."""
    return " ".join(question.casefold().replace("\u2019", "'").split()).rstrip(" ?.")


def _first(items: Sequence[str]) -> Sequence[str]:
    return [*items[:_MOST_SHOWN], f"And {len(items) - _MOST_SHOWN:,} more."] if items[_MOST_SHOWN:] else items


def _others(unused: Sequence[str]) -> str:
    return f" Its other fields are: {', '.join(unused[:20])}." if unused else ""


def _check(row: Row, entry: Entry, *, has_files: bool) -> None:
    others = _others(entry.unused)
    if entry.answers and not entry.question:
        raise row.error(
            f'the row has an answer but no question. Add "question", or leave only the document.{others}'
        )
    if entry.question and entry.answerable and not entry.answers:
        raise row.error(
            f'the question has no answer. Add "answer", which may be "no answer" if the documents hold none.{others}'
        )
    if entry.files and not has_files:
        raise row.error(
            f"the document {entry.files[0]!r} is the name of a file or page. "
            "Name the folder that holds it with --haystack, or put its text there."
        )
    if entry.answers and not (entry.documents or has_files):
        raise row.error(
            "the question has no document. Name the folder of your documents with --haystack, "
            f'or put the text that answers it in "document".{others}'
        )
