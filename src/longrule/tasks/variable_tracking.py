"""Variable tracking: follow a chain of assignments, and name every variable on it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from string import ascii_uppercase, digits
from typing import Literal

from pydantic import Field

from longrule import scoring
from longrule.core.samples import Draft, Haystack, Sample
from longrule.core.seeds import Rng
from longrule.tasks import wording
from longrule.tasks.base import Task, TaskSettings
from longrule.tasks.haystacks import Essay, Fact, Lines, stepped_depths
from longrule.tasks.prose import running_text
from longrule.tasks.words import distinct, letters

_STATEMENT = re.compile(r"VAR ([A-Z]{5}) = (?:VAR )?([A-Z]{5}|\d{5})")
_EXAMPLE_NAME = re.compile(r"VAR ([A-Z]{3}) =")
_QUERY = re.compile(r"Find all variables that are assigned the value (\d+)")
_EXAMPLE_LINES = 14
_EXAMPLE_HOPS = 10


class VariableTrackingSettings(TaskSettings):
    type_haystack: Literal["noise", "essay"] = "noise"
    num_chains: int = Field(1, ge=1, le=100)
    num_hops: int = Field(4, ge=1, le=200)
    example: bool = True


@dataclass(frozen=True)
class _Chain:
    value: str
    names: tuple[str, ...]

    def statements(self) -> list[str]:
        hops = [wording.VT_HOP.format(name=name, source=source) for source, name in pairwise(self.names)]
        return [wording.VT_FIRST.format(name=self.names[0], value=self.value), *hops]

    def ending(self) -> tuple[str, str]:
        """The question about this chain, and its answer prefix."""
        fields = {"value": self.value, "count": len(self.names)}
        return wording.VT_TAIL.format(**fields), wording.VT_PREFIX.format(**fields)


class VariableTracking(Task[VariableTrackingSettings]):
    settings_type = VariableTrackingSettings
    category = "tracing"

    @property
    def reply_budget(self) -> int:
        # RULER's 30 for its five names, and as much again for each further name.
        return max(30, 6 * (self.settings.num_hops + 1))

    def draft(self, seed: int, index: int) -> Draft:
        rng = self.rng(seed, index)
        numbers = distinct(letters(digits, 5, rng.child("values")), lambda value: value[0] != "0")
        chains = self._chains(rng.child("names"), numbers, 5, self.settings.num_hops)
        example, example_names = self._example(rng.child("example"), numbers)
        tail, prefix = chains[0].ending()
        return Draft(
            head=example + wording.VT_HEAD,
            haystack=self._haystack(chains, rng.child("depths"), self.settings.type_haystack),
            tail=tail,
            prefix=prefix,
            answers=chains[0].names,
            needles=len(chains[0].names),
            example=example_names,
            facts="chain",
        )

    def _chains(self, rng: Rng, numbers: Iterator[str], name_size: int, hops: int) -> list[_Chain]:
        names = distinct(letters(ascii_uppercase, name_size, rng), lambda name: name != "VAR")
        return [
            _Chain(next(numbers), tuple(islice(names, hops + 1))) for _ in range(self.settings.num_chains)
        ]

    def _haystack(self, chains: list[_Chain], rng: Rng, kind: str) -> Haystack:
        size = len(chains[0].names)
        count = size * len(chains)
        depths = stepped_depths(rng, count) if kind == "essay" else [rng.uniform() for _ in range(count)]
        facts = [
            Fact(statement.strip() + "." if kind == "essay" else statement, depth)
            for i, chain in enumerate(chains)
            for statement, depth in zip(chain.statements(), sorted(depths[i * size :][:size]), strict=True)
        ]
        return Essay(facts, running_text(self.corpora.essays())) if kind == "essay" else Lines(facts)

    def _example(self, rng: Rng, numbers: Iterator[str]) -> tuple[str, tuple[str, ...]]:
        if not self.settings.example:
            return "", ()
        chains = self._chains(rng.child("names"), numbers, 3, min(self.settings.num_hops, _EXAMPLE_HOPS))
        context = self._haystack(chains, rng.child("depths"), "noise").build(_EXAMPLE_LINES).text
        tail, prefix = chains[0].ending()
        return f"{wording.VT_HEAD}{context}{tail}{prefix} {' '.join(chains[0].names)}\n\n", chains[0].names

    def solve(self, body: str) -> list[str]:
        known = [_QUERY.findall(body)[-1]]
        for name, source in _STATEMENT.findall(body):
            if source in known:
                known.append(name)
        return known[1:]

    def decoys(self, sample: Sample, reply: str) -> list[str]:
        names = (name for name, _ in _STATEMENT.findall(sample.context_text))
        wrong = [name for name in names if name not in sample.answers and name in reply.upper()]
        if scoring.score(self.metric, reply, sample.answers) < 1:
            # In a miss, the example's names are a failure mode of their own.
            return wrong
        # Three letters may spell a word, so case counts unless the reply has none for its answers.
        words = re.findall(r"\w+", reply if sample.answers[0] in reply else reply.upper())
        return wrong + [
            name for name in _EXAMPLE_NAME.findall(sample.body[: sample.context[0]]) if name in words
        ]
