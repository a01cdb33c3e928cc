"""A corpus as one endless text, with the places where a needle may go."""

import re
from bisect import bisect_left, bisect_right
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
_CODE_GAP = "\n\n"
_LONGEST_WORD = 60
_LONGEST_SENTENCE = 1500
_WEAK_BREAK = re.compile(r".{40,200}?[.!?;](?= )|.{40,120}(?= )|.{80}")
# The user's text may be in any script. The rules above stay as they are, as published prompts rest on them.
_OWN_SENTENCE_END = re.compile(
    r"""
    (?: [!?\u2026] | \. (?<!\b[^\W\d]\.) (?<!^\d\.) (?<!^\d\d\.) (?<!\b(?:Mr|Ms|Dr|St|No|vs|pp)\.)
        (?<!\b(?:Mrs|Fig)\.) (?<!\bProf\.) )
    ["')\]*_\u2019\u201c\u201d\xbb]*+ (?=\ [^a-z\xdf-\xff\u03ac-\u03ce\u0430-\u045f])
    # Stops that need no space: CJK, Indic, Arabic, Armenian, Tibetan, Burmese, Ethiopic and Khmer.
    | (?: [\u3002\uff01\uff1f\uff61\u0964\u0965\u061f\u06d4\u0589\u0f0d\u104b\u1362\u17d4]
        | \uff0e(?!\d) | (?<=[\u3041-\u9fff])[!?] )++
    [\u300d\u300f\u300b\u3011\uff09\u2019\u201d)]*+ (?!(?<=\u300d)[\u3068\u3063])   # not before "..., she said"
    # Thai and Lao put a space between sentences, and none between words.
    | (?<=[\u0e01-\u0e4e\u0e81-\u0ecd]{8}) (?<![\u0e2f\u0e46]) (?=\ [\u0e01-\u0e44\u0e81-\u0ec4])
    """,
    re.VERBOSE,
)
_OWN_WEAK_BREAK = re.compile(
    r".{40,200}?(?:[.!?;](?= )|[\u3001\uff0c\uff1b])|.{40,120}(?= )|.{80}[\u0e30-\u0e3a\u0e47-\u0e4e]*"
)
# A backslash joins its line to the next.
_LINE_END = re.compile(r"(?<=[^\s\\])(?=\n)")
_cache: dict[str, "RunningText"] = {}


class RunningText:
    def __init__(self, prose: Prose) -> None:
        self._pieces = prose.pieces
        self._code = prose.code
        self._own = prose.source.origin == "own"
        self._code_edges: list[int] = []
        """Where each block of code starts and ends, by turns."""
        self._read = 0
        self._text = ""
        self._breaks = [0]
        self._period: int | None = None

    def start(self, size: int) -> str:
        """At most `size` characters from the start, cut after a line or a word where there is one."""
        self._extend(size + 2 * _LONGEST_SENTENCE)
        near = (max(0, size - _LONGEST_WORD), size + 1)
        if (cut := self._text.rfind("\n", *near)) < 0:
            cut = self._text.rfind(" ", *near)
        return self._text[: cut if cut >= 0 else size if size > _LONGEST_WORD else 0]

    def nearest_break(self, position: float, end: int) -> int:
        """The end of a sentence or a line of code nearest to `position`. The start and `end` count as such."""
        after = bisect_left(self._breaks, position)
        near = [min(place, end) for place in self._breaks[max(0, after - 1) : after + 1]]
        return min([*near, end], key=lambda place: abs(place - position))

    def separator(self, position: int) -> str:
        """What sets a needle apart from the text at this place."""
        return "\n" if bisect_right(self._code_edges, position) % 2 else " "

    def between(self, start: int, end: int) -> str:
        """The text from one break to another, without the separators at its ends."""
        text = self._text[start:end].rstrip()
        return text.removeprefix("\n") if self.separator(start) == "\n" else text.lstrip()

    def repeats(self, size: int) -> bool:
        return self._period is not None and size > self._period

    def _extend(self, size: int) -> None:
        if len(self._text) >= size:
            return
        # Doubling keeps the rescans linear in all.
        wanted = max(size, 2 * len(self._text))
        parts, length = [self._text], len(self._text)
        while length < wanted:
            parts.append(self._place(self._read % len(self._pieces), length))
            length += len(parts[-1])
            self._read += 1
            if self._read == len(self._pieces):
                self._period = length
        self._text = "".join(parts)
        if not self._own:
            self._breaks = list(_breaks(self._text, _SENTENCE_END, _WEAK_BREAK))

    def _place(self, number: int, start: int) -> str:
        """A piece and the gap after it. The end of each of the user's pieces is a break too."""
        piece, is_code = self._pieces[number], number in self._code
        if is_code:
            before = max([start - len(_CODE_GAP), *self._code_edges[-1:]])
            self._code_edges += [before, start + len(piece) + len(_CODE_GAP)]
        else:
            piece = " ".join(piece.split())
        if self._own:
            ends = _breaks(piece, _LINE_END if is_code else _OWN_SENTENCE_END, _OWN_WEAK_BREAK)
            self._breaks += [*(start + end for end in ends if 0 < end < len(piece)), start + len(piece)]
        return piece + (_CODE_GAP if is_code or (number + 1) % len(self._pieces) in self._code else " ")


def _breaks(text: str, strong: re.Pattern[str], weak: re.Pattern[str]) -> Iterator[int]:
    """Text without capitals or stops gets weaker breaks, or all its needles would lie at the two ends."""
    ends = [0, *(match.end() for match in strong.finditer(text)), len(text)]
    for start, end in pairwise(ends):
        yield start
        if end - start > _LONGEST_SENTENCE:
            yield from (match.end() for match in weak.finditer(text, start, end - 1))


def running_text(prose: Prose) -> RunningText:
    """Shared by all tasks, as finding the sentences costs more than making a prompt."""
    if prose.source.sha256 not in _cache:
        _cache.clear()
        _cache[prose.source.sha256] = RunningText(prose)
    return _cache[prose.source.sha256]
