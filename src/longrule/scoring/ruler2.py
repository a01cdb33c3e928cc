"""RULERv2's four metrics, as NeMo-Skills scores at 645cf567, quirks included. Each is an entry point."""

import re
from collections.abc import Sequence
from statistics import fmean

from rapidfuzz.distance import Levenshtein

_QUOTED_DOCUMENT = re.compile(r"Document \d+:(?:.*\n)+?\n")
_FINAL = re.compile(r"The final answer is (.+)$")
_LABELLED = re.compile(r"Answer[*_]{0,2}\s*:[\s*_]{0,2}\s*([A-Z])(?![A-Z0-9])", re.IGNORECASE)
_LONE_CAPITAL = re.compile(r"\b[A-Z]\b")
_BOX = "\\boxed"
_ALPHABETS = ("\u0623\u0628\u062c\u062f", "\u0985\u09ac\u09a1\u09a2", "\uff21\uff22\uff23\uff24")
"""A to D in Arabic, Bengali and full width."""
_AS_LATIN = {ord(own): f" {latin}" for each in _ALPHABETS for own, latin in zip(each, "ABCD", strict=True)}


def _likeness(reply: str, answer: str) -> float:
    """1 if the reply holds the answer, and otherwise 1 less the word error rate of the whole reply."""
    reply, answer = reply.lower(), answer.lower()
    if answer in reply:
        return 1.0
    words = answer.split()
    errors = Levenshtein.distance(reply.split(), words, score_cutoff=len(words))
    return max(0.0, 1 - errors / len(words))


def every(reply: str, answers: Sequence[str]) -> float:
    return fmean(_likeness(reply, answer) for answer in answers)


def last_paragraph(reply: str) -> str:
    return reply.split("\n\n")[-1]


def two_steps(reply: str, answers: Sequence[str]) -> float:
    return every(last_paragraph(reply), answers)


def unquoted(reply: str) -> str:
    return _QUOTED_DOCUMENT.sub("", reply)


def part(reply: str, answers: Sequence[str]) -> float:
    return max(_likeness(unquoted(reply), answer) for answer in answers)


def choice(reply: str, answers: Sequence[str]) -> float:
    return float(_letter(reply) in answers)


def _letter(reply: str) -> str | None:
    final = _FINAL.search(reply)
    stated = (final[1] if final else _boxed(reply)).translate(_AS_LATIN).strip()
    letters = [stated] if len(stated) == 1 else _LONE_CAPITAL.findall(stated) or _LABELLED.findall(reply)
    return letters[-1].upper() if letters else None


def _boxed(reply: str) -> str:
    """What the last box holds. Empty if that one is not well formed."""
    _, box, rest = reply.rpartition(_BOX)
    depth = 0
    for brace in re.finditer("[{}]", rest if box and rest.startswith("{") else ""):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return rest[1 : brace.start()]
    return ""
