"""Keeping other people's text as text, in each format."""

import re

from longrule.core.text import printable

# Direction overrides would reorder the text around them, and XML forbids the last two.
_INVISIBLE = re.compile("[\u202a-\u202e\u2066-\u2069\u2028\u2029\ufffe\uffff]")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$#!@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_LONG_WORD = 20
_LATEX = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    # After the `\\` that ends a row, these would be read as its arguments.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}


def spelled(character: str) -> str:
    return character.encode("unicode_escape").decode()


def visible(text: str) -> str:
    return _INVISIBLE.sub(lambda match: spelled(match[0]), printable(text))


def one_line(text: str) -> str:
    return " ".join(visible(text).split())


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… [{len(text) - limit:,} more characters]"


def markdown(text: str) -> str:
    return _MARKDOWN.sub(lambda match: "\\" + match[0], one_line(text))


def in_ascii(text: str) -> str:
    return "".join(sign if sign.isascii() else spelled(sign) for sign in one_line(text))


def latex(text: str) -> str:
    """In ASCII, because pdfLaTeX stops at a character that its fonts lack. A long word may break anywhere."""
    words = (
        (r"\hskip0pt{}" if len(word) > _LONG_WORD else "").join(_LATEX.get(sign, sign) for sign in word)
        for word in in_ascii(text).split()
    )
    # Two hyphens would be set as a dash.
    return re.sub("-(?=-)", "-{}", " ".join(words))
