"""The tokenizer and chat template inside a GGUF file, reached through llama-server."""

import json
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, ValidationError

from longrule.backends.servers.markup import MARKUP
from longrule.backends.servers.served_tokenizer import EDGE, Messages, ServedTokenizer
from longrule.core.errors import RetryError
from longrule.core.seeds import digest
from longrule.core.tokenizer import PROBE, chat


class _Piece(BaseModel):
    id: int
    piece: str | list[int]


class _Answer(BaseModel):
    """Of any of the three routes."""

    tokens: list[int] | list[_Piece] | None = None
    content: str | None = None
    prompt: str | None = None


class LlamaCppTokenizer(ServedTokenizer):
    def __init__(
        self,
        name: str,
        post: Callable[[str, dict[str, Any]], dict[str, Any]],
        template: str | None,
        size: int | None,
        eos: str,
    ) -> None:
        super().__init__(name)
        self._post = post
        self.template = template or None
        first = self._pieces("a", add_special=True)[0]
        if first.id != self.encode("a")[0]:
            self.bos = (str(first.piece), first.id)
        self._tokens: dict[str, Any] = {"bos_token": "", "eos_token": eos}
        numbers = range(size or 0)
        edges = self._ask("detokenize", "content", tokens=sorted({*numbers[:EDGE], *numbers[-EDGE:]}))
        self.control_tokens = self._single_tokens(edges + (template or "") + str(first.piece))
        self.fingerprint = digest(json.dumps([size, edges, self.encode(PROBE), self.bos]))

    def _tokenize(self, text: str) -> list[int]:
        return list(self._ask("tokenize", "tokens", content=text, add_special=False, parse_special=True))

    def _apply(self, messages: Messages, variables: dict[str, Any]) -> str:
        # Some templates print today's date unless they are given one.
        variables = {"date_string": "26 Jul 2024", **variables}
        return str(self._ask("apply-template", "prompt", messages=messages, chat_template_kwargs=variables))

    def render_answered(
        self, message: str, turn: dict[str, str], follow_up: str | None = None, **variables: Any
    ) -> str | None:
        messages = chat(message, turn, follow_up)
        if follow_up:
            return self._apply(messages, variables)
        # The server would go on with a last turn of the assistant's, and not finish it.
        from transformers.utils.chat_template_utils import render_jinja_template

        try:
            texts = render_jinja_template(
                [messages], chat_template=self.template, **self._tokens, **variables
            )[0]
        except Exception:  # a template may refuse a field, and still serve for prompts
            return None
        return texts[0]

    def _single_tokens(self, text: str) -> frozenset[str]:
        """Of all that is spelled like a control token, what the model reads as one token."""
        spellings = set(MARKUP.findall(text))
        pieces = self._pieces(" x ".join(sorted(spellings)), add_special=False)
        return frozenset(spellings & {str(token.piece) for token in pieces})

    def _pieces(self, text: str, *, add_special: bool) -> list[_Piece]:
        return list(self._ask("tokenize", "tokens", content=text, add_special=add_special, with_pieces=True))

    def _ask(self, route: str, field: str, **body: Any) -> Any:
        try:
            value = getattr(_Answer.model_validate(self._post(route, body)), field)
        except ValidationError:
            value = None
        if value is None or (body.get("content") and not value):
            raise RetryError(f"llama.cpp's /{route} gave no `{field}`. Update it, or pass --tokenizer.")
        return value
