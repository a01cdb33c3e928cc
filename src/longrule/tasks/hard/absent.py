"""A needle that is not there half of the time, when "none" is right. After OneRuler."""

import re

from pydantic import Field

from longrule.core.samples import NONE, Draft
from longrule.tasks.hard.arranging import Story, anywhere
from longrule.tasks.hard.base import HardTask, ProseSettings, ask
from longrule.tasks.hard.names import PERSON, cast, codes, distinct_codes, strangers

_HEAD = "The following text gives the locker codes of some people, but not of everyone.\n\n"
_FACT = "The locker code of {} is {}."
_FORM = 'Reply with the code if the text gives one for exactly this name. If it does not, reply "none".'
_QUESTION = re.compile(rf"What is the locker code of ({PERSON})\?")


class AbsentSettings(ProseSettings):
    num_decoys: int = Field(6, ge=0, le=75)
    """People with the same first name or the same surname."""


class Absent(HardTask[AbsentSettings]):
    settings_type = AbsentSettings
    category = "retrieval"
    metric = "code"

    @property
    def chance(self) -> float:
        return 50

    def draft(self, seed: int, index: int) -> Draft:
        rng, s = self.rng(seed, index), self.settings
        # One of every two samples, so that a small run is balanced too.
        present = self.rng(seed, index // 2).child("present").below(2) == index % 2
        people = cast(s.num_decoys + 2, rng.child("people"))
        # A further decoy takes an absent needle's place, so their number tells nothing.
        listed = people[:-1] if present else people[1:]
        values = distinct_codes(len(listed), rng.child("codes"))
        facts = anywhere(map(_FACT.format, listed, values), rng.child("depths"))
        others = map(
            _FACT.format, strangers(people, rng.child("strangers")), codes(rng.child("others"), values[:1])
        )
        return Draft(
            head=_HEAD,
            haystack=Story(facts, others, s.lookalikes, rng),
            tail=ask(f"What is the locker code of {people[0]}?", _FORM),
            prefix=' Answer (the code, or "none"):',
            answers=(values[0] if present else NONE,),
            needles=int(present),
            facts="optional",
        )

    def solve(self, body: str) -> list[str]:
        return re.findall(_FACT.format(_QUESTION.findall(body)[-1], r"(\d+)"), body) or [NONE]
