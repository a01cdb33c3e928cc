"""Variable tracking with several chains, whose variables are also set before and after they are copied."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise

from pydantic import Field

from longrule.core.samples import Draft
from longrule.core.seeds import Rng
from longrule.tasks.hard.arranging import Story, in_order, needles_first
from longrule.tasks.hard.base import HardTask, ProseSettings, ask
from longrule.tasks.hard.names import codes, distinct_codes
from longrule.tasks.words import distinct, letters

_HEAD = (
    'The following text holds assignments, which run in order. "Set A = B" copies the number that B has at '
    "that moment: a later change to B does not change A. A variable can be set more than once.\n\n"
)
_FACT = "Set {} = {}."
_FACTS = re.compile(r"Set ([A-Z]{4}) = (\w+)\.")
_QUESTION = re.compile(r"Which number does ([A-Z]{4}) hold at the end\?")
_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"


class ReassignmentSettings(ProseSettings):
    num_chains: int = Field(4, ge=1, le=100)
    num_hops: int = Field(4, ge=1, le=100)
    num_reassignments: int = Field(2, ge=0, le=100)
    """So many variables of a chain held another number first, and so many get one after they are copied."""


class Reassignment(HardTask[ReassignmentSettings]):
    settings_type = ReassignmentSettings
    category = "tracing"
    metric = "code"

    @property
    def _reassigned(self) -> int:
        return min(self.settings.num_reassignments, self.settings.num_hops)

    @property
    def _numbers(self) -> int:
        return self.settings.num_chains * (1 + 2 * self._reassigned)

    @property
    def chance(self) -> float:
        return 100 / self._numbers

    def draft(self, seed: int, index: int) -> Draft:
        rng, s = self.rng(seed, index), self.settings
        size = s.num_hops + 1
        names = list(islice(distinct(letters(_LETTERS, 4, rng.child("names"))), s.num_chains * size))
        numbers = distinct_codes(self._numbers, rng.child("numbers"))
        unused, depths = iter(numbers), rng.child("depths")
        chains = [self._chain(names[i * size :][:size], unused, rng) for i in range(s.num_chains)]
        facts = [fact for statements, _ in chains for fact in in_order(statements, depths)]
        others = self._other_chains(set(names), numbers[0], rng.child("lookalikes"))
        asked = names[size - 1]
        return Draft(
            head=_HEAD,
            haystack=Story(needles_first(facts, chains[0][1]), others, s.lookalikes, rng),
            tail=ask(f"Which number does {asked} hold at the end?", "Reply with one number."),
            prefix=f" Answer: At the end, {asked} holds the number",
            answers=(numbers[0],),
            needles=size,
        )

    def _chain(self, names: list[str], numbers: Iterator[str], rng: Rng) -> tuple[list[str], list[int]]:
        """The statements in order, and the places of those that carry the first number to the last name."""
        links = [_FACT.format(name, source) for source, name in pairwise([next(numbers), *names])]
        timed = [(float(time), link) for time, link in enumerate(links)]
        hops = len(names) - 1
        # Link i sets name i, and link i + 1 copies it.
        for i in rng.sample(range(hops + 1), self._reassigned):
            timed.append((i - (i + 1) * (1 - rng.uniform()), _FACT.format(names[i], next(numbers))))
        for i in rng.sample(range(hops), self._reassigned):
            timed.append((i + 1 + (hops - i) * (1 - rng.uniform()), _FACT.format(names[i], next(numbers))))
        statements = [statement for _, statement in sorted(timed)]
        return statements, [statements.index(link) for link in links]

    def _other_chains(self, taken: set[str], answer: str, rng: Rng) -> Iterator[str]:
        names = (name for name in letters(_LETTERS, 4, rng.child("names")) if name not in taken)
        numbers = codes(rng.child("numbers"), [answer])
        while True:
            yield from self._chain(list(islice(distinct(names), self.settings.num_hops + 1)), numbers, rng)[0]

    def solve(self, body: str) -> list[str]:
        values: dict[str, str] = {}
        for name, source in _FACTS.findall(body):
            values[name] = values.get(source, source)
        return [values[_QUESTION.findall(body)[-1]]]
