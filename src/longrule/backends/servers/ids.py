"""Servers that take token ids, which must mean to the model what they mean to us."""

import re

from longrule.backends.http import Fault
from longrule.backends.servers.base import ServerBackend
from longrule.core.errors import LongruleError, UsageError
from longrule.core.tokenizer import PROBE, Tokenizer

_FIX = "Name the tokenizer of the served model with --tokenizer."
_BAD_ID = re.compile(r"out of (the )?vocab|invalid tokens|token.?id.{0,30}out of range", re.IGNORECASE)


class IdsBackend(ServerBackend):
    control_tokens: frozenset[str] = frozenset()

    def tokenize(self, text: str) -> list[int] | None:
        """With nothing added. None if the server has no such route."""
        return None

    def detokenize(self, ids: list[int]) -> str | None:
        return None

    def use_tokenizer(self, tokenizer: Tokenizer) -> None:
        self.control_tokens = tokenizer.control_tokens
        # With the template, because relatives of a model often differ only in their control tokens.
        text = tokenizer.render(PROBE) if tokenizer.template and self.options.prompt == "chat" else PROBE
        ids = tokenizer.encode(text)
        if self.tokenize(text) in (None, ids):
            return
        # A converted model may split text otherwise, and still read our ids as the same text.
        if "".join((self.detokenize(ids) or "").split()) != "".join(text.split()):
            raise UsageError(
                f"The tokenizer {tokenizer.name} gives other ids than this {self.title} server's, "
                f"so the model would read nonsense. {_FIX}"
            )

    def sort(self, fault: Fault) -> LongruleError | None:
        return UsageError(f"{fault} {_FIX}") if _BAD_ID.search(fault.message) else None
