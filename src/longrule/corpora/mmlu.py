"""MMLU as RULERv2 uses it: the test questions to ask, and the auxiliary ones as filler."""

import csv
import hashlib
import io
import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from longrule.core.collector import paused_collector
from longrule.core.errors import UsageError, first_line
from longrule.corpora.folders import Located
from longrule.corpora.types import LETTERS, Exam, Item, Source
from longrule.readers.text import line_error, read_text

_ASKED, _FILLER = "test", "auxiliary_train"
_LEAST_FILLER = 20
_OFFICIAL_FILLER = 99_842


@paused_collector()
def read_mmlu(located: Located) -> Exam:
    parts: dict[str, dict[str, str]] = {_ASKED: {}, _FILLER: {}}
    for part, item in (_unpacked if located.path.is_dir() else _packed)(located):
        parts[part].setdefault(item.text, item.letter)
    asked = [Item(*pair) for pair in parts[_ASKED].items()]
    filler = [Item(*pair) for pair in parts[_FILLER].items() if pair[0] not in parts[_ASKED]]
    if not asked or len(filler) < _LEAST_FILLER:
        raise UsageError(
            f"{located.path} has {len(asked):,} questions in {_ASKED}/*.csv and {len(filler):,} in {_FILLER}/*.csv. "
            "RULERv2 needs both of MMLU's folders, or its data.tar."
        )
    digest = hashlib.sha256(f"{len(asked)}\n".encode())
    for item in (*asked, *filler):
        digest.update(f"{item.letter}{item.text}\n".encode())
    if located.official:
        return Exam(Source("mmlu", "official", digest.hexdigest()), asked, filler)
    note = (
        f"MMLU is a copy with {len(filler):,} distinct filler questions. The official data.tar has "
        f"{_OFFICIAL_FILLER:,} in all, most of them long passages."
    )
    return Exam(Source("mmlu", "copy", digest.hexdigest(), note), asked, filler)


def _unpacked(located: Located) -> Iterator[tuple[str, Item]]:
    for path in (path for path in located.files if path.parent.name in (_ASKED, _FILLER)):
        lines = io.StringIO(read_text(path)).readlines()
        # A spreadsheet may save with semicolons or tabs. The first row ends with its answer.
        fitting = (each for each in ",;\t" if _is_question(next(_rows(lines, each, path), (0, []))[1]))
        yield from ((path.parent.name, item) for item in _items(lines, next(fitting, ","), path))


def _packed(located: Located) -> Iterator[tuple[str, Item]]:
    """In the order of the unpacked files, and a line at a time: one file is over 150 MB."""
    try:
        with tarfile.open(located.path) as archive:
            for member in sorted(archive, key=lambda member: member.name):
                name = PurePosixPath(member.name)
                wanted = name.parent.name in (_ASKED, _FILLER) and name.match("[!.]*.csv")
                if wanted and member.isfile() and (file := archive.extractfile(member)):
                    items = _items(io.TextIOWrapper(file, "utf-8-sig"), ",", located.path / name)
                    yield from ((name.parent.name, item) for item in items)
    except (tarfile.TarError, OSError, EOFError, UnicodeDecodeError) as error:
        raise UsageError(f"{located.path} cannot be read: {first_line(error)} Copy it again.") from None


def _items(lines: Iterable[str], delimiter: str, path: Path) -> Iterator[Item]:
    for line, cells in _rows(lines, delimiter, path):
        if not _is_question(cells):
            problem = "expected a question, four options and a letter from A to D, with no header row."
            raise line_error(path, line, problem)
        yield Item.of(cells[0], cells[1:5], cells[5].strip())


def _is_question(cells: list[str]) -> bool:
    return len(cells) > 5 and cells[5].strip() in LETTERS and not "".join(cells[6:]).strip()


def _rows(lines: Iterable[str], delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=delimiter)
    try:
        yield from ((reader.line_num, cells) for cells in reader if "".join(cells).strip())
    except csv.Error as error:
        raise line_error(path, reader.line_num, f"{error}. Check its quotes.") from None
