"""Haystacks in which the filler looks like the facts."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate, count

from longrule.core.samples import Context
from longrule.core.seeds import Rng
from longrule.corpora import builtin
from longrule.tasks.haystacks import Fact, Lines, Stream

_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")
_FIRST_ARTICLES = 2000
"""Samples start near each other, so that they reuse the articles that are already written."""
_essays = cache(builtin.essays)


def anywhere(texts: Iterable[str], rng: Rng) -> list[Fact]:
    return [Fact(text, rng.uniform()) for text in texts]


def in_order(texts: Sequence[str], rng: Rng, low: float = 0, high: float = 1) -> list[Fact]:
    """Facts at random depths that keep their order."""
    return list(map(Fact, texts, sorted(low + (high - low) * rng.uniform() for _ in texts)))


def needles_first(facts: Sequence[Fact], needles: Sequence[int]) -> list[Fact]:
    return [*(facts[i] for i in needles), *(fact for i, fact in enumerate(facts) if i not in needles)]


def _prose(rng: Rng) -> Iterator[str]:
    articles = _essays().pieces
    for position in count(rng.below(_FIRST_ARTICLES)):
        yield from _SENTENCE_END.split(articles[position % len(articles)])


class Story:
    """Facts in running prose, with look-alikes that grow with it. The size is in sentences."""

    def __init__(self, facts: Sequence[Fact], lookalikes: Iterator[str], share: float, rng: Rng) -> None:
        prose, mix = _prose(rng.child("prose")), rng.child("mix")
        self._lines = Lines(facts, (next(lookalikes if mix.uniform() < share else prose) for _ in count()))

    def build(self, size: int) -> Context:
        context = self._lines.build(size)
        return replace(context, text=context.text.replace("\n", " "))


class Shuffled:
    """Items in random order, so that related filler lies as far apart as the facts do. The size is in items."""

    def __init__(self, facts: Sequence[Fact], filler: Iterator[str], separator: str, rng: Rng) -> None:
        self._facts = facts
        self._filler = Stream(Fact(text, rng.uniform()) for text in filler)
        self._separator = separator

    def build(self, size: int) -> Context:
        items = [*self._facts, *self._filler.take(size)]
        order = sorted(range(len(items)), key=lambda i: items[i].depth)
        texts = [items[i].text for i in order]
        offsets = accumulate((len(text) + len(self._separator) for text in texts), initial=0)
        starts = {i: at for i, at in zip(order, offsets, strict=False) if i < len(self._facts)}
        spans = tuple((starts[i], starts[i] + len(fact.text)) for i, fact in enumerate(self._facts))
        return Context(self._separator.join(texts), spans)
