"""A corpus as one endless line of text, with the places where a needle may go."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise

from longrule.corpora.types import Prose

_SENTENCE_END = re.compile(
    r"""
    (?: [!?] | \. (?<!\b[A-Z]\.) (?<!\.[a-z]\.) (?<!\bvs\.) (?<!\b(?:Mr|Ms|Dr|St)\.) (?<!\bMrs\.) )
    ["')\]\u2019\u201d]* (?=\ [^a-z])
    | [\u3002\uff01\uff1f\u0964\u061f] [\u300d\u300f\u201d]*   # CJK, Devanagari and Arabic stops
    """,
    re.VERBOSE,
)
_LONGEST_WORD = 60
_LONGEST_SENTENCE = 1500
_WEAK_BREAK = re.compile(r".{40,200}?[.!?;](?= )|.{40,120}(?= )|.{80}")
_cache: dict[str, "RunningText"] = {}


class RunningText:
    def __init__(self, prose: Prose) -> None:
        self._pieces = prose.pieces
        self._read = 0
        self._text = ""
        self._breaks = [0]
        self._period: int | None = None

    def start(self, size: int) -> str:
        """At most `size` characters from the start, cut after a word where the script has words."""
        self._extend(size + 2 * _LONGEST_SENTENCE)
        cut = self._text.rfind(" ", max(0, size - _LONGEST_WORD), size + 1)
        return self._text[: cut if cut >= 0 else size if size > _LONGEST_WORD else 0]

    def nearest_break(self, position: float, end: int) -> int:
        """The sentence end that is nearest to `position`. The start and `end` count as such."""
        after = bisect_left(self._breaks, position)
        near = [min(place, end) for place in self._breaks[max(0, after - 1) : after + 1]]
        return min([*near, end], key=lambda place: abs(place - position))

    def repeats(self, size: int) -> bool:
        return self._period is not None and size > self._period

    def _extend(self, size: int) -> None:
        if len(self._text) >= size:
            return
        # Doubling keeps the rescans linear in all.
        wanted = max(size, 2 * len(self._text))
        parts, length = [self._text], len(self._text)
        while length < wanted:
            parts.append(" ".join(self._pieces[self._read % len(self._pieces)].split()) + " ")
            length += len(parts[-1])
            self._read += 1
            if self._read == len(self._pieces):
                self._period = length
        self._text = "".join(parts)
        self._breaks = list(_breaks(self._text))


def _breaks(text: str) -> Iterator[int]:
    """Text without capitals or stops gets weaker breaks, or all its needles would lie at the two ends."""
    ends = [0, *(match.end() for match in _SENTENCE_END.finditer(text)), len(text)]
    for start, end in pairwise(ends):
        yield start
        if end - start > _LONGEST_SENTENCE:
            yield from (match.end() for match in _WEAK_BREAK.finditer(text, start, end - 1))


def running_text(prose: Prose) -> RunningText:
    """Shared by all tasks, as finding the sentences costs more than making a prompt."""
    if prose.source.sha256 not in _cache:
        _cache.clear()
        _cache[prose.source.sha256] = RunningText(prose)
    return _cache[prose.source.sha256]
