"""The metrics of OpenAI's MRCR and GraphWalks, quirks included. A sample's first answer is a perfect reply."""

from collections.abc import Callable, Iterable, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

_LABEL = "Final Answer:"


@lru_cache(8)  # a tally asks about one reply several times
def _likeness(reply: str, answer: str) -> float:
    # The order and `autojunk` both change the ratio.
    return SequenceMatcher(None, reply, answer).ratio()


def _has_marker(reply: str, answers: Sequence[str]) -> bool:
    return reply.startswith(answers[1])


def _mrcr(reply: str, answers: Sequence[str]) -> float:
    answer, marker = answers
    if not _has_marker(reply, answers):
        return 0.0
    return _likeness(reply.removeprefix(marker), answer.removeprefix(marker))


def final_line(nodes: Iterable[str]) -> str:
    return f"{_LABEL} [{', '.join(nodes)}]"


def listed_nodes(reply: str) -> set[str] | None:
    """None if the very last line gives no list."""
    line = reply.rpartition("\n")[2]
    start, end = line.find("["), line.rfind("]")
    if _LABEL not in line or not 0 <= start < end:
        return None
    return {item.strip() for item in line[start + 1 : end].split(",")} - {""}


def _graphwalks(reply: str, answers: Sequence[str]) -> float:
    given, right = listed_nodes(reply), listed_nodes(answers[0]) or set()
    if given is None:
        return 0.0
    return 2 * len(given & right) / (len(given) + len(right)) if given or right else 1.0


class Grader(NamedTuple):
    score: Callable[[str, Sequence[str]], float]
    can_read: Callable[[str, Sequence[str]], bool]
    tidy: Callable[[str], str]
    """Takes out what only a quirk of the metric punishes."""
    quirk: str


GRADERS = {
    "mrcr": Grader(_mrcr, _has_marker, lambda reply: reply.lstrip("\r\n "), "white space before the marker"),
    "graphwalks": Grader(
        _graphwalks,
        lambda reply, _: listed_nodes(reply) is not None,
        lambda reply: reply.rstrip().translate(dict.fromkeys(b"'\"`")),
        "a final line break, and quotes around nodes",
    ),
}
