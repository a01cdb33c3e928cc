"""The one reader of users' rows: JSONL, JSON, CSV and TSV, told apart by content.

The limits are those of `text` (bytes a file, levels of JSON) and `tables` (columns, title rows).
A cell may be as long as the file.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from longrule.core.errors import UsageError
from longrule.readers.tables import IsHeader, table_rows
from longrule.readers.text import MAX_NESTING, NotTextError, json_fix, nests_too_deep, read_pieces, unfenced

MAX_ROWS = 10**6

_JSON_START = re.compile(r"""\s*(?:(?:\#|//|```|/\*)[^\n]*+\s*)*+(?:\{|\[\s*[\[\]{"])""")
# Files that were joined keep their byte-order marks.
_GAP = re.compile(r"[\s,\ufeff]*")
_COLON = re.compile(r"\s*:\s*")


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    """On which it starts, from 1."""
    values: dict[str, Any]
    """By field or column name, as spelled in the file. A table's values are all strings."""

    def error(self, problem: str) -> UsageError:
        return UsageError(f"{self.path}, line {self.line}: {problem}")


def read_rows(
    path: Path,
    is_header: IsHeader,
    expected: str,
    warn: Callable[[str], None],
    *,
    numbers_as_text: bool = False,
) -> Iterator[Row]:
    """The file's rows in order.

    `is_header` knows a row's names, which finds them below title rows or inside `{"data": [...]}`.
    `expected` says them in words. `numbers_as_text` keeps 3.10 from becoming 3.1.
    """
    pieces = read_pieces(path, warn)
    try:
        _, text = next(pieces)
    except NotTextError as error:
        raise NotTextError(f"{error} In a spreadsheet, save as CSV UTF-8.") from None
    text = unfenced(text)
    if not text or text.isspace():
        raise UsageError(f"{path} is empty. It needs rows with {expected}.")
    if _JSON_START.match(text):
        readers = (
            _JsonRows(piece, path, numbers_as_text, line) for line, piece in chain([(1, text)], pieces)
        )
        return _limited(row for reader in readers for row in reader.rows(is_header))
    return _limited(
        Row(path, line, cells) for line, cells in table_rows(text, path, is_header, expected, warn)
    )


def json_rows(text: str, path: Path, is_header: IsHeader, *, numbers_as_text: bool = False) -> Iterator[Row]:
    """Objects one after another, or in a list, which may be the one list of objects in an outer object."""
    return _JsonRows(unfenced(text), path, numbers_as_text).rows(is_header)


def _limited(rows: Iterator[Row]) -> Iterator[Row]:
    for count, row in enumerate(rows, 1):
        if count > MAX_ROWS:
            raise row.error(f"over the limit of {MAX_ROWS:,} rows. Use a part of the file.")
        yield row


class _RepeatedNameError(Exception):
    """An object has a name twice, of which `json` would keep only the last."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(values := dict(pairs)) < len(pairs):
        raise _RepeatedNameError(Counter(name for name, _ in pairs).most_common(1)[0][0])
    return values


class _JsonRows:
    def __init__(self, text: str, path: Path, numbers_as_text: bool, first_line: int = 1) -> None:
        self._text = text
        self._path = path
        self._counted, self._line = 0, first_line
        number = str if numbers_as_text else None
        # Python and pandas write NaN for a missing value.
        self._decoder = json.JSONDecoder(
            object_pairs_hook=_object,
            parse_int=number,
            parse_float=number,
            parse_constant=lambda name: None if name == "NaN" else (number or float)(name),
        )

    def rows(self, is_header: IsHeader) -> Iterator[Row]:
        at = first = self._skip(0)
        while at < len(self._text):
            if self._text[at] == "[":
                end = yield from self._list(at)
            else:
                value, end = self._value(at)
                alone = at == first and self._skip(end) == len(self._text)
                if alone and (name := _wrapped(value, is_header)) is not None:
                    yield from self._list(self._member(at, name))
                else:
                    yield self._row(at, value)
            at = self._skip(end)

    def _list(self, start: int) -> Generator[Row, None, int]:
        at = self._skip(start + 1)
        while not self._text.startswith("]", at):
            value, end = self._value(at)
            yield self._row(at, value)
            at = self._skip(end)
        return at + 1

    def _member(self, start: int, wanted: str) -> int:
        """Where the value of that name starts, in an object that is known to be valid."""
        end = start + 1
        while True:
            name, end = self._value(self._skip(end))
            at = self._skip(end, _COLON)
            if name == wanted:
                return at
            end = self._value(at)[1]

    def _row(self, at: int, value: Any) -> Row:
        if not isinstance(value, dict):
            raise self._error(at, 'the row is not an object. Write each row as {"name": value, ...}.')
        return Row(self._path, self._line_of(at), value)

    def _value(self, at: int) -> tuple[Any, int]:
        try:
            value, end = self._decoder.raw_decode(self._text, at)
            if not nests_too_deep(value):
                return value, end
        except json.JSONDecodeError as error:
            raise self._invalid(at, error) from None
        except _RepeatedNameError as error:
            raise self._error(at, f'"{error}" is there twice. Keep one, or use a list.') from None
        except ValueError:
            raise self._error(at, "a number has too many digits. Put it in quotes.") from None
        except RecursionError:
            pass
        raise self._error(at, f"nested over {MAX_NESTING} levels deep. Check that it is the right file.")

    def _invalid(self, at: int, error: json.JSONDecodeError) -> UsageError:
        # The decoder notices a row that was cut short only on the next one.
        if error.pos > at and (error.pos == len(self._text) or self._text.startswith("\n{", error.pos - 1)):
            return self._error(at, "the JSON that starts here is not closed. Complete or remove it.")
        return UsageError(
            f"{self._path}, line {self._line_of(error.pos)}: not valid JSON at column {error.colno}: "
            f"{error.msg.removesuffix(' at')}. {json_fix(self._text, error)}"
        )

    def _error(self, at: int, problem: str) -> UsageError:
        return Row(self._path, self._line_of(at), {}).error(problem)

    def _line_of(self, at: int) -> int:
        """Places are asked for in order, so each line is counted once."""
        self._counted, self._line = at, self._line + self._text.count("\n", self._counted, at)
        return self._line

    def _skip(self, at: int, gap: re.Pattern[str] = _GAP) -> int:
        match = gap.match(self._text, at)
        return match.end() if match else at


def _wrapped(value: Any, is_header: IsHeader) -> str | None:
    """The name of the list of rows, if the value is not a row itself."""
    if not isinstance(value, dict) or is_header(list(value)):
        return None
    lists = [name for name, v in value.items() if isinstance(v, list) and v and isinstance(v[0], dict)]
    return lists[0] if len(lists) == 1 else None
