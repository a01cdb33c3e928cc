"""The one reader of users' rows: JSONL, JSON, CSV, TSV and Excel, told apart by content."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from longrule.core.errors import UsageError
from longrule.readers.json_values import value_at, without_repeats
from longrule.readers.office import office_kind
from longrule.readers.tables import IsHeader, table_rows
from longrule.readers.text import NotTextError, line_error, read_pieces, unfenced
from longrule.readers.workbooks import workbook_rows

MAX_ROWS = 10**6

_JSON_START = re.compile(r"""\s*(?:(?:\#|//|```|/\*)[^\n]*+\s*)*+(?:\{|\[\s*[\[\]{"])""")
# What stands between rows. Files that were joined keep their byte-order marks.
_GAP = re.compile(r"[\s,\[\]\ufeff]*")
_TOKEN = re.compile(r"[^\s,:]")


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    """On which it starts, from 1."""
    values: dict[str, Any]
    """By field or column name, as spelled in the file. A table's values are all strings."""

    def error(self, problem: str) -> UsageError:
        return line_error(self.path, self.line, problem)


def read_rows(
    path: Path, is_header: IsHeader, expected: str, warn: Callable[[str], None], *, tables: bool = True
) -> Iterator[Row]:
    """The file's rows in order, with numbers as text, so that 3.10 does not become 3.1.

    `is_header` knows a row's names, which finds them below title rows or inside `{"data": [...]}`.
    `expected` says them in words.
    """
    if tables and office_kind(path) == "workbook":
        yield from (Row(path, line, cells) for line, cells in workbook_rows(path, is_header, expected, warn))
        return
    pieces = read_pieces(path, warn)
    try:
        text = unfenced(next(pieces)[1])
    except NotTextError as error:
        raise NotTextError(f"{error} In a spreadsheet, save as CSV UTF-8.") if tables else error from None
    if not text or text.isspace():
        raise UsageError(f"{path} is empty. It needs rows with {expected}.")
    if tables and not _JSON_START.match(text):
        rows = (Row(path, line, cells) for line, cells in table_rows(text, path, is_header, expected, warn))
    else:
        pieces = chain([(1, text)], pieces)
        rows = (row for line, piece in pieces for row in json_rows(piece, path, is_header, str, line))
    for count, row in enumerate(rows, 1):
        if count > MAX_ROWS:
            raise row.error(f"over the limit of {MAX_ROWS:,} rows. Use a part of the file.")
        yield row


def json_rows(
    text: str, path: Path, is_header: IsHeader, number: type[str] | None = None, first: int = 1
) -> Iterator[Row]:
    """Objects one after another, or in a list, which may be the one list of objects in an outer object."""
    decoder = json.JSONDecoder(
        object_pairs_hook=without_repeats,
        parse_int=number,
        parse_float=number,
        # Python and pandas write NaN for a missing value.
        parse_constant=lambda name: None if name == "NaN" else (number or float)(name),
    )
    text, line, counted, end, open_lists = unfenced(text).rstrip(), first, 0, 0, 0
    while gap := _GAP.match(text, end):
        open_lists += gap[0].count("[") - gap[0].count("]")
        line, counted = line + text.count("\n", counted, gap.end()), gap.end()
        if gap.end() == len(text):
            break
        if text[gap.end()] not in "{#/`<'":
            raise line_error(
                path, line, 'the row is not a JSON object. Write each row as {"name": value, ...}.'
            )
        value, end = value_at(text, gap.end(), decoder, path, first)
        lists = [name for name, v in value.items() if isinstance(v, list) and v and isinstance(v[0], dict)]
        if (
            end == len(text)
            and gap.start() == open_lists == 0
            and len(lists) == 1
            and not is_header(list(value))
        ):
            end, stop = _member(text, gap.end(), list(value).index(lists[0]), decoder)
            text = text[:stop]
        else:
            yield Row(path, line, value)
    if open_lists:
        raise line_error(path, line, "the list is not closed. Copy the file again if it was cut short.")


def _member(text: str, start: int, index: int, decoder: json.JSONDecoder) -> tuple[int, int]:
    """Where a value starts and ends, in an object that is known to be valid."""
    end = start + 1
    for _ in range(2 * index + 2):
        start = next(_TOKEN.finditer(text, end)).start()
        end = decoder.raw_decode(text, start)[1]
    return start, end
