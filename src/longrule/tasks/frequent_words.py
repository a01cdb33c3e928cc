"""Frequent words: name the three commonest of some coded words with Zipf frequencies."""

import re
from collections import Counter
from itertools import chain
from string import ascii_lowercase

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from longrule.core.samples import Context, Draft, Sample
from longrule.core.seeds import Rng
from longrule.tasks import wording
from longrule.tasks.base import Task, TaskSettings
from longrule.tasks.haystacks import Stream
from longrule.tasks.words import distinct, letters

_CODED = re.compile(r"\b[a-z]+\b")


class FrequentWordsSettings(TaskSettings):
    alpha: float = Field(2.0, gt=1, le=6)
    coded_wordlen: int = Field(6, ge=5, le=12)
    vocab_size: int | None = Field(None, ge=5)


def _counts(top: int, alpha: float, ranks: int | None) -> NDArray[np.int64]:
    """floor(N * k^-alpha / zeta(alpha)) for each rank k that appears; `top` is N / zeta(alpha)."""
    k = np.arange(1, min(ranks or top, int(top ** (1 / alpha)) + 1) + 1)
    # The margin keeps a whole quotient whole, whatever the platform's pow() rounds to.
    return np.floor(top / k**alpha + 1e-9).astype(np.int64)


def _least_top(alpha: float) -> int:
    """From this count of rank 1 on, rank 4 always outnumbers rank 5, so the answers are never tied."""
    top = int(1 / (4**-alpha - 5**-alpha)) + 1
    while int((top - 1) / 4**alpha + 1e-9) > int((top - 1) / 5**alpha + 1e-9):
        top -= 1
    return top


class _CodedText:
    """The size is in copies of rank 1."""

    def __init__(self, settings: FrequentWordsSettings, rng: Rng) -> None:
        coded = distinct(letters(ascii_lowercase, settings.coded_wordlen, rng.child("words")))
        self.ranked = Stream(chain([wording.FWE_DOTS], coded))
        self._settings = settings
        self._rng = rng

    def build(self, size: int) -> Context:
        alpha = self._settings.alpha
        counts = _counts(_least_top(alpha) + size, alpha, self._settings.vocab_size)
        words = np.repeat(np.array(self.ranked.take(len(counts)), dtype=object), counts)
        return Context(" ".join(words[self._rng.child("shuffle").permutation(len(words))].tolist()))


class FrequentWords(Task[FrequentWordsSettings]):
    settings_type = FrequentWordsSettings
    category = "aggregation"
    few_words = True

    @property
    def reply_budget(self) -> int:
        return 50

    def draft(self, seed: int, index: int) -> Draft:
        text = _CodedText(self.settings, self.rng(seed, index))
        answers = tuple(text.ranked.take(4)[1:])
        return Draft(wording.FWE_HEAD, text, wording.FWE_TAIL, wording.FWE_PREFIX, answers)

    def solve(self, body: str) -> list[str]:
        context = body.partition(wording.FWE_HEAD)[2].partition(wording.FWE_TAIL)[0]
        return [word for word, _ in Counter(_CODED.findall(context)).most_common(3)]

    def decoys(self, sample: Sample, reply: str) -> list[str]:
        others = set(sample.context_text.split()) - set(sample.answers)
        return list(distinct(_CODED.findall(reply.lower()), others.__contains__))
