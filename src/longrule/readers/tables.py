"""CSV and TSV as spreadsheets save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from longrule.core.errors import UsageError
from longrule.readers.text import MAX_BYTES, line_error

MAX_TITLE_ROWS = 50
MAX_COLUMNS = 16_384
"""As many as a spreadsheet has."""

IsHeader = Callable[[Sequence[str]], bool]

_OPEN_QUOTE = (
    'the quote that opens a cell is not closed at its end. Close it, and write a quote inside as "".'
)


def table_rows(
    text: str, path: Path, is_header: IsHeader, expected: str, warn: Callable[[str], None]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row below the header, with the line on which it starts. Blank rows are left out."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
    declared = re.match(r'\s*"?sep=([^\n"])"?[,;\t]*\n', text, re.IGNORECASE)
    lines, start = io.StringIO(text).readlines(), declared[0].count("\n") if declared else 0
    found = []
    for delimiter in declared[1] if declared else ",\t;|":
        # With the wrong delimiter, quotes do not pair up.
        with suppress(UsageError):
            for above, (line, cells) in enumerate(
                islice(_rows(lines, start, delimiter, path), MAX_TITLE_ROWS + 1)
            ):
                if is_header(cells):
                    found.append((line, -len(cells), above, delimiter))
    if not found:
        first = "".join(lines[start:]).lstrip().partition("\n")[0][:80]
        raise UsageError(
            f"{path} has no header row; it starts with {first!r}. Add one that names {expected}."
        )
    line, _, titles, delimiter = min(found)
    if titles:
        warn(title_note(path, line))
    rows = _rows(lines, line - 1, delimiter, path)
    names = column_names(header := next(rows)[1])
    for line, cells in rows:
        if any(cell.strip() for cell in cells[len(names) :]):
            fix = f"Put double quotes around each cell that holds {delimiter!r}."
            raise line_error(
                path, line, f"the row has {len(cells)} cells, but the header has {len(names)}. {fix}"
            )
        if _holds_rows(cells, delimiter, len(names)):
            raise line_error(path, line, f"{_OPEN_QUOTE} If the cell does hold the rows below, use JSONL.")
        # Files that were joined repeat their header.
        if [cell.strip("\ufeff") for cell in cells] != header:
            yield line, dict(zip(names, cells + [""] * len(names), strict=False))


def title_note(path: Path, line: int) -> str:
    return f"{path}: the header is on line {line}, and the text above it is not used."


def column_names(header: Sequence[str]) -> list[str]:
    """Distinct, so that no cell hides another."""
    names, seen = [], Counter[str]()
    for number, cell in enumerate(header, 1):
        name = " ".join(cell.split()) or f"column {number}"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def _holds_rows(cells: Sequence[str], delimiter: str, columns: int) -> bool:
    """A later stray quote, as in 6", closes an open one: valid CSV, in which a cell has swallowed whole rows."""
    # Not the punctuation of prose or of a number, nor indentation.
    seam = re.compile(rf"(?<!\s)(?!(?<=\d),\d{{3}}\b){re.escape(delimiter)}(?! )")
    counts = ([len(seam.findall(line)) for line in cell.split("\n") if line.strip()] for cell in cells)
    return columns > 2 and any(each[:1] == [0] and set(each[1:]) == {columns - 1} for each in counts)


def _rows(lines: Sequence[str], at: int, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    padding = re.compile(rf'" +(?={re.escape(delimiter)}|$)', re.MULTILINE)
    while at < len(lines):
        reader = csv.reader(
            map(lines.__getitem__, range(at, len(lines))), delimiter=delimiter, skipinitialspace=True
        )
        cells, end = next(reader), at + reader.line_num
        try:
            next(csv.reader((padding.sub('"', line) for line in lines[at:end]), reader.dialect, strict=True))
        except csv.Error:
            # Typed by hand, or written with no quoting at all, as TSV often is.
            cells, end = lines[at].rstrip("\n").split(delimiter), at + 1
            if delimiter != "\t" and any(cell.count('"') % 2 for cell in cells):
                raise line_error(path, at + 1, _OPEN_QUOTE) from None
        if len(cells) > MAX_COLUMNS:
            raise line_error(path, at + 1, f"over {MAX_COLUMNS:,} cells. Check that it is a table.")
        if any(cell.strip() for cell in cells):
            yield at + 1, cells
        at = end
