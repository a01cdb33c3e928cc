"""`--haystack`: a file or a folder as running text."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from longrule.core.errors import UsageError
from longrule.core.text import encodable
from longrule.corpora.own.blocks import Block
from longrule.corpora.own.formats import read_blocks
from longrule.corpora.own.walk import Skipped, walk
from longrule.corpora.types import Prose, Source
from longrule.readers.text import NotTextError

MOST_CHARACTERS = 20_000_000
"""Some four million tokens. Fixed, so that the hash does not depend on the lengths of a run."""

_NOTE = "The haystack is your own text, so the scores are not comparable with published ones."
_MOST_NOTES = 10


class _Reading:
    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.notes: list[str] = []
        self.room = MOST_CHARACTERS

    def add(self, path: Path) -> None:
        """A file that turns out to be broken adds nothing."""
        notes: list[str] = []
        blocks, cost = read_blocks(path, self.room, notes.append)
        taken, room = [], self.room
        for block in blocks:
            taken.append(block._replace(text=block.text[: room // cost + 1].rstrip() or block.text))
            if (room := room - cost * len(block.text)) <= 0:
                break
        self.blocks += taken
        self.notes += notes
        self.room = room

    def add_folder(self, folder: Path, skipped: Skipped) -> None:
        for path in walk(folder, skipped):
            try:
                self.add(path)
            except NotTextError:
                skipped.add("binary (export any text in them as UTF-8)", path.relative_to(folder))
            except UsageError as error:
                skipped.add("unusable", error)
            if self.room <= 0:
                return


def read_haystack(path: Path, warn: Callable[[str], None]) -> Prose:
    reading, skipped = _Reading(), Skipped()
    if os.path.isdir(path):  # noqa: PTH112
        reading.add_folder(path, skipped)
    else:
        reading.add(path)
    blocks, notes = reading.blocks, reading.notes
    if not blocks:
        raise UsageError(
            " ".join(
                [f"{path} holds no text. Name text, Markdown, code, HTML, JSONL or PDF.", *skipped.notes()]
            )
        )
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"There are {len(notes) - _MOST_NOTES:,} more such notes on files in {path}."]
    if reading.room <= 0:
        size = sum(len(block.text) for block in blocks)
        notes.append(f"{path} is large, so only its first {size:,} characters are used.")
    for note in (*skipped.notes(), *notes):
        warn(encodable(note))
    digest = hashlib.sha256()
    for text, is_code in blocks:
        digest.update(f"{is_code:d}{len(text)}:{text}".encode())
    code = frozenset(number for number, block in enumerate(blocks) if block.is_code)
    return Prose(Source("essays", "own", digest.hexdigest(), _NOTE), tuple(b.text for b in blocks), code)
