"""The classic needle test: needles in essays at a chosen depth."""

import re
from functools import lru_cache
from typing import Self

from pydantic import Field, model_validator

from longrule import scoring
from longrule.core.samples import Draft, Haystack
from longrule.core.seeds import Rng
from longrule.corpora.own.cautions import is_short
from longrule.corpora.types import Source
from longrule.tasks.haystacks import Essay, Fact, Picked
from longrule.tasks.niah import Niah, NiahSettings
from longrule.tasks.prose import running_text

_HEAD = "Read the following text. A question about it comes after it.\n"
_TAIL = "\nQuestion: {question}"
_PREFIX = " Answer:"
_SHIFT = 1500
"""Characters by which each repeat of a fixed needle moves into the essays. Equal prompts would be one sample."""


class NeedleSettings(NiahSettings):
    depth: float = Field(50, ge=0, le=100)
    texts: tuple[str, ...] = ()
    """The user's own needles; without them, RULER's are drawn."""
    question: str = ""
    answers: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _can_be_scored(self) -> Self:
        own = (self.texts, self.question.strip(), self.answers)
        if any(own) and not (all(own) and all(text.strip() for text in (*self.texts, *self.answers))):
            raise ValueError("give --needle, --question and --answer together, none of them empty")
        for answer in self.answers:
            if not any(scoring.found(text, [answer]) for text in self.texts):
                raise ValueError(
                    f"--answer {answer!r} is in no needle. Replies are matched by substring: quote the needle"
                )
            if scoring.found(_HEAD + self.question + _PREFIX, [answer]):
                raise ValueError(
                    f"--answer {answer!r} is in the question, so repeating that would score. Choose another"
                )
        return self


class NeedleAtDepth(Niah):
    settings_type = NeedleSettings
    settings: NeedleSettings

    def draft(self, seed: int, index: int) -> Draft:
        s = self.settings
        if not s.texts:
            return super().draft(seed, index)
        holders = [next(i for i, text in enumerate(s.texts) if scoring.found(text, [a])) for a in s.answers]
        haystack = Picked(self._essay([text.strip() for text in s.texts], index * _SHIFT), holders)
        return Draft(
            _HEAD, haystack, _TAIL.format(question=s.question), _PREFIX, s.answers, len(holders), facts="each"
        )

    def source(self) -> Source | None:
        # The answers can be checked against the filler only now that it is loaded.
        if self.settings.answers:
            warnings = self.corpora.warnings
            found = _cautions(self.corpora.essays().pieces, self.settings.answers)
            warnings += [text for text in found if text not in warnings]
        return super().source()

    def _haystack(self, needles: list[str], reserved: list[str], rng: Rng) -> Haystack:
        return self._essay(needles, 0)

    def _essay(self, needles: list[str], begin: int) -> Haystack:
        """The first at the depth, and the others evenly over the rest: 40, 60 and 80 for three from 40."""
        first = self.settings.depth / 100
        facts = [Fact(text, first + i * (1 - first) / len(needles)) for i, text in enumerate(needles)]
        return Essay(facts, running_text(self.corpora.essays()), begin)

    def solve(self, body: str) -> list[str]:
        s = self.settings
        if not s.texts:
            return super().solve(body)
        needles = "\n".join(match[0] for text in s.texts if (match := re.search(_spaced(text.strip()), body)))
        matches = ((answer, re.search(_spaced(answer), needles, re.IGNORECASE)) for answer in s.answers)
        return [
            "".join(map(str.__add__, answer, [*match.groups(), ""])) for answer, match in matches if match
        ]


def _spaced(text: str) -> str:
    """A pattern for the text as a prompt holds it, where a space breaks each control token's spelling."""
    return "( ??)".join(map(re.escape, text))


@lru_cache(maxsize=1)
def _cautions(pieces: tuple[str, ...], answers: tuple[str, ...]) -> tuple[str, ...]:
    filler = " ".join(" ".join(piece.split()) for piece in pieces).lower()
    found = []
    for answer in answers:
        if is_short(answer.lower()):
            why = "is so short or common that a wrong reply may hold it"
        elif (at := filler.find(answer.lower())) >= 0:
            why = f"is also in the filler, first at character {at + 1:,}, so a reply may copy it from there"
        else:
            continue
        found.append(f"--answer {answer!r} {why} and score. Use a longer or rarer answer.")
    return tuple(found)
