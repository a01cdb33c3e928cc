"""`--haystack`: a file or a folder as named texts, or as running text."""

import hashlib
import os
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from longrule.core.errors import UsageError
from longrule.core.text import encodable
from longrule.corpora.own.blocks import Block
from longrule.corpora.own.formats import read_blocks
from longrule.corpora.own.names import Names, could_be_name, without_suffix
from longrule.corpora.own.walk import Skipped, walk
from longrule.corpora.types import Prose, Source
from longrule.readers.rows import Row
from longrule.readers.text import NotTextError

MOST_CHARACTERS = 20_000_000
"""Some four million tokens. Fixed, so that the hash does not depend on the lengths of a run."""

_NOTE = "The haystack is your own text, so the scores are not comparable with published ones."
_MOST_NOTES = 10


@dataclass(frozen=True)
class Files:
    """By their paths inside the folder."""

    folder: Path
    blocks: dict[str, list[Block]]
    unusable: dict[str, str]
    """Why each other file was not read."""
    is_cut: bool

    def prose(self) -> Prose:
        blocks, digest = [block for file in self.blocks.values() for block in file], hashlib.sha256()
        for text, is_code in blocks:
            digest.update(f"{is_code:d}{len(text)}:{text}".encode())
        code = frozenset(number for number, block in enumerate(blocks) if block.is_code)
        return Prose(Source("essays", "own", digest.hexdigest(), _NOTE), tuple(b.text for b in blocks), code)

    def texts(self) -> Iterator[tuple[str, str]]:
        return ((name, "\n".join(block.text for block in file)) for name, file in self.blocks.items())

    def without(self, sheet: Path) -> Self:
        """The questions often lie in the same folder, and hold every answer."""
        real = sheet.resolve()
        kept = {name: file for name, file in self.blocks.items() if (self.folder / name).resolve() != real}
        return replace(self, blocks=kept)

    def has(self, cell: str) -> bool:
        return could_be_name(cell) and all(map(self._names.matches, self._names.listed(cell)))

    def named(self, cell: str, row: Row) -> list[str]:
        return [self._one(name, row) for name in self._names.listed(cell)]

    @cached_property
    def _names(self) -> Names:
        return Names([*self.blocks, *self.unusable])

    def _one(self, name: str, row: Row) -> str:
        if not (matches := self._names.matches(name)):
            cut = " Only its first files were read, as it is large." if self.is_cut else ""
            nearest = ", ".join(self._names.nearest(name))
            raise row.error(f"{self.folder} has no file {name!r}. The nearest are: {nearest}.{cut}")
        if not (usable := [match for match in matches if match in self.blocks]):
            raise row.error(self.unusable[matches[0]])
        # A document is often kept both as Word and as PDF.
        if len(set(map(without_suffix, usable))) > 1:
            raise row.error(f"{name!r} could be {' or '.join(usable[:5])}. Give one of those names.")
        return min(usable, key=lambda match: match.lower().endswith(".pdf"))


class _Reading:
    def __init__(self) -> None:
        self.blocks: dict[str, list[Block]] = {}
        self.unusable: dict[str, str] = {}
        self.notes: list[str] = []
        self.room = MOST_CHARACTERS

    def add(self, path: Path, name: str) -> None:
        """A file that turns out to be broken adds nothing."""
        notes: list[str] = []
        blocks, cost = read_blocks(path, self.room, notes.append)
        taken, room = [], self.room
        for block in blocks:
            taken.append(block._replace(text=block.text[: room // cost + 1].rstrip() or block.text))
            if (room := room - cost * len(block.text)) <= 0:
                break
        if taken:
            self.blocks[name] = taken
        else:
            self.unusable[name] = f"{path} holds no text."
        self.notes += notes
        self.room = room

    def add_folder(self, folder: Path, skipped: Skipped) -> None:
        for path in walk(folder, skipped):
            name = unicodedata.normalize("NFC", encodable(path.relative_to(folder).as_posix()))
            try:
                self.add(path, name)
            except UsageError as error:
                self.unusable[name] = str(error)
                if isinstance(error, NotTextError):
                    skipped.add("binary (export any text in them as UTF-8)", name)
                else:
                    skipped.add("unusable", error)
            if self.room <= 0:
                return


def read_files(path: Path, warn: Callable[[str], None]) -> Files:
    reading, skipped = _Reading(), Skipped()
    if is_folder := os.path.isdir(path):  # noqa: PTH112
        reading.add_folder(path, skipped)
    else:
        reading.add(path, encodable(path.name))
    notes = reading.notes
    if not reading.blocks:
        fix = f"{path} holds no text. Name text, Markdown, code, HTML, JSONL, PDF or Word."
        raise UsageError(" ".join([fix, *skipped.notes()]))
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"There are {len(notes) - _MOST_NOTES:,} more such notes on files in {path}."]
    if reading.room <= 0:
        size = sum(len(block.text) for file in reading.blocks.values() for block in file)
        notes.append(f"{path} is large, so only its first {size:,} characters are used.")
    for note in (*skipped.notes(), *notes):
        warn(encodable(note))
    return Files(path if is_folder else path.parent, reading.blocks, reading.unusable, reading.room <= 0)
