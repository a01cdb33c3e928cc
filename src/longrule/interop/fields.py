"""The fields that prompts and predictions share, and what a prompt's text shows of its protocol."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from longrule.core.records import TaskEntry
from longrule.core.text import storable
from longrule.readers.rows import Row, read_rows
from longrule.tasks import wording

_EDGE = 2000
"""Characters at either end of a prompt, which hold its template and its answer prefix."""
_FIELD = re.compile(r"\\\{\w+\\\}")


def pattern(*texts: str) -> str:
    """Matches any of RULER's strings, whatever their fields hold."""
    return "|".join(_FIELD.sub(lambda _: r"[^\n]+?", re.escape(text)) for text in texts)


_PREFIXES = pattern(
    wording.NIAH_ONE_PREFIX,
    wording.NIAH_MANY_PREFIX,
    wording.VT_PREFIX.rstrip(),
    wording.CWE_PREFIX,
    wording.FWE_PREFIX,
    wording.QA_PREFIX,
)
_LAST_PREFIX = re.compile(rf"(?:{_PREFIXES}) ?\Z")
_PREFIX_IN_TURN = re.compile(rf"[?.](?:{_PREFIXES})")
_HEAD = re.compile(
    pattern(
        wording.NIAH_ONE_HEAD[:40],
        wording.NIAH_MANY_HEAD[:40],
        *(head[:40] for head in (wording.VT_HEAD, wording.CWE_HEAD, wording.FWE_HEAD, wording.QA_HEAD)),
    )
)
_MARKUP = re.compile(r"<[|\uff5c][^\s|]{1,40}[|\uff5c]>|\[/?INST\]|<(?:start|end)_of_turn>")


def split_prefix(text: str) -> tuple[str, str]:
    """Older files end `input` with the answer prefix."""
    found = _LAST_PREFIX.search(text, max(0, len(text) - _EDGE))
    return (text[: found.start()], found[0]) if found else (text, "")


def has_prefix_in_turn(body: str) -> bool:
    return bool(_PREFIX_IN_TURN.search(body[-400:]))


def has_template(body: str) -> bool:
    """It has chat markup, or something stands before RULER's instruction."""
    head = _HEAD.search(body, 0, _EDGE)
    return bool((head and body[: head.start()].strip()) or _MARKUP.search(body[:200] + body[-200:]))


def jsonl_rows(path: Path, name: str, expected: str, warn: Callable[[str], None]) -> Iterator[Row]:
    """Rows that have the field `name`, with their numbers as text."""
    return read_rows(path, lambda names: name in names, expected, warn, tables=False)


def text_of(row: Row, name: str, value: Any) -> str:
    if value is not None and not isinstance(value, str):
        raise row.error(f"{name} is not text. Write it as one string.")
    return value or ""


def answers_of(row: Row, value: Any, name: str = "outputs") -> tuple[str, ...]:
    """The row was read with its numbers as text."""
    if isinstance(value, str) and re.match(r"""\[\s*['"]""", value):
        raise row.error(f'{name} is a list inside a string. Write it as ["a", "b"], without outer quotes.')
    answers = value if isinstance(value, list) else [value]
    # An empty reference would be found in every reply.
    if not answers or not all(isinstance(answer, str) and answer.strip() for answer in answers):
        raise row.error(f'{name} is missing or holds an empty answer. Give the references, as ["a", "b"].')
    return tuple(map(storable, answers))


def count_of(row: Row, name: str, value: Any) -> int:
    """0 where the row does not say: NVIDIA writes -1 then."""
    if value in (None, ""):
        return 0
    if not (isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,12}(\.0*)?", value.strip())):
        raise row.error(f"{name} is not a whole number. Write it in tokens, as 4096.")
    return max(0, int(float(value)))


def with_answer_counts(entry: TaskEntry, counts: set[int]) -> TaskEntry:
    """A file may bear the name of a RULER task and hold another. The number of answers can show that."""
    s = entry.settings
    usual = {
        "niah": s.get("num_needle_q", 0) * s.get("num_needle_v", 0),
        "variable_tracking": s.get("num_hops", 0) + 1,
        "common_words_extraction": s.get("num_cw"),
        "freq_words_extraction": 3,
    }.get(entry.family)
    if usual is None or not (odd := counts - {usual}):
        return entry
    return entry.model_copy(update={"changed": entry.changed | {"answers": f"{max(odd)}, not {usual}"}})
