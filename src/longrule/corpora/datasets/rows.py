"""A data set's rows, each to be read alone. Parquet cannot do that, so a file is unpacked into the cache once."""

import json
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock
from pydantic import ValidationError

from longrule.core.errors import LongruleError, UsageError, first_line
from longrule.core.samples import Message
from longrule.core.seeds import digest
from longrule.corpora.folders import cache_folder
from longrule.readers.parquet import parquet_rows


class Problem(NamedTuple):
    """What a row asks, and where its makers file it."""

    task: str
    length: int
    """Its bin, or 0 if it is in none."""
    size: int
    """In the makers' measure."""
    answers: tuple[str, ...]
    messages: list[Message]


class PackedRow(NamedTuple):
    sha256: str
    task: str
    length: int
    size: int
    answers: tuple[str, ...]
    pack: Path
    number: int

    def messages(self) -> list[Message]:
        ((packed,),) = _select(self.pack, "SELECT messages FROM prompts WHERE rowid = ?", self.number)
        return [Message(*each) for each in json.loads(zlib.decompress(packed))]


def rows_of(
    path: Path, name: str, parse: Callable[[dict[str, Any]], Problem], on_slow: Callable[[], None]
) -> list[PackedRow]:
    """`name` must change with the file's bytes, and with `parse`."""
    pack = cache_folder() / "rows" / f"{name}.sqlite"
    try:
        if not pack.exists():
            pack.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(pack.with_suffix(".lock")):
                if not pack.exists():
                    on_slow()
                    _unpack(_problems(path, parse), pack)
    except (OSError, sqlite3.Error) as error:
        raise LongruleError(
            f"Cannot unpack {path.name} into {pack.parent}: {first_line(error)}. "
            "Make room or allow writing there, or choose another folder with LONGRULE_CACHE."
        ) from None
    return [
        PackedRow(sha256, task, length, size, tuple(json.loads(answers)), pack, number)
        for sha256, task, length, size, answers, number in _select(pack, "SELECT *, rowid FROM rows")
    ]


def _select(pack: Path, query: str, *values: int) -> list[Any]:
    try:
        with closing(sqlite3.connect(f"{pack.resolve().as_uri()}?immutable=1&mode=ro", uri=True)) as base:
            return base.execute(query, values).fetchall()
    except sqlite3.Error as error:
        raise LongruleError(f"{pack} is damaged: {error}. Delete it, and repeat the command.") from None


def _problems(path: Path, parse: Callable[[dict[str, Any]], Problem]) -> Iterator[Problem]:
    for number, row in enumerate(parquet_rows(path), 1):
        try:
            yield parse(row)
        except ValidationError as error:
            fault = error.errors()[0]
            where = "".join(f", {column}" for column in fault["loc"][:1])
            raise UsageError(
                f"{path}, row {number}{where}: {fault['msg'].removeprefix('Value error, ')}. "
                "A copy needs the columns of the hub's file."
            ) from None


def _unpack(problems: Iterator[Problem], pack: Path) -> None:
    draft = pack.with_suffix(".part")
    draft.unlink(missing_ok=True)
    try:
        with closing(sqlite3.connect(draft)) as base, base:
            base.execute("PRAGMA journal_mode = OFF")
            base.execute("CREATE TABLE rows (sha256, task, length, size, answers)")
            base.execute("CREATE TABLE prompts (messages)")
            for problem in problems:
                answers, text = json.dumps(problem.answers), json.dumps(problem.messages)
                facts = digest(answers + text), problem.task, problem.length, problem.size, answers
                base.execute("INSERT INTO rows VALUES (?, ?, ?, ?, ?)", facts)
                base.execute("INSERT INTO prompts VALUES (?)", [zlib.compress(text.encode(), 1)])
        draft.replace(pack)
    finally:
        draft.unlink(missing_ok=True)
