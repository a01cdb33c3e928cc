"""Add up one person's sales, and leave out their purchases and their namesakes' sales."""

import math
import re

from pydantic import Field

from longrule.core.samples import Draft, Sample
from longrule.tasks.hard.arranging import Story, anywhere
from longrule.tasks.hard.base import HardTask, ProseSettings, ask
from longrule.tasks.hard.names import PERSON, cast, strangers

_HEAD = "In the following text, people buy and sell crates. Each mention is a separate deal.\n\n"
_FACT = "{} {} {} crates."
_QUESTION = re.compile(rf"How many crates did ({PERSON}) sell in total\?")


class ArithmeticSettings(ProseSettings):
    num_terms: int = Field(4, ge=2, le=50)
    digits: int = Field(3, ge=2, le=9)
    num_decoys: int = Field(9, ge=0, le=1000)


class Arithmetic(HardTask[ArithmeticSettings]):
    settings_type = ArithmeticSettings
    category = "aggregation"
    metric = "number"

    @property
    def reply_budget(self) -> int:
        # Room to write the sum out.
        return max(64, 32 + self.settings.num_terms * (self.settings.digits + 3))

    @property
    def chance(self) -> float:
        """Of the likeliest total, by the normal approximation."""
        size, terms = len(self._amounts), self.settings.num_terms
        return 100 / math.sqrt(2 * math.pi * terms * (size + 1) * (size - terms) / 12)

    @property
    def _amounts(self) -> range:
        return range(10 ** (self.settings.digits - 1), 10**self.settings.digits)

    def draft(self, seed: int, index: int) -> Draft:
        rng, s = self.rng(seed, index), self.settings
        seller, *namesakes = people = cast(3, rng.child("people"))
        # Distinct, or a second sale could be read as the first told again.
        terms = rng.child("terms").sample(self._amounts, s.num_terms)
        deals = [(seller, "bought"), *((name, "sold") for name in namesakes)]
        sentences = [_FACT.format(seller, "sold", term) for term in terms]
        sentences += [_FACT.format(*deals[i % 3], rng.choice(self._amounts)) for i in range(s.num_decoys)]
        filler = rng.child("lookalikes")
        others = (
            _FACT.format(name, filler.choice(("bought", "sold")), filler.choice(self._amounts))
            for name in strangers(people, rng.child("strangers"))
        )
        return Draft(
            head=_HEAD,
            haystack=Story(anywhere(sentences, rng.child("depths")), others, s.lookalikes, rng),
            tail=ask(
                f"How many crates did {seller} sell in total?",
                "Add up all of this person's sales, and reply with one number.",
            ),
            prefix=f" Answer: The total number of crates that {seller} sold is",
            answers=(str(sum(terms)),),
            needles=len(terms),
        )

    def solve(self, body: str) -> list[str]:
        sales = re.findall(rf"\b{_QUESTION.findall(body)[-1]} sold (\d+) crates\.", body)
        return [str(sum(map(int, sales)))]

    def decoys(self, sample: Sample, reply: str) -> list[str]:
        # A long text holds every short number somewhere, so only the asked person's own deals count.
        deals = [
            rf"\b{person} (?:bought|sold) (\d+) crates\." for person in _QUESTION.findall(sample.body)[-1:]
        ]
        amounts = [amount for deal in deals for amount in re.findall(deal, sample.body)]
        return [value for value in super().decoys(sample, reply) if value in amounts]
