"""What the fitter asks of a tokenizer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from longrule.core.options import HubOptions

PROBE = "One of the special magic numbers for tame-bake is: 8710502.\n\n VAR ÉTÉ = 12, 日本語 ..."
"""A text on which two different tokenizers disagree."""
SERVED = "served:"
"""Starts the fingerprint of a server's tokenizer, which differs from that of the same one read from files."""
TOKENIZER_ONLY = "LONGRULE_TOKENIZER_ONLY"
"""The environment variable by which the command says that its processes will load no model."""


def chat(message: str, turn: dict[str, str], follow_up: str | None = None) -> list[dict[str, str]]:
    messages = [{"role": "user", "content": message}, {"role": "assistant", **turn}]
    return [*messages, {"role": "user", "content": follow_up}] if follow_up else messages


class Tokenizer(ABC):
    fingerprint: str
    """A hash that changes with the vocabulary or the way text is split."""
    control_tokens: frozenset[str] = frozenset()
    """Spellings that the tokenizer reads as markup, not as text."""
    template: str | None = None
    """The source of the chat template."""
    server_side_template = False
    """The models that use this tokenizer keep their template on the server."""
    bos: tuple[str, int] | None = None
    """The spelling and id of the token that the tokenizer puts before every text, if it does."""

    def __init__(self, name: str, options: HubOptions) -> None:
        self.name = name
        self.revision = options.revision

    @abstractmethod
    def encode(self, text: str) -> list[int]:
        """The text's tokens: nothing added, nothing cut."""

    def encode_quickly(self, text: str) -> list[int]:
        """The same tokens, perhaps from a faster library that is checked against `encode`."""
        return self.encode(text)

    def count(self, text: str) -> int:
        return len(self.encode(text))

    def count_each(self, texts: Sequence[str]) -> list[int]:
        return list(map(self.count, texts))

    def render(self, message: str, **variables: Any) -> str:
        """One user turn and the opening of the assistant's. Called only if there is a `template`."""
        raise NotImplementedError

    def render_turns(self, messages: list[dict[str, str]], **variables: Any) -> str | None:
        """A conversation and the opening of the assistant's next turn. None if the template refuses it."""
        return None

    def render_answered(
        self, message: str, turn: dict[str, str], follow_up: str | None = None, **variables: Any
    ) -> str | None:
        """One user turn, a finished one of the assistant with these fields, and perhaps the user's next.

        None if that cannot be had. It shows where an answer starts, and what marks thinking.
        """
        return None

    def render_earlier(self, reply: str) -> str | None:
        """A chat in which the assistant has answered again since this reply. Needed only if the source is unseen."""
        return None

    def as_recorded(self, fingerprint: str) -> "Tokenizer":
        """As an earlier release read the same files, if that gave this fingerprint."""
        return self
