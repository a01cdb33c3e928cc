"""A problem before it has a length (`Draft`), and after (`Sample`)."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from longrule.core.errors import UsageError

Span = tuple[int, int]
Metric = str
"""`all` and `any` look for substrings; `number`, `code`, `place` and `nodes` are strict; any other is a plugin's."""
WORDS = "words"
"""The metric of `--qa`: any one answer, as whole words."""
Facts = Literal["each", "chain", "all", "optional"]
"""How answers rest on needles: one each, each also on those before it, all on all, or on one that may be absent."""
NONE = "none"
"""The answer when the asked needle is absent."""
NO_CONTEXT = 0
"""The length in the key of a question that is asked without its documents."""


class Key(NamedTuple):
    """Names a sample. With the run's settings it is enough to make the prompt again."""

    task: str
    length: int
    number: int
    """The sample's index: the same needles and depths at every length."""


@dataclass(frozen=True)
class OwnQuestion:
    """Which question of `--qa` a sample asks. Samples that have the same number are one observation."""

    number: int
    """In the file's order, from 1."""
    text: str
    answerable: bool = True
    """False if it is marked as having no answer in the documents. Its one answer is then `NONE`."""


@dataclass(frozen=True)
class Context:
    text: str
    spans: tuple[Span, ...] = ()
    """Where each fact stands in `text`, in the order in which the facts were given."""
    repeats: bool = False
    """The corpus ran out and was used again."""


class Haystack(Protocol):
    def build(self, size: int) -> Context:
        """The facts among `size` units of filler. Every size from 0 up has the same answers."""


@dataclass(frozen=True)
class Draft:
    """The user's message is head + context + tail."""

    head: str
    haystack: Haystack
    tail: str
    prefix: str
    answers: tuple[str, ...]
    needles: int = 0
    """How many of the haystack's first facts the answers rest on. Later ones are decoys."""
    example: tuple[str, ...] = ()
    """The names or words of the worked example, if there is one."""
    facts: Facts = "all"
    question: OwnQuestion | None = None
    shortened: Haystack | None = None
    """For a length that cannot hold the facts whole."""

    def __post_init__(self) -> None:
        # A bare string would be scored letter by letter, and an empty answer is in every reply.
        for name, texts in (("answers", self.answers), ("example", self.example)):
            if not (
                isinstance(texts, (tuple, list))
                and (texts or name == "example")
                and all(isinstance(text, str) and text.strip() for text in texts)
            ):
                raise UsageError(
                    f"A task made a Draft with {name}={texts!r:.80}. "
                    'Give a tuple of one or more strings that are not blank, as ("123",).'
                )


@dataclass(frozen=True)
class Needle:
    span: Span
    """Characters of `Sample.body`."""
    depth: float
    """The share of the context's other tokens that come before it, from 0 to 1."""


class Message(NamedTuple):
    role: Literal["user", "assistant"]
    content: str


@dataclass(frozen=True)
class Prompt:
    """What the model is sent."""

    message: str
    """The user's turn, with the answer prefix if that goes there."""
    prefix: str
    """The start of the assistant's turn, if any."""
    text: str
    """All of it, with the chat template applied where it is known."""
    history: tuple[Message, ...] = ()
    """The turns before `message`."""


@dataclass(frozen=True)
class Sample:
    key: Key
    body: str
    """Instructions, context and question, without template or prefix."""
    context: Span
    prompt: Prompt
    tokens: int
    """Of the whole prompt."""
    budget: int
    """Tokens left for the reply."""
    answers: tuple[str, ...]
    needles: tuple[Needle, ...]
    example: tuple[str, ...]
    repeats: bool
    facts: Facts = "all"
    haystack: int | None = None
    """Set if other samples of its task and length ask about the same context."""
    scale: float | None = None
    """The model's tokens for one of ours, if it was fitted with a stand-in tokenizer."""
    question: OwnQuestion | None = None

    @property
    def context_text(self) -> str:
        return self.body[slice(*self.context)]
