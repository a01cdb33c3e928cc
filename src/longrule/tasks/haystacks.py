"""Ways to arrange facts among filler."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, repeat
from typing import Generic, TypeVar

from longrule.core.samples import Context, Haystack, Span
from longrule.core.seeds import Rng
from longrule.tasks import wording
from longrule.tasks.prose import RunningText

T = TypeVar("T")
DEPTH_STEPS = 40


@dataclass(frozen=True)
class Fact:
    text: str
    depth: float
    """Where it should go, from 0 to 1. The fitter measures where it went."""


class Stream(Generic[T]):
    """An endless iterator that remembers, so that every size sees the same start."""

    def __init__(self, items: Iterator[T]) -> None:
        self._items = items
        self._taken: list[T] = []

    def take(self, count: int) -> list[T]:
        self._extend(count)
        return self._taken[:count]

    def __getitem__(self, place: int) -> T:
        self._extend(place + 1)
        return self._taken[place]

    def _extend(self, count: int) -> None:
        if count > len(self._taken):
            self._taken.extend(islice(self._items, count - len(self._taken)))


def stepped_depths(rng: Rng, count: int) -> list[float]:
    """Distinct depths from RULER's even steps; from more steps only if those are too few."""
    steps = max(DEPTH_STEPS, count)
    return [step / (steps - 1) for step in rng.sample(range(steps), count)]


def _by_depth(facts: Sequence[Fact]) -> list[int]:
    return sorted(range(len(facts)), key=lambda i: facts[i].depth)


def _join(parts: list[tuple[str, int | None]], separator: str, repeats: bool = False) -> Context:
    """Join texts, noting the span of each that carries a fact's number."""
    parts = [part for part in parts if part[0]]
    spans: dict[int, Span] = {}
    start = 0
    for text, fact in parts:
        if fact is not None:
            spans[fact] = (start, start + len(text))
        start += len(text) + len(separator)
    text = separator.join(text for text, _ in parts)
    return Context(text, tuple(spans[i] for i in sorted(spans)), repeats)


@dataclass(frozen=True)
class Picked:
    """Another haystack, with only some of its facts as the needles."""

    haystack: Haystack
    facts: Sequence[int]

    def build(self, size: int) -> Context:
        context = self.haystack.build(size)
        return replace(context, spans=tuple(context.spans[i] for i in self.facts))


class Lines:
    """One fact or one piece of filler a line. The size is in lines."""

    def __init__(self, facts: Sequence[Fact], filler: Iterator[str] | None = None) -> None:
        self._facts = facts
        self._filler = Stream(filler or repeat(wording.NOISE))

    def build(self, size: int) -> Context:
        lines = self._filler.take(size)
        parts: list[tuple[str, int | None]] = []
        start = 0
        for i in _by_depth(self._facts):
            end = min(size, int(self._facts[i].depth * (size + 1)))
            parts += [("\n".join(lines[start:end]), None), (self._facts[i].text, i)]
            start = end
        return _join([*parts, ("\n".join(lines[start:]), None)], "\n")


class Essay:
    """Facts between the sentences of running text, or the lines of code. The size is in characters."""

    def __init__(self, facts: Sequence[Fact], text: RunningText, begin: int = 0) -> None:
        self._facts = facts
        self._text = text
        self._begin = text.nearest_break(begin, len(text.start(2 * begin)))

    def build(self, size: int) -> Context:
        text, begin = self._text, self._begin
        start, last = begin, len(text.start(begin + size))
        placed: list[tuple[int, str, int | None]] = []
        for i in _by_depth(self._facts):
            end = text.nearest_break(begin + self._facts[i].depth * (last - begin), last)
            placed += [(start, text.between(start, end), None), (end, self._facts[i].text, i)]
            start = end
        parts: list[tuple[str, int | None]] = []
        for place, words, fact in [*placed, (start, text.between(start, last), None)]:
            if words:
                parts += [(text.separator(place) if parts else "", None), (words, fact)]
        return _join(parts, "", text.repeats(last - begin))


class Documents:
    """Numbered documents in random order. The size is in characters of distractors.

    Every document draws a place once, so the supporting ones keep their depth at every length.
    `turn` moves their places on, round the end.
    With `cut`, the last distractor is shortened to fit, so that long documents fill the length too.
    `titles` replace the numbers. They go to the supporting documents first, and then to the distractors.
    """

    _LOOK_AHEAD = 64
    """How many documents that are too long for the room left are passed over before giving up."""
    _LONGEST_WORD = 30
    _OVERHEAD = len(wording.QA_DOCUMENT)

    def __init__(
        self,
        support: Sequence[str],
        distractors: Iterator[str],
        rng: Rng,
        *,
        cut: bool = False,
        turn: float = 0,
        titles: Stream[str] | None = None,
        gap: str = "\n\n",
    ) -> None:
        self._cut, self._titles, self._gap = cut, titles, gap
        self.support = [((rng.uniform() + turn) % 1, text) for text in support]
        self._distractors = Stream((rng.uniform(), text) for text in distractors)

    def build(self, size: int) -> Context:
        return self.around(self.support, size)

    def around(self, support: Sequence[tuple[float, str]], size: int) -> Context:
        taken = self._take(size)
        repeats = len({text for _, text in taken}) < len(taken)
        documents = [*support, *self._shortened(taken, size)]
        pieces: list[str] = []
        spans: dict[int, Span] = {}
        start = 0
        for number, i in enumerate(sorted(range(len(documents)), key=lambda i: documents[i][0]), 1):
            title = self._titles[i] if self._titles else wording.QA_DOCUMENT.format(number=number)
            text = documents[i][1]
            if i < len(support):
                spans[i] = (start + len(title), start + len(title) + len(text))
            pieces.append(title + text)
            start += len(pieces[-1]) + len(self._gap)
        return Context(self._gap.join(pieces), tuple(spans[i] for i in sorted(spans)), repeats)

    def _take(self, room: int) -> list[tuple[float, str]]:
        taken: list[tuple[float, str]] = []
        passed = 0
        while room > self._OVERHEAD and passed < self._LOOK_AHEAD:
            document = self._distractors[len(taken) + passed]
            if (cost := len(document[1]) + self._OVERHEAD) <= room or self._cut:
                taken.append(document)
                room -= cost
            else:
                passed += 1
        return taken

    def _shortened(self, taken: list[tuple[float, str]], room: int) -> list[tuple[float, str]]:
        if (over := sum(len(text) + self._OVERHEAD for _, text in taken) - room) <= 0:
            return taken
        place, text = taken[-1]
        text = text[:-over]
        word_end = text.rfind(" ", -self._LONGEST_WORD)
        return [*taken[:-1], (place, text[:word_end].rstrip() if word_end > 0 else text)]
