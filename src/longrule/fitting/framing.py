"""From a task's text to what the model reads: template, answer prefix and BOS."""

import re
from collections.abc import Iterable

from longrule.core.errors import UsageError
from longrule.core.options import PrefixMode, PromptStyle
from longrule.core.samples import Prompt
from longrule.core.tokenizer import Tokenizer

UNSEEN_TEMPLATE_TOKENS = 16
"""Room left for a chat template that only the server knows."""


def _spellings(tokens: Iterable[str]) -> re.Pattern[str]:
    # <|...|> is markup to most models, also to one whose own tokenizer we do not have.
    generic = r"<\|[^\s|]{1,40}\|>"
    named = sorted(token for token in tokens if len(token.strip()) > 1 and not re.fullmatch(generic, token))
    return re.compile("|".join([generic, *map(re.escape, named)]))


class Framing:
    def __init__(self, tokenizer: Tokenizer, style: PromptStyle, prefix: PrefixMode) -> None:
        self.tokenizer = tokenizer
        self.style = style
        self.prefix = prefix
        self._control = _spellings(tokenizer.control_tokens)
        self._templated = style == "chat" and tokenizer.template is not None
        self._unseen = UNSEEN_TEMPLATE_TOKENS if style == "chat" and not self._templated else 0
        if self._unseen and not tokenizer.server_side_template:
            raise UsageError(
                f"{tokenizer.name} has no chat template. For a base model, pass --prompt base; "
                "for a chat model, name a tokenizer that has its template with --tokenizer."
            )
        if self._templated and "{prompt}" not in (self.template or ""):
            raise UsageError(
                f"The chat template of {tokenizer.name} leaves out the user's message. "
                "Name another with --tokenizer, or use --prompt base."
            )

    @property
    def template(self) -> str | None:
        """The chat template in force, rendered around `{prompt}`."""
        return self.tokenizer.render("{prompt}") if self._templated else None

    def as_text(self, text: str) -> str:
        """Break each control token's spelling with a space, so that no reader of the prompt obeys it."""
        while (broken := self._control.sub(lambda match: f"{match[0][0]} {match[0][1:]}", text)) != text:
            text = broken
        return text

    def prompt(self, body: str, answer_prefix: str) -> Prompt:
        message = body + answer_prefix if self.prefix == "user" else body
        prefix = answer_prefix if self.prefix == "assistant" else ""
        return Prompt(
            message, prefix, (self.tokenizer.render(message) if self._templated else message) + prefix
        )

    def _bos(self, text: str) -> list[int]:
        bos = self.tokenizer.bos
        return [bos[1]] if bos and not text.startswith(bos[0]) else []

    def ids(self, prompt: Prompt) -> list[int]:
        return self._bos(prompt.text) + self.tokenizer.encode(prompt.text)

    def count(self, prompt: Prompt) -> int:
        return len(self._bos(prompt.text)) + self.tokenizer.count(prompt.text) + self._unseen
