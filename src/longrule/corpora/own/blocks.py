"""Text as paragraphs of prose and blocks of code."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from longrule.core.text import encodable

# Terminal colour codes, control characters and marks of no width.
_INVISIBLE = re.compile(r"\x1b\[[\d;]*[mK]|[\x00-\x08\x0e-\x1f\x7f\xad\u200b\ufeff]")
# A small letter after a blank line continues a sentence, as across a page or in double-spaced text.
_PARAGRAPH_END = re.compile(r"\n[^\S\n]*+\n\s*+(?![a-z])")
_UNSPACED = "\u3001-\u30ff\u3400-\u9fff\uff01-\uff9f"
_WRAP = re.compile(rf"\n(?<=[{_UNSPACED}]\n)(?=[{_UNSPACED}])")
_CODE_LINE = re.compile(
    r"[{}]\s*$|[)\]];\s*$|\w\(.*\):?\s*$|^\s*[\w.\[\]]+ [-+:]?= \S|^\s*(?:#include|//|import \w|def \w)"
    r"|^\s+return\b"
)
_CODE_SHARE = 0.3
_MARKDOWN_CODE = re.compile(
    r"""
    ^[ \t]*+ (?P<fence>`{3,}+(?![^\n]*`)|~{3,}+) .*? (?: \n[ \t]*+(?P=fence)[`~]*+[ \t]*+$ | \Z )
    | (?: ^[ \t]*+\|[^\n]*+\n? ){2,}+                  # a table
    | (?<=\n\n) (?: (?:[ ]{4}|\t)[^\n]*+\n* )++        # an indented block
    """,
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
_MARKDOWN_ITEM = re.compile(r"\n(?=[ \t]*+(?:[-*+]|\d+[.)]|#+) )")


class Block(NamedTuple):
    text: str
    is_code: bool


def tidy(text: str) -> str:
    """One spelling for text that looks the same."""
    text = encodable(text).replace("\r\n", "\n").replace("\r", "\n")
    text = text.replace("\xa0", " ").replace("\u202f", " ")
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text))


def prose(text: str) -> Iterator[Block]:
    for paragraph in _PARAGRAPH_END.split(tidy(text)):
        # Chinese and Japanese lines wrap in the middle of words.
        if words := _WRAP.sub("", paragraph).split():
            yield Block(" ".join(words), is_code=False)


def code(text: str) -> Iterator[Block]:
    if lines := "\n".join(line.rstrip() for line in tidy(text).split("\n")).strip("\n"):
        yield Block(lines, is_code=True)


def markdown(text: str) -> Iterator[Block]:
    start = 0
    for match in _MARKDOWN_CODE.finditer(text):
        yield from prose(_MARKDOWN_ITEM.sub("\n\n", text[start : match.start()]))
        yield from code(match[0])
        start = match.end()
    yield from prose(_MARKDOWN_ITEM.sub("\n\n", text[start:]))


def guessed(text: str) -> Iterator[Block]:
    """For text whose file name does not tell what it is."""
    lines = [line for line in text[:8000].split("\n") if line.strip()]
    like_code = sum(len(line) < 200 and bool(_CODE_LINE.search(line)) for line in lines)
    if text.startswith(("#!", "<?")) or like_code > max(1, _CODE_SHARE * len(lines)):
        return code(text)
    return markdown(text) if "\n```" in text else prose(text)
