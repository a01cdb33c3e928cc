"""Text and amounts, made fit to print."""

import csv
import io
import re
from collections.abc import Iterable

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_FORMULA = re.compile(r'(\A|;)(?=[\s"]*[=+\-@])')


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def format_tokens(count: float) -> str:
    """To three figures from a million on, in powers of ten."""
    for size, unit in ((1e9, "B"), (1e6, "M")):
        if count >= size * 0.9995:
            return f"{count / size:.3g}{unit}" if count < 999.5 * size else f"{count / size:,.0f}{unit}"
    return f"{count:,.0f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def format_dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.4f}"


def storable(text: str) -> str:
    """JSON cannot hold half a surrogate pair."""
    return text.encode("utf-8", "replace").decode()


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """A spreadsheet runs a cell that starts like a formula, and some split cells at a semicolon."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [_FORMULA.sub(r"\1'", cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue()


def encodable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which no tokenizer takes. It becomes U+FFFD."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
