"""Where in the documents a question is answered."""

import math
import re
import unicodedata
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from heapq import nlargest
from itertools import accumulate
from typing import NamedTuple

from longrule.core.samples import Span
from longrule.scoring.whole_words import given, yes_or_no

_SENTENCE = re.compile(
    r"\s*+(.{1,400}?(?:[.!?](?=\s)|[\u3002\uff01\uff1f]|$)|.{1,400}(?=\s)|.{1,400})", re.MULTILINE
)
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|\d+(?:\.\d+)?|[^\W\d_{_UNSPACED}]+")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_ASKING = re.compile(r"wh(?:at|o|om|ose|en|ere|ich|y)|how|many|much|long|d(?:o|oes|id)|is|are|w(?:as|ere)|s")
_STEM = 5
_AROUND = 300
"""Bytes on each side of the answer's sentence that belong to its passage."""
_CANDIDATES = 3
"""In each document."""
_CLOSELY_READ = 10


def words(text: str) -> list[str]:
    return _WORD.findall(_THOUSANDS.sub("", unicodedata.normalize("NFKC", text).casefold()))


def folded(text: str) -> str:
    """One text holds another's as whole words."""
    return f" {' '.join(words(text))} "


class Passage(NamedTuple):
    likeness: float
    """The share of the question's words that it holds, from 0 to 1. Rare ones count most."""
    document: int
    span: Span
    sentence: str


class _Text:
    def __init__(self, text: str) -> None:
        self.text = text
        self.spans = [match.span(1) for match in _SENTENCE.finditer(text)]
        sentences = [words(text[a:b]) for a, b in self.spans]
        lines = ["".join(f" {word}" for word in sentence) for sentence in sentences]
        self._folded, self._starts = "".join(lines) + " ", list(accumulate(map(len, lines), initial=0))
        self.places: defaultdict[str, list[int]] = defaultdict(list)
        """The sentences that hold each stem."""
        for number, sentence in enumerate(sentences):
            for stem in {word[:_STEM] for word in sentence}:
                self.places[stem].append(number)

    def quoting(self, answer: str) -> Iterator[tuple[int, int]]:
        """The first and the last sentence of each place that holds the folded answer."""
        at = -1
        while answer.strip() and (at := self._folded.find(answer, at + 1)) >= 0:
            yield bisect_right(self._starts, at) - 1, bisect_right(self._starts, at + len(answer) - 2) - 1

    def holding(self, weights: dict[str, float]) -> defaultdict[int, float]:
        """How much of the weight each sentence holds."""
        held = defaultdict[int, float](float)
        for stem, weight in weights.items():
            for place in self.places.get(stem, ()):
                held[place] += weight
        return held

    def around(self, first: int, last: int) -> Span:
        start, end = self.spans[first][0], self.spans[last][1]
        while first and len(self.text[self.spans[first][0] : start].encode()) < _AROUND:
            first -= 1
        while last + 1 < len(self.spans) and len(self.text[end : self.spans[last][1]].encode()) < _AROUND:
            last += 1
        return self.spans[first][0], self.spans[last][1]


class Finder:
    def __init__(self, documents: Sequence[str]) -> None:
        self._count = len(documents)
        self._text = cache(lambda number: _Text(documents[number]))

    def answering(self, question: str, answers: Sequence[str], among: Iterable[int]) -> list[Passage]:
        """Of each document that holds an answer, the passage that is most like the question. Best first."""
        # A "no" that stands in a document is not the answer to a question.
        quotable = [answer for answer in answers if not yes_or_no(answer)]
        weights, needles = self._weights(question), list(map(folded, quotable))
        held = {number: self._text(number).holding(weights) for number in among}
        places = {n: {place for needle in needles for place in self._text(n).quoting(needle)} for n in held}
        # The scorer also knows 3 for "three", but is too slow to read everything.
        every = ((weight, number, i) for number in held for i, weight in held[number].items())
        for _, number, i in nlargest(_CLOSELY_READ, every):
            text = self._text(number)
            if (
                quotable
                and (i, i) not in places[number]
                and given(text.text[slice(*text.spans[i])], quotable)
            ):
                places[number].add((i, i))
        found = (self._best(n, places[n], held[n], weights) for n in held if places[n])
        return sorted(found, key=lambda passage: -passage.likeness)

    def likeliest(self, wording: str, number: int) -> Passage:
        weights = self._weights(wording)
        held = self._text(number).holding(weights)
        return self._best(number, {(i, i) for i in held or [0]}, held, weights)

    def sections(self, number: int, size: int) -> Iterator[str]:
        """Whole sentences, of about `size` bytes."""
        text, start = self._text(number), 0
        for _, end in text.spans:
            if len(text.text[start:end].encode()) >= size or end == text.spans[-1][1]:
                yield text.text[start:end].strip()
                start = end

    def _best(
        self,
        number: int,
        places: set[tuple[int, int]],
        held: defaultdict[int, float],
        weights: dict[str, float],
    ) -> Passage:
        text = self._text(number)
        passages = []
        for first, last in nlargest(
            _CANDIDATES, sorted(places), key=lambda at: 2 * held[at[0]] + held[at[0] - 1] + held[at[1] + 1]
        ):
            span, sentence = text.around(first, last), text.text[text.spans[first][0] : text.spans[last][1]]
            # A question often names its document, by the title or the file's name.
            near = f"{text.text[: text.spans[:2][-1][1]]} {text.text[slice(*span)]}"
            likeness = (_share(sentence, weights) + _share(near, weights)) / 2
            passages.append(Passage(likeness, number, span, sentence))
        return max(passages, key=lambda passage: passage.likeness)

    def _weights(self, question: str) -> dict[str, float]:
        stems = sorted({word[:_STEM] for word in words(question) if not _ASKING.fullmatch(word)})
        counts, most = self._sentences_with
        weights = {stem: math.log(1 + most / max(1, counts[stem])) for stem in stems}
        total = sum(weights.values())
        return {stem: weight / total for stem, weight in weights.items()}

    @cached_property
    def _sentences_with(self) -> tuple[Counter[str], int]:
        """Of each stem, and of the commonest."""
        counts = Counter[str]()
        for number in range(self._count):
            counts.update({stem: len(places) for stem, places in self._text(number).places.items()})
        return counts, max(counts.values(), default=1)


def _share(text: str, weights: dict[str, float]) -> float:
    return sum(weights[stem] for stem in sorted({word[:_STEM] for word in words(text)} & weights.keys()))
