"""CSV and TSV as spreadsheets save them.

The `csv` module is not used: it has one size limit for the whole process, and it either refuses a
space after a quote or lets an open quote swallow the rows below.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from longrule.core.errors import UsageError

MAX_TITLE_ROWS = 50
MAX_COLUMNS = 16_384
"""As many as a spreadsheet has."""

IsHeader = Callable[[Sequence[str]], bool]

_DELIMITERS = ",\t;|"
_DECLARED = re.compile(r'\s*"?sep=([^\n"])"?[,;\t]*\n', re.IGNORECASE)


def table_rows(
    text: str, path: Path, is_header: IsHeader, expected: str, warn: Callable[[str], None]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row below the header, with the line on which it starts. Blank rows are left out."""
    declared = _DECLARED.match(text)
    start = declared.end() if declared else 0
    found = _find_header(text, start, declared[1] if declared else _DELIMITERS, path, is_header)
    if found is None:
        first = text[start:].lstrip().partition("\n")[0][:80]
        raise UsageError(
            f"{path} has no header row; it starts with {first!r}. Add one that names {expected}."
        )
    titles, delimiter = found
    rows = islice(_rows(text, start, delimiter, path), titles, None)
    header_line, header = next(rows)
    if titles:
        warn(f"{path}: the header is on line {header_line}, and the text above it is not used.")
    names = _names(header)
    for line, cells in rows:
        if any(cell.strip() for cell in cells[len(names) :]):
            raise UsageError(
                f"{path}, line {line}: the row has {len(cells)} cells, but the header has {len(names)}. "
                f"Put double quotes around each cell that holds {delimiter!r}."
            )
        # Files that were joined repeat their header.
        if [cell.strip("\ufeff") for cell in cells] != header:
            yield line, dict(zip(names, cells + [""] * len(names), strict=False))


def _find_header(
    text: str, start: int, delimiters: str, path: Path, is_header: IsHeader
) -> tuple[int, str] | None:
    """How many rows stand above the header, and the delimiter."""
    found = []
    for delimiter in delimiters:
        # With the wrong delimiter, quotes do not pair up.
        with suppress(UsageError):
            rows = islice(_rows(text, start, delimiter, path), MAX_TITLE_ROWS + 1)
            for above, (line, cells) in enumerate(rows):
                if is_header(cells):
                    found.append((line, -len(cells), above, delimiter))
                    break
    return min(found)[2:] if found else None


def _names(header: Sequence[str]) -> list[str]:
    """Distinct, so that no cell hides another."""
    names, seen = [], Counter[str]()
    for number, cell in enumerate(header, 1):
        name = " ".join(cell.split()) or f"column {number}"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def _rows(text: str, at: int, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    stop = re.escape(delimiter) + r"\n"
    pattern = re.compile(rf'(?: *"((?:[^"]++|"")*+)" *|([^{stop}]*+))([{stop}]|\Z)')
    line, start = 1 + text.count("\n", 0, at), at
    cells: list[str] = []
    for match in pattern.finditer(text, at):
        quoted, plain, end = match.groups()
        # Many programs write TSV with no quoting at all.
        if quoted is None and delimiter != "\t" and plain.lstrip().startswith('"') and plain.count('"') % 2:
            raise UsageError(
                f"{path}, line {line + text.count(chr(10), start, match.start())}: the quote that opens "
                f'{plain[:30]!r} is not closed at the end of its cell. Close it, and write a quote inside as "".'
            )
        cells.append(plain if quoted is None else quoted.replace('""', '"'))
        if len(cells) > MAX_COLUMNS:
            raise UsageError(f"{path}, line {line}: over {MAX_COLUMNS:,} cells. Check that it is a table.")
        if end != delimiter:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line, start, cells = line + text.count("\n", start, match.end()), match.end(), []
