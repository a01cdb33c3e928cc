"""The i-th of several items that differ only in their values. After MRCR."""

import re

from pydantic import Field

from longrule.core.samples import Draft
from longrule.tasks.hard.arranging import Story, in_order
from longrule.tasks.hard.base import HardTask, ProseSettings, ask
from longrule.tasks.hard.names import PERSON, cast, codes, distinct_codes, strangers

_HEAD = "In the following text, people draw numbered tickets. The draws are told in the order of time.\n\n"
_FACT = "{} drew ticket {}."
_QUESTION = re.compile(rf"What is the number of the (\w+) ticket that ({PERSON}) drew\?")
_WORDS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")


def _ordinal(number: int) -> str:
    if number <= len(_WORDS):
        return _WORDS[number - 1]
    return f"{number}{'th' if number < 20 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


class OrdinalSettings(ProseSettings):
    num_items: int = Field(8, ge=2, le=100)
    num_people: int = Field(3, ge=1, le=50)
    """Each draws as many tickets, and shares a name with the asked person."""


class Ordinal(HardTask[OrdinalSettings]):
    settings_type = OrdinalSettings
    category = "ordering"
    metric = "code"

    @property
    def chance(self) -> float:
        return 100 / self.settings.num_items

    def draft(self, seed: int, index: int) -> Draft:
        rng, s = self.rng(seed, index), self.settings
        people = cast(s.num_people, rng.child("people"))
        tickets = distinct_codes(s.num_items * s.num_people, rng.child("tickets"))
        depths, facts = rng.child("depths"), []
        for i, name in enumerate(people):
            drawn = tickets[i * s.num_items :][: s.num_items]
            facts += in_order([_FACT.format(name, ticket) for ticket in drawn], depths)
        place = rng.between(1, s.num_items)
        answer = tickets[place - 1]
        others = map(
            _FACT.format, strangers(people, rng.child("strangers")), codes(rng.child("others"), [answer])
        )
        asked = f"the {_ordinal(place)} ticket that {people[0]} drew"
        return Draft(
            head=_HEAD,
            haystack=Story(facts, others, s.lookalikes, rng),
            tail=ask(
                f"What is the number of {asked}?",
                "Count this person's draws from the start of the text, and reply with one ticket number.",
            ),
            prefix=f" Answer: The number of {asked} is",
            answers=(answer,),
            # Every earlier item must be counted.
            needles=place,
        )

    def solve(self, body: str) -> list[str]:
        ordinal, name = _QUESTION.findall(body)[-1]
        tickets = re.findall(_FACT.format(name, r"(\d+)"), body)
        return [ticket for place, ticket in enumerate(tickets, 1) if _ordinal(place) == ordinal]
