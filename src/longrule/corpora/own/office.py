"""The text of a Word file, with its tracked changes accepted, and of a workbook."""

import re
from collections.abc import Iterator
from pathlib import Path

from longrule.corpora.own.blocks import Block, code
from longrule.corpora.own.html import html_blocks
from longrule.readers.office import unpacked
from longrule.readers.workbooks import read_sheets

_TABLE_ROW = re.compile(r"<tr>.*?</tr>", re.DOTALL)
_RAISED = re.compile(r"(?<=\d)(?=(?:</?(?:strong|em)>)*<sup>(?:<\w+>)*[-\u2212]?\d)")
_NEXT_CELL = re.compile(r"</t[dh]>(?=<t[dh])")


def word_blocks(path: Path) -> Iterator[Block]:
    with unpacked(path, "Word file") as copy:
        import mammoth

        page = mammoth.convert_to_html(copy, convert_image=lambda _: [], include_embedded_style_map=False)
    # Without their looks, 10 to the 6 would read as 106, and a price beside its struck one as one number.
    marked = re.sub("</?s>", "~~", _RAISED.sub("^", page.value))
    return html_blocks(_TABLE_ROW.sub(_on_one_line, marked))


def workbook_blocks(path: Path) -> Iterator[Block]:
    for title, rows in read_sheets(path).items():
        if rows:
            yield from code("\n".join([title, *(" | ".join(cells) for _, cells in rows)]))


def _on_one_line(row: re.Match[str]) -> str:
    """A cell means little without the others of its row."""
    return _NEXT_CELL.sub(r" | \g<0>", re.sub("</?p>", " ", row[0]))
