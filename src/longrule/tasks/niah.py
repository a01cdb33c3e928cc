"""Needle in a haystack: give the values of the asked keys."""

import re
from collections.abc import Iterator
from itertools import filterfalse, islice
from typing import Literal

from pydantic import Field

from longrule import scoring
from longrule.core.samples import Draft, Haystack, Sample
from longrule.core.seeds import Rng
from longrule.tasks import wording
from longrule.tasks.base import Task, TaskSettings
from longrule.tasks.haystacks import Essay, Fact, Lines, Picked, stepped_depths
from longrule.tasks.prose import running_text
from longrule.tasks.words import ValueKind, distinct, unconfusable, values

NEEDLE = re.compile(r"One of the special magic \w+ for ([^\n:]+) is: ([^\n.]+)\.")
QUERY = re.compile(r"special magic \w+ for ([^\n]+) mentioned in the provided text\?")


class NiahSettings(TaskSettings):
    type_haystack: Literal["noise", "essay", "needle"] = "essay"
    type_needle_k: ValueKind = "words"
    type_needle_v: ValueKind = "numbers"
    num_needle_k: int = Field(1, ge=1, le=1000)
    num_needle_v: int = Field(1, ge=1, le=100)
    num_needle_q: int = Field(1, ge=1, le=100)


class Niah(Task[NiahSettings]):
    settings_type = NiahSettings
    category = "retrieval"

    @property
    def reply_budget(self) -> int:
        # RULER's 128, unless so many values are asked that a right reply could not fit.
        each = 48 if self.settings.type_needle_v == "uuids" else 16
        return max(128, each * self.settings.num_needle_q * self.settings.num_needle_v)

    def draft(self, seed: int, index: int) -> Draft:
        rng, s = self.rng(seed, index), self.settings
        keys, hidden, needles = self._needles(rng, max(s.num_needle_k, s.num_needle_q))
        asked, answers = keys[: s.num_needle_q], hidden[: s.num_needle_q * s.num_needle_v]
        return self._question(asked, answers, self._haystack(needles, [*asked, *answers], rng))

    def questions_per_haystack(self, most: int, length: int) -> int:
        # Only in a haystack of needles are the other questions' needles like any other line.
        s = self.settings
        return (
            most
            if s.type_haystack == "needle" and s.num_needle_k == s.num_needle_q == s.num_needle_v == 1
            else 1
        )

    def shared_drafts(self, seed: int, haystack: int, count: int, length: int) -> list[Draft]:
        rng = self.rng(seed, haystack).child("shared")
        keys, hidden, needles = self._needles(rng, count)
        lines = self._haystack(needles, [*keys, *hidden], rng)
        return [self._question([keys[i]], [hidden[i]], Picked(lines, [i])) for i in range(count)]

    def _needles(self, rng: Rng, count: int) -> tuple[list[str], list[str], list[str]]:
        """So many keys, their values, and a sentence for each value."""
        s = self.settings
        keys = unconfusable(values(s.type_needle_k, rng.child("keys")), count)
        taken = set(keys)
        fresh = distinct(values(s.type_needle_v, rng.child("values")), lambda value: value not in taken)
        hidden = list(islice(fresh, count * s.num_needle_v))
        return (
            keys,
            hidden,
            [self._needle(keys[i // s.num_needle_v], value) for i, value in enumerate(hidden)],
        )

    def _question(self, asked: list[str], answers: list[str], haystack: Haystack) -> Draft:
        query = asked[0] if len(asked) == 1 else f"{', '.join(asked[:-1])}, and {asked[-1]}"
        fields = {
            "types": self.settings.type_needle_v,
            "type": self.settings.type_needle_v[:-1],
            "query": query,
        }
        one = len(answers) == 1
        return Draft(
            head=(wording.NIAH_ONE_HEAD if one else wording.NIAH_MANY_HEAD).format(**fields),
            haystack=haystack,
            tail=(wording.NIAH_ONE_TAIL if one else wording.NIAH_MANY_TAIL).format(**fields),
            prefix=(wording.NIAH_ONE_PREFIX if one else wording.NIAH_MANY_PREFIX).format(**fields),
            answers=tuple(answers),
            needles=len(answers),
            facts="each",
        )

    def _needle(self, key: str, value: str) -> str:
        return wording.NEEDLE.format(types=self.settings.type_needle_v, key=key, value=value)

    def _haystack(self, needles: list[str], reserved: list[str], rng: Rng) -> Haystack:
        places = rng.child("depths")
        if self.settings.type_haystack == "essay":
            facts = list(map(Fact, needles, stepped_depths(places, len(needles))))
            return Essay(facts, running_text(self.corpora.essays()))
        facts = [Fact(needle, places.uniform()) for needle in needles]
        return Lines(
            facts, self._decoy_lines(reserved, rng) if self.settings.type_haystack == "needle" else None
        )

    def _decoy_lines(self, reserved: list[str], rng: Rng) -> Iterator[str]:
        keys = values(self.settings.type_needle_k, rng.child("decoy keys"))
        pairs = zip(keys, values(self.settings.type_needle_v, rng.child("decoy values")), strict=True)
        before, between, after = self._needle("\0", "\0").split("\0")
        lines = (f"{before}{key}{between}{value}{after}" for key, value in pairs)
        return filterfalse(re.compile("|".join(map(re.escape, reserved))).search, lines)

    def solve(self, body: str) -> list[str]:
        asked = re.split(r", (?:and )?", QUERY.findall(body)[-1])
        needles = NEEDLE.findall(body)
        return [value for wanted in asked for key, value in needles if key == wanted]

    def decoys(self, sample: Sample, reply: str) -> list[str]:
        needles = NEEDLE.findall(sample.context_text)
        candidates = [value for _, value in needles]
        if self.settings.type_needle_k == self.settings.type_needle_v:
            # Another needle's key looks just like a value.
            candidates += [key for key, _ in needles if key not in sample.body[sample.context[1] :]]
        return scoring.found(reply, distinct(candidates, lambda value: value not in sample.answers))
