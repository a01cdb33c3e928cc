"""The shapes in which tasks see a corpus."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from longrule.core.samples import Span

Origin = Literal["official", "copy", "builtin", "own"]


@dataclass(frozen=True)
class Source:
    """Which text a run used."""

    name: str
    """essays, squad, hotpotqa, mmlu or own: the role that the text plays."""
    origin: Origin
    """`copy` has the right shape but not the official bytes; `own` is the user's `--haystack` or `--qa`."""
    sha256: str
    """Of the content as tasks see it, so the same corpus saved another way resumes the same run."""
    note: str = ""
    """A sentence for the result, where the origin is not `official`."""
    edition: str = ""
    """Which official text, where there are several."""


@dataclass(frozen=True)
class Prose:
    """Running text for the essay haystack: the pieces in order, joined by a space."""

    source: Source
    pieces: Sequence[str]
    """May be lazy. White space is collapsed later."""
    code: frozenset[int] = frozenset()
    """The numbers of the pieces that keep their white space, and stand on lines of their own."""


@dataclass(frozen=True)
class Question:
    text: str
    answers: tuple[str, ...]
    """Any one of them is right. Empty if the user marked it as having no answer."""
    support: tuple[int, ...]
    """The documents without which it cannot be answered."""
    related: tuple[int, ...]
    """The distractors to take first; never one of `support`."""
    evidence: Mapping[int, Span] = field(default_factory=dict, compare=False)
    """The part of a long supporting document that is enough, if that is known."""


@dataclass(frozen=True)
class QaSet:
    source: Source
    documents: Sequence[str]
    """Distinct texts. May be lazy."""
    questions: Sequence[Question]
    """Answerable questions in the file's order. May be lazy."""
    solve: Callable[[str, Sequence[str]], str | None] | None = None
    """Answers a question from documents alone, where a program can."""
    filler: Sequence[str] = ()
    """Distractors for when the documents have run out."""
    sections: Callable[[Sequence[Question]], Sequence[str]] | None = None
    """The distractors for these questions, in place of whole documents."""


LETTERS = ("A", "B", "C", "D")


class Item(NamedTuple):
    """A multiple-choice question with its options, on one line."""

    text: str
    letter: str

    @classmethod
    def of(cls, question: str, options: Sequence[str], letter: str) -> "Item":
        listed = (f"{each}. {option}" for each, option in zip(LETTERS, options, strict=True))
        return cls(" ".join(" ".join([question, *listed]).split()), letter)


@dataclass(frozen=True)
class Exam:
    """No text is in it twice. Both parts may be lazy."""

    source: Source
    asked: Sequence[Item]
    filler: Sequence[Item]
