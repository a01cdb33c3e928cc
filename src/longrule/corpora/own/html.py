"""The text of a web page that a browser would show."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from longrule.corpora.own.blocks import Block, code, prose

_UNSEEN = re.compile(r"title|script|style|template|noscript|svg|iframe|object|select|datalist|rt|rp")
_BLOCK = re.compile(
    r"p|div|h[1-6]|hr|[uod]l|li|d[td]|table|tr|caption|blockquote|pre|section|article|aside|nav|main"
    r"|header|footer|figure|figcaption|form|fieldset|details|summary|address|center|body"
)
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
# XHTML may close these with a slash. To an HTML parser the rest of the page would be inside them.
_EMPTY = re.compile(rf"<(?:{_UNSEEN.pattern}|textarea)(?:\s[^<>]*)?/>", re.IGNORECASE)


def html_blocks(text: str) -> Iterator[Block]:
    page = LexborHTMLParser(_EMPTY.sub("", text), scripting=True).root
    # A stack, as unclosed tags nest deeper than Python recurses. A tag is on it again for its end.
    stack = [(page, False)] if page else []
    run: list[str] = []
    preformatted = 0
    while stack:
        node, closing = stack.pop()
        if (words := node.text_content) is not None:
            run.append(words if preformatted else re.sub(r"\s*\n\s*", "\n", words))
        if not node.is_element_node or _is_hidden(node):
            continue
        if _BLOCK.fullmatch(node.tag or "") and (node.tag == "pre" or not preformatted):
            yield from (code if preformatted else prose)("".join(run))
            run = []
        elif not closing and node.tag in ("br", "td", "th", "div"):
            run.append("\n" if preformatted else " ")
        if node.tag == "pre":
            preformatted += -1 if closing else 1
        if not closing:
            stack += [(node, True), *reversed([(child, False) for child in node.iter(include_text=True)])]


def _is_hidden(node: LexborNode) -> bool:
    styled = _HIDING_STYLE.search(node.attributes.get("style") or "")
    return bool(styled or "hidden" in node.attributes or _UNSEEN.fullmatch(node.tag or ""))
