"""The text field of JSON rows."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from longrule.core.errors import UsageError
from longrule.corpora.own.blocks import Block, guessed
from longrule.readers.rows import Row, json_rows

_USUAL = {"text", "content", "contents", "body", "document", "page_content", "passage", "context", "article"}
_ROWS_TO_JUDGE = 1000
_FIRST_ROWS = 3
"""The very first may lack its text."""
_NEARLY_ALL = 0.8


def record_blocks(text: str, path: Path, warn: Callable[[str], None]) -> Iterator[Block]:
    rows = json_rows(text, path, _has_usual_name)
    first = list(islice(rows, _ROWS_TO_JUDGE))
    if not first:
        return
    field = _text_field(first, path)
    warn(f'{path}: the haystack is taken from the field "{field}".')
    lacking = []
    for row in chain(first, rows):
        if (value := _texts(row).get(field)) is None:
            lacking.append(row.line)
        else:
            yield from guessed(value)
    if lacking:
        warn(
            f'{path}: skipped {len(lacking):,} rows with no text in "{field}", the first on line {lacking[0]}.'
        )


def holds_documents(text: str, path: Path) -> bool:
    """Whether a .json file is rows of text, and not settings or other data."""
    try:
        first = islice(json_rows(text, path, _has_usual_name), _FIRST_ROWS)
        return any(_has_usual_name(list(_texts(row))) for row in first)
    except UsageError:
        return False


def _has_usual_name(names: Sequence[str]) -> bool:
    return any(name.strip().lower() in _USUAL for name in names)


def _texts(row: Row) -> dict[str, str]:
    texts = {}
    for name, value in row.values.items():
        if isinstance(value, str):
            texts[name.strip().lower()] = value
        elif isinstance(value, list) and value and all(isinstance(item, str) for item in value):
            texts[name.strip().lower()] = "\n\n".join(value)
    return texts


def _text_field(rows: Sequence[Row], path: Path) -> str:
    sizes = Counter[str]()
    for row in rows:
        sizes.update({name: len(text) for name, text in _texts(row).items() if text.strip()})
    if not sizes:
        raise UsageError(f'{path} has no field with text. Give each row a string named "text".')
    # A usual name is no evidence if another field holds nearly all the text.
    largest, size = sizes.most_common(1)[0]
    usual = [name for name in sizes if name in _USUAL]
    if size >= _NEARLY_ALL * sizes.total():
        return largest
    if len(usual) == 1:
        return usual[0]
    names = " or ".join(f'"{name}"' for name in (usual or [name for name, _ in sizes.most_common(5)]))
    raise UsageError(
        f'{path}: the text could be in {names}. Name the right one "text", and rename the others.'
    )
