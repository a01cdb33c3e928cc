"""Common words: name the words that a long list repeats most."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from string import ascii_lowercase
from typing import Self

from pydantic import Field, model_validator

from longrule import scoring
from longrule.core.samples import Context, Draft, Sample
from longrule.core.seeds import Rng
from longrule.tasks import wording
from longrule.tasks.base import Task, TaskSettings
from longrule.tasks.haystacks import Stream
from longrule.tasks.words import distinct, everyday_words, letters, rare_words, unconfusable

_NUMBER = re.compile(r" ?\d+\. ")
_QUERY = re.compile(r"\nQuestion: What are the (\d+) most common words")


class CommonWordsSettings(TaskSettings):
    freq_cw: int = Field(30, ge=2, le=10_000)
    freq_ucw: int = Field(3, ge=1)
    num_cw: int = Field(10, ge=1, le=100)
    example: bool = True
    short_example: bool = False

    @model_validator(mode="after")
    def _common_words_stand_out(self) -> Self:
        if self.freq_cw <= self.freq_ucw:
            raise ValueError(f"freq_cw ({self.freq_cw}) must be above freq_ucw ({self.freq_ucw})")
        return self


def _numbered(words: Sequence[str]) -> str:
    return " ".join([f"{number}. {word}" for number, word in enumerate(words, 1)])


class _WordList:
    """The size is in uncommon words, beyond as many as there are common ones."""

    def __init__(self, common: list[str], others: Iterator[str], counts: tuple[int, int], rng: Rng) -> None:
        self._common = common
        self._others = Stream(others)
        self._counts = counts
        self._rng = rng

    def build(self, size: int) -> Context:
        others = self._others.take(len(self._common) + size)
        words = self._common * self._counts[0] + others * self._counts[1]
        return Context(_numbered(self._rng.child("shuffle").shuffled(words)))


class CommonWords(Task[CommonWordsSettings]):
    settings_type = CommonWordsSettings
    category = "aggregation"

    @property
    def reply_budget(self) -> int:
        return max(120, 12 * self.settings.num_cw)

    def draft(self, seed: int, index: int) -> Draft:
        rng, s = self.rng(seed, index), self.settings
        common = unconfusable(_shuffled(everyday_words(), rng.child("common")), s.num_cw)
        others = (word for word in _vocabulary(rng.child("others")) if word not in common)
        tail, prefix = wording.CWE_TAIL.format(count=s.num_cw), wording.CWE_PREFIX.format(count=s.num_cw)
        example, example_words = self._example(common, tail + prefix, rng.child("example"))
        return Draft(
            head=example + wording.CWE_HEAD,
            haystack=_WordList(common, others, (s.freq_cw, s.freq_ucw), rng),
            tail=tail,
            prefix=prefix,
            answers=tuple(common),
            example=tuple(example_words),
        )

    def _example(self, answers: list[str], ending: str, rng: Rng) -> tuple[str, list[str]]:
        if not self.settings.example:
            return "", []
        # A reply that copies the example must earn nothing.
        clash = re.compile("|".join(map(re.escape, answers)), re.IGNORECASE)
        words = (word for word in _shuffled(everyday_words(), rng) if not clash.search(word))
        common = list(islice(words, self.settings.num_cw))
        total, counts = (20, (3, 1)) if self.settings.short_example else (40, (10, 3))
        context = _WordList(common, words, counts, rng).build(max(0, total - 2 * len(common)))
        return f"{wording.CWE_HEAD}{context.text}{ending} {_numbered(common)}\n", sorted(
            set(_NUMBER.split(context.text)[1:])
        )

    def solve(self, body: str) -> list[str]:
        context, count = _QUERY.split(body.rpartition(wording.CWE_HEAD)[2])[:2]
        return [word for word, _ in Counter(_NUMBER.split(context)[1:]).most_common(int(count))]

    def decoys(self, sample: Sample, reply: str) -> list[str]:
        # Whole words only, and not those of the question: nearly any sentence holds some listed word.
        others = set(_NUMBER.split(sample.context_text.lower()))
        if scoring.score(self.metric, reply, sample.answers) == 1:
            # In a miss, the example's words are a failure mode of their own.
            others |= {word.lower() for word in sample.example}
        others -= {word.lower() for word in sample.answers}
        others -= set(scoring.words(wording.CWE_TAIL + wording.CWE_PREFIX))
        return list(distinct(scoring.words(reply), others.__contains__))


def _shuffled(words: Sequence[str], rng: Rng) -> Iterator[str]:
    return (words[i] for i in rng.order(len(words)))


def _vocabulary(rng: Rng) -> Iterator[str]:
    """Everyday words, then rare ones, then made-up ones; never one twice."""
    yield from _shuffled(everyday_words(), rng)
    yield from _shuffled(rare_words(), rng)
    real = {word.lower() for word in chain(everyday_words(), rare_words())}
    yield from distinct(letters(ascii_lowercase, 8, rng), lambda word: word not in real)
