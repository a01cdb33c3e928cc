"""The text of a web page that a browser would show."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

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
_ENDS_PARAGRAPH = re.compile(rf"(?!body$|caption$|tr$)(?:{_BLOCK.pattern}|menu|hgroup|dialog)")
_SCOPES = {
    "table",
    "td",
    "th",
    "caption",
    "button",
    "template",
    "noscript",
    "svg",
    "iframe",
    "object",
    "select",
}
# For a start tag: the open elements that it ends, and those beyond which it ends nothing.
_IMPLIED_ENDS = {
    "li": ({"li"}, _SCOPES | {"ul", "ol", "menu"}),
    **dict.fromkeys(("dt", "dd"), ({"dt", "dd"}, _SCOPES | {"dl"})),
    **dict.fromkeys(("td", "th"), ({"td", "th", "caption", "colgroup"}, {"table", "template"})),
    "tr": ({"tr", "td", "th", "caption", "colgroup"}, {"table", "template"}),
    **dict.fromkeys(
        ("thead", "tbody", "tfoot"),
        ({"thead", "tbody", "tfoot", "tr", "td", "th", "caption", "colgroup"}, {"table", "template"}),
    ),
}
_REACH = 50
"""How many open elements are searched, so that a page of unclosed tags is read in linear time."""


class _Page(BeautifulSoup):
    """Adds the end tags that HTML lets a page omit, without which a hidden element swallows its siblings."""

    def handle_starttag(self, name: str, *args: Any, **kwargs: Any) -> Tag | None:
        if _ENDS_PARAGRAPH.fullmatch(name):
            self._end({"p"}, _SCOPES)
        if name in _IMPLIED_ENDS:
            self._end(*_IMPLIED_ENDS[name])
        return super().handle_starttag(name, *args, **kwargs)

    def handle_endtag(self, name: str, nsprefix: str | None = None) -> None:
        # The end of a paragraph that has already ended is still a break.
        if name == "p" and not self.open_tag_counter["p"]:
            super().handle_starttag(name, None, None, {})
        super().handle_endtag(name, nsprefix)

    def _end(self, names: set[str], limits: set[str]) -> None:
        for tag in reversed(self.tagStack[-_REACH:]):
            if tag.name in names:
                self.handle_endtag(tag.name)
            elif tag.name in limits:
                return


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
            return _Page(text, "html.parser")
    except ParserRejectedMarkup:
        raise UsageError(f"{path} is too broken to read as HTML. Save it from a browser as text.") from None


def _is_hidden(tag: Tag) -> bool:
    return bool(
        _UNSEEN.fullmatch(tag.name) or tag.has_attr("hidden") or _HIDING_STYLE.search(str(tag.get("style")))
    )
