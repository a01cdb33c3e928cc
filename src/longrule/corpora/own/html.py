"""The text of a web page that a browser would show."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from bs4 import BeautifulSoup, ParserRejectedMarkup, Tag, UnusualUsageWarning
from bs4.element import NavigableString, PageElement, PreformattedString

from longrule.core.errors import UsageError
from longrule.corpora.own.blocks import Block, code, prose

# Not `head`: a page need not close it, and the parser would then put the body inside.
_UNSEEN = re.compile(r"title|script|style|template|noscript|svg|iframe|object|select|datalist|rt|rp")
_BLOCK = re.compile(
    r"p|div|h[1-6]|hr|[uod]l|li|d[td]|table|tr|caption|blockquote|pre|section|article|aside|nav|main"
    r"|header|footer|figure|figcaption|form|fieldset|details|summary|address|center|body"
)
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)


def html_blocks(text: str, path: Path) -> Iterator[Block]:
    # A stack, as unclosed tags nest deeper than Python recurses. A tag is on it again for its end.
    stack: list[tuple[PageElement, bool]] = [(_parse(text, path), False)]
    run: list[str] = []
    preformatted = 0
    while stack:
        node, closing = stack.pop()
        if isinstance(node, NavigableString) and not isinstance(node, PreformattedString):
            run.append(node if preformatted else re.sub(r"\s*\n\s*", "\n", node))
        if not isinstance(node, Tag) or _is_hidden(node):
            continue
        if _BLOCK.fullmatch(node.name) and (node.name == "pre" or not preformatted):
            yield from (code if preformatted else prose)("".join(run))
            run = []
        elif not closing and node.name in ("br", "td", "th", "div"):
            run.append("\n" if preformatted else " ")
        if node.name == "pre":
            preformatted += -1 if closing else 1
        if not closing:
            stack += [(node, True), *((child, False) for child in reversed(node.contents))]
    yield from prose("".join(run))


def _parse(text: str, path: Path) -> BeautifulSoup:
    try:
        with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
            # Named, so that the text does not depend on which other parsers are installed.
            return BeautifulSoup(text, "html.parser")
    except ParserRejectedMarkup:
        raise UsageError(f"{path} is too broken to read as HTML. Save it from a browser as text.") from None


def _is_hidden(tag: Tag) -> bool:
    return bool(
        _UNSEEN.fullmatch(tag.name) or tag.has_attr("hidden") or _HIDING_STYLE.search(str(tag.get("style")))
    )
