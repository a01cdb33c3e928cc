"""The value of one key in a JSON object of random UUIDs. After HELMET's recall tasks."""

import json
import re
from typing import Literal

from longrule import scoring
from longrule.core.samples import Draft, Sample
from longrule.tasks.base import Task, TaskSettings
from longrule.tasks.hard.arranging import Shuffled, anywhere
from longrule.tasks.words import values

_HEAD = "Below is a JSON object. You will be asked for the value of one of its keys.\n\n{\n"
_PAIR = '"{}": "{}"'
_QUESTION = re.compile(r'What is the value of the key "(.+)"\?')


class JsonLookupSettings(TaskSettings):
    type_value: Literal["uuids", "numbers"] = "uuids"


class JsonLookup(Task[JsonLookupSettings]):
    settings_type = JsonLookupSettings
    category = "retrieval"

    @property
    def reply_budget(self) -> int:
        return 128

    def draft(self, seed: int, index: int) -> Draft:
        rng = self.rng(seed, index)
        keys, stored = (
            values("uuids", rng.child("keys")),
            values(self.settings.type_value, rng.child("values")),
        )
        key, value = next(keys), next(stored)
        facts = anywhere([_PAIR.format(key, value)], rng.child("depths"))
        others = map(_PAIR.format, keys, (other for other in stored if other != value))
        return Draft(
            head=_HEAD,
            haystack=Shuffled(facts, others, ",\n", rng.child("places")),
            tail=f'\n}}\n\nQuestion: What is the value of the key "{key}"?',
            prefix=f' Answer: The value of the key "{key}" is',
            answers=(value,),
            needles=1,
            facts="each",
        )

    def solve(self, body: str) -> list[str]:
        return [json.loads(body[body.index("{") : body.rindex("}") + 1])[_QUESTION.findall(body)[-1]]]

    def decoys(self, sample: Sample, reply: str) -> list[str]:
        # Another key looks just like a value.
        right = (*sample.answers, *_QUESTION.findall(sample.body)[-1:])
        strings = re.findall(r'"([\w-]+)"', sample.context_text)
        return scoring.found(reply, dict.fromkeys(string for string in strings if string not in right))
