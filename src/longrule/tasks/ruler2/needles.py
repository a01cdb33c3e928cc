"""The basic level: ten-digit numbers among lines of the same form."""

import re
from itertools import chain, islice

from longrule import scoring
from longrule.core.samples import Draft, Sample
from longrule.tasks import wording
from longrule.tasks.haystacks import Documents
from longrule.tasks.niah import NEEDLE, QUERY
from longrule.tasks.ruler2.base import GROUP, Form, Ruler2Settings, Ruler2Task, numbers, titles
from longrule.tasks.words import distinct, values

_KEY = wording.NEEDLE.partition("{value}")[0].format(types="numbers", key="{id}")
_ONE = Form(wording.NIAH_ONE_HEAD, wording.NIAH_ONE_TAIL + wording.NIAH_ONE_PREFIX, "all", 128)
_MANY = Form(
    wording.NIAH_MANY_HEAD.replace("memorize it", "memorize them"),
    wording.NIAH_MANY_TAIL + wording.NIAH_MANY_PREFIX,
    "all",
    128,
)


class NeedleSettings(Ruler2Settings):
    multivalue: bool = False


class Needles(Ruler2Task[NeedleSettings]):
    settings_type = NeedleSettings
    category = "retrieval"

    @property
    def form(self) -> Form:
        return _MANY if self.settings.multivalue else _ONE

    def draft(self, seed: int, index: int) -> Draft:
        rng, group = self.rng(seed, index), GROUP if self.settings.multivalue else 1
        keys, hidden = values("words", rng.child("keys")), numbers(10, rng.child("values"))
        asked, answers = next(keys), tuple(islice(hidden, group))
        lines = Documents(
            [f"{answer}." for answer in answers],
            (f"{value}." for value in hidden),
            rng.child("places"),
            titles=titles(_KEY, chain([asked], distinct(keys, lambda key: asked not in key)), group),
            gap="\n",
        )
        fields = {"type": "number", "types": "numbers", "query": asked}
        head, tail = self.form.header.format(**fields), self.form.request.format(**fields)
        return Draft(head, lines, tail, "", answers, needles=group, facts="each")

    def solve(self, body: str) -> list[str]:
        asked = QUERY.findall(body)[-1]
        return [value for key, value in NEEDLE.findall(body) if key == asked]

    def decoys(self, sample: Sample, reply: str) -> list[str]:
        others = re.findall(r"\d{10}", sample.context_text)
        return scoring.found(reply, (value for value in others if value not in sample.answers))
