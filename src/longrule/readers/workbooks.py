"""The table in an Excel workbook, with each cell as the sheet shows it."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime, time
from decimal import ROUND_HALF_UP, Context, Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from longrule.core.errors import UsageError
from longrule.readers.office import MOST_UNPACKED, over_limit, unpacked
from longrule.readers.tables import MAX_TITLE_ROWS, IsHeader, column_names, title_note

_MOST_ROWS = 2**20
_DIGITS = re.compile(r"[0#?][0#?,]*(?:\.([0#?]+))?")
_LAYOUT = re.compile(r"[_*].|\[(?!\$)[^\]]*\]|\[\$|-[0-9A-Fa-f]+\]|[\]\"\\]")
"""In a number format: padding, colours, locales and quotes."""

Rows = list[tuple[int, list[str]]]


def workbook_rows(
    path: Path, is_header: IsHeader, expected: str, warn: Callable[[str], None]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Of the first sheet that has the header. Blank rows are left out."""
    sheets = read_sheets(path)
    tables = {
        title: at
        for title, rows in sheets.items()
        for at in islice((at for at, row in enumerate(rows[: MAX_TITLE_ROWS + 1]) if is_header(row[1])), 1)
    }
    if not tables:
        first = ", ".join(next((rows[0][1] for rows in sheets.values() if rows), []))[:80]
        raise UsageError(
            f"{path} has no sheet with a header row; it starts with {first!r}. Add one that names {expected}."
        )
    (title, at), *others = tables.items()
    if others:
        left = ", ".join(f'"{name}"' for name, _ in others)
        warn(f'{path}: only the sheet "{title}" is read. To use the rows of {left}, move them there.')
    (line, header), *rows = sheets[title][at:]
    if at:
        warn(title_note(path, line))
    names = column_names(header + [""] * max([0, *(len(cells) - len(header) for _, cells in rows)]))
    for line, cells in rows:
        if cells != header:
            yield line, dict(zip(names, cells + [""] * (len(header) - len(cells)), strict=False))


def read_sheets(path: Path) -> dict[str, Rows]:
    """The visible sheets by title, and their rows that hold something, with their numbers."""
    sheets: dict[str, Rows] = {}
    # One shared string can stand in every cell, and one far cell makes a row of thousands.
    room = MOST_UNPACKED
    with unpacked(path, "workbook") as copy:
        import openpyxl

        for sheet in openpyxl.load_workbook(
            copy, read_only=True, data_only=True, keep_links=False
        ).worksheets:
            if sheet.sheet_state != "visible":
                continue
            sheet.reset_dimensions()  # other programs than Excel often state them wrongly
            rows = sheets[sheet.title] = []
            for line, row in enumerate(islice(sheet.iter_rows(), _MOST_ROWS), 1):
                cells = ["" if cell.value is None else _shown(cell.value, cell.number_format) for cell in row]
                if (room := room - 4 * (1 + len(cells)) - sum(map(len, cells))) < 0:
                    raise over_limit(path)
                if filled := [place for place, cell in enumerate(cells) if cell.strip()]:
                    rows.append((line, cells[: filled[-1] + 1]))
    return sheets


def _shown(value: Any, form: str) -> str:
    match value:
        case bool():
            return str(value).upper()
        case int() | float():
            return _number(value, _LAYOUT.sub("", form.split(";")[0]))
        case datetime() if "h" in form.lower() and value.time() != time():
            return f"{_day(value, 'dy')} {_shown(value.time(), form)}"
        case date():
            return _day(value, re.sub(r'\[[^\]]*\]|"[^"]*"', "", form).lower())
        case time():
            return value.isoformat("seconds" if value.second else "minutes").removeprefix("0")
    from openpyxl.utils.escape import unescape

    return str(unescape(str(value)))  # Excel stores a carriage return as _x000D_


def _day(value: date, form: str) -> str:
    """With the month's name, as digits alone are read two ways. Excel makes up the parts that were not typed."""
    parts: Sequence[tuple[object, bool]] = (
        (value.day, "d" in form),
        (f"{value:%B}", True),
        (value.year, "y" in form),
    )
    return " ".join(str(part) for part, shown in parts if shown)


def _number(value: float, form: str) -> str:
    """So 0.15 is 15%, and 7 is 007, where the sheet says so."""
    digits = _DIGITS.search(form)
    if not digits or digits[0].endswith(",") or re.search(r"[0#?]|^[eE][+-]", form[digits.end() :]):
        return f"{value:.15g}"
    whole, places = digits[0].partition(".")[0], digits[1] or ""
    exact = Decimal(f"{abs(value):.15g}") * (100 if "%" in form else 1)
    rounded = exact.quantize(Decimal(10) ** -len(places), context=Context(400, ROUND_HALF_UP))
    before, _, after = f"{rounded:{',' if ',' in whole else ''}f}".partition(".")
    after = after.rstrip("0").ljust(places.count("0"), "0")
    text = f"{before.zfill(whole.count('0'))}.{after}".rstrip(".")
    return f"{'-' if value < 0 else ''}{form[: digits.start()]}{text}{form[digits.end() :]}".strip()
