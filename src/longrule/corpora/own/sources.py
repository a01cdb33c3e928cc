"""Which cells of a sheet name files, and which files are no documents."""

import re
from collections.abc import Callable
from dataclasses import replace

from longrule.corpora.own.fields import Entry
from longrule.corpora.own.haystack import Files
from longrule.corpora.own.names import looks_like_name, names_nothing
from longrule.corpora.own.passages import folded
from longrule.readers.rows import Row

_PAGE = re.compile(r"(?:pp?|pages?|section|clause)\.? ?[\d., -]+", re.IGNORECASE)
_LONGEST_TITLE = 100
_PROBED = 20
"""Questions, which is enough to know a copy of the sheet."""

Rows = list[tuple[Row, Entry]]


def with_names_apart(rows: Rows, files: Files | None) -> Rows:
    """A column such as "Document" or "Source" may hold texts, or the names of files."""
    if files:
        rows = [(row, _by_its_file(entry, files)) for row, entry in rows]
    cells = [(cell, entry) for _, entry in rows for cell in entry.documents]
    known = {cell for cell, _ in cells if files and files.has(cell)}
    of_names = bool(known or (files and all(_is_label(cell, entry) for cell, entry in cells)))

    def is_name(cell: str, entry: Entry) -> bool:
        if cell in known or (looks_like_name(cell) and not _answers(cell, entry)):
            return True
        return of_names and _is_label(cell, entry)  # mistyped

    apart = []
    for row, entry in rows:
        if names := tuple(cell for cell in entry.documents if is_name(cell, entry)):
            texts = tuple(cell for cell in entry.documents if cell not in names)
            entry = replace(entry, files=tuple(n for n in names if not names_nothing(n)), documents=texts)
        apart.append((row, entry))
    return apart


def _by_its_file(entry: Entry, files: Files) -> Entry:
    """Beside a file's name, "Source" or "Context" may hold only a remark, such as "page 3"."""
    named = {field: cell for field, cell in entry.files_beside.items() if files.has(cell)}
    if not named or not all(_is_remark(cell, entry) for cell in entry.documents):
        return entry
    unused = tuple(field for field in entry.unused if field not in named)
    return replace(entry, documents=(), files=tuple(named.values()), unused=unused)


def _answers(cell: str, entry: Entry) -> bool:
    return any(folded(answer) in folded(cell) for answer in entry.answers)


def _is_remark(cell: str, entry: Entry) -> bool:
    # "Page 3" holds the answer 3 by chance.
    return bool(_PAGE.fullmatch(cell)) or _is_label(cell, entry)


def _is_label(cell: str, entry: Entry) -> bool:
    """A few words that are no sentence and answer nothing."""
    is_phrase = len(cell) <= _LONGEST_TITLE and (cell[-1].isalnum() or cell[-1] in ")]")
    return names_nothing(cell) or (is_phrase and not _answers(cell, entry))


def without_answer_keys(files: Files, rows: Rows, warn: Callable[[str], None]) -> Files:
    """An older copy of the sheet, or its draft, would put every answer beside its question in the prompts."""
    asked = [entry for _, entry in rows if entry.answers][:_PROBED]
    texts = {name: " ".join(text.lower().split()) for name, text in files.texts()}
    questions = [" ".join(entry.question.lower().split()) for entry in asked]
    keys = {name for name, text in texts.items() if 2 * sum(q in text for q in questions) > len(asked)}
    if keys:
        keys -= {name for row, entry in rows for cell in entry.files for name in files.named(cell, row)}
    if not keys:
        return files
    # The questions may have been copied from an FAQ, which is then the only place of their answers.
    rest = folded(" ".join(text for name, text in texts.items() if name not in keys))
    if 2 * sum(any(folded(answer) in rest for answer in entry.answers) for entry in asked) <= len(asked):
        return files
    warn(
        f"Skipped in the haystack, as holding the questions themselves: {'; '.join(sorted(keys))}. "
        'To use such a file, name it in a column "file".'
    )
    return replace(files, blocks={name: file for name, file in files.blocks.items() if name not in keys})
