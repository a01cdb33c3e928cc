"""A needle that shares no content word with its question, among decoys that do. After NoLiMa."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Literal

from pydantic import Field

from longrule.core.samples import Draft
from longrule.core.seeds import Rng
from longrule.tasks.hard.arranging import Story, anywhere
from longrule.tasks.hard.base import HardTask, ProseSettings, ask
from longrule.tasks.hard.lexicon import GOODS, TRADES, Concept
from longrule.tasks.hard.names import codes, distinct_codes

_HEAD = "The following text tells of some purchases. The question about them may use other words.\n\n"
_FACT = "The {} bought the {} for {} crowns."
_FACTS = re.compile(r"The ([^.]+?) bought the ([^.]+) for (\d+) crowns\.")
_QUESTION = re.compile(r"How much did the (.+) pay for the (.+)\?")
_MEANING = {phrase: concept for concept in (*TRADES, *GOODS) for phrase in concept}


class ParaphraseSettings(ProseSettings):
    wording: Literal["synonym", "description"] = "description"
    grid: int = Field(4, ge=2, le=12)
    """So many people each buy so many goods, so half of the question never settles the answer."""


class Paraphrase(HardTask[ParaphraseSettings]):
    settings_type = ParaphraseSettings
    category = "retrieval"
    metric = "code"

    @property
    def chance(self) -> float:
        return 100 / self.settings.grid**2

    def draft(self, seed: int, index: int) -> Draft:
        rng, size = self.rng(seed, index), self.settings.grid
        trades, goods = rng.shuffled(TRADES), rng.shuffled(GOODS)
        prices = distinct_codes(size**2, rng.child("prices"))
        # Each word is reworded once at least, on a diagonal that misses the needle in the corner.
        sentences = [
            _FACT.format(
                self._reworded(trades[row]) if column == (row + 1) % size else trades[row].name,
                self._reworded(goods[column]) if row == (column + 1) % size else goods[column].name,
                price,
            )
            for (row, column), price in zip(product(range(size), repeat=2), prices, strict=True)
        ]
        facts = anywhere(sentences, rng.child("depths"))
        others = self._purchases(trades[size:], goods[size:], prices[0], rng.child("lookalikes"))
        buyer, good = self._reworded(trades[0]), self._reworded(goods[0])
        return Draft(
            head=_HEAD,
            haystack=Story(facts, others, self.settings.lookalikes, rng),
            tail=ask(f"How much did the {buyer} pay for the {good}?", "Reply with one number."),
            prefix=" Answer: The price in crowns was",
            answers=(prices[0],),
            needles=1,
        )

    def _reworded(self, concept: Concept) -> str:
        return concept.synonym if self.settings.wording == "synonym" else concept.description

    def _purchases(
        self, trades: Sequence[Concept], goods: Sequence[Concept], answer: str, rng: Rng
    ) -> Iterator[str]:
        for price in codes(rng.child("prices"), [answer]):
            pair = rng.choice(trades), rng.choice(goods)
            words = (each.name if rng.below(self.settings.grid) else self._reworded(each) for each in pair)
            yield _FACT.format(*words, price)

    def solve(self, body: str) -> list[str]:
        asked = [_MEANING[phrase] for phrase in _QUESTION.findall(body)[-1]]
        facts = _FACTS.findall(body)
        return [price for buyer, good, price in facts if [_MEANING.get(buyer), _MEANING.get(good)] == asked]
