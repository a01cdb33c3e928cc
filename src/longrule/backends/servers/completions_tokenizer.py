"""The tokenizer and chat template of vLLM or SGLang, whose routes give only ids and their text."""

import json
import re
from bisect import bisect
from contextlib import suppress
from functools import cached_property
from typing import Any, ClassVar, Protocol

from longrule.backends.servers.markup import MARKUP
from longrule.backends.servers.served_tokenizer import EDGE, SLOT, Messages, ServedTokenizer, with_fixed_date
from longrule.core.errors import RetryError, UsageError
from longrule.core.seeds import digest
from longrule.core.tokenizer import PROBE, SERVED, Tokenizer, chat

_MOST_TOKENS = 2**20
_SPACE_AFTER_MARKUP = re.compile(f"({MARKUP.pattern}) ")


class Routes(Protocol):
    """Each gives None where the server lacks the route or refuses the request."""

    title: ClassVar[str]

    def tokenize(self, text: str, *, add_special: bool = False) -> list[int] | None: ...

    def tokenize_chat(self, messages: Messages, variables: dict[str, Any]) -> list[int] | None: ...

    def detokenize(self, ids: list[int]) -> str | None: ...


class CompletionsTokenizer(ServedTokenizer):
    """It asks nothing until it is used."""

    def __init__(self, name: str, routes: Routes) -> None:
        super().__init__(name)
        self._routes = routes
        self._unread: dict[str, int] = {}
        """Control tokens that the server writes but does not read in a text, as Mistral's tokenizers do."""

    def learn(self) -> "CompletionsTokenizer":
        """Ask for all that a run needs."""
        frame = self._apply([{"role": "user", "content": SLOT}], {})
        self.template = frame and with_fixed_date(frame)
        first = (self._routes.tokenize("a", add_special=True) or self.encode("a"))[0]
        if first != self.encode("a")[0]:
            self.bos = (self._text([first]), first)
        numbers = range(bisect(range(_MOST_TOKENS), False, lo=EDGE, key=self._is_past_the_end))
        edges = self._pieces(sorted({*numbers[:EDGE], *numbers[-EDGE:]}))
        framed = self._pieces(self.encode(frame or ""))
        self.control_tokens = frozenset(filter(MARKUP.fullmatch, edges + framed))
        self.fingerprint = SERVED + digest(json.dumps([len(numbers), edges, self.encode(PROBE), self.bos]))
        return self

    def frames_as(self, other: Tokenizer, variables: dict[str, Any]) -> bool:
        """Whether the other's template writes what the server's does. True if the server shows none."""
        ids = self._routes.tokenize_chat([{"role": "user", "content": SLOT}], variables)
        if not ids or other.template is None:
            return not ids
        text = other.render(SLOT, **variables)
        bos, number = other.bos or ("", None)
        if other.encode(text.removeprefix(bos)) == (ids[1:] if ids[0] == number else ids):
            return True
        return with_fixed_date(self._spelled(ids)).removeprefix(bos) == text.removeprefix(bos)

    def render_answered(
        self, message: str, turn: dict[str, str], follow_up: str | None = None, **variables: Any
    ) -> str | None:
        ids = self._routes.tokenize_chat(chat(message, turn, follow_up), variables)
        if not ids:
            return None
        text = with_fixed_date(self._spelled(ids))
        # An older SGLang makes a last turn of the assistant's the user's, and opens another.
        opening = self.render(SLOT, **variables).partition(SLOT)[2]
        return None if not follow_up and text.endswith(turn["content"] + opening) else text

    def render_earlier(self, reply: str) -> str | None:
        ids = self._routes.tokenize_chat(
            [*chat(SLOT, {"content": reply}), *chat(SLOT, {"content": "a"}, SLOT)], {}
        )
        return self._text(ids) if ids else None

    def _apply(self, messages: Messages, variables: dict[str, Any]) -> str | None:
        ids = self._routes.tokenize_chat(messages, variables)
        return self._spelled(ids) if ids else None

    def _spelled(self, ids: list[int]) -> str:
        """A text of which the server makes exactly these ids."""
        text = self._text(ids)
        if (read := self._tokenize(text)) == ids:
            return text
        lost = sorted(set(ids) - set(read))
        self._unread |= {s: number for number in lost if MARKUP.fullmatch(s := self._text([number]))}
        # SentencePiece puts a space after each control token, and shows it.
        marks = set(self._pieces(ids))
        closer = _SPACE_AFTER_MARKUP.sub(lambda match: match[1] if match[1] in marks else match[0], text)
        for spelling in (text, closer):
            if self._tokenize(spelling) == ids:
                return spelling
        raise UsageError(
            f"The chat template of this {self._routes.title} server cannot be read back from its token ids. "
            "Pass --tokenizer with the model's Hugging Face name or folder."
        )

    def _tokenize(self, text: str) -> list[int]:
        parts = re.split(f"({'|'.join(map(re.escape, self._unread))})", text) if self._unread else [text]
        if text in self._unread:
            return [self._unread[text]]
        if len(parts) > 1:
            return [number for part in parts for number in self._ids(part)]
        if not (ids := self._routes.tokenize(text)):
            raise RetryError(f"{self._routes.title} did not tokenize a text. Update it, or pass --tokenizer.")
        return ids

    def _text(self, ids: list[int]) -> str:
        if (text := self._routes.detokenize(ids)) is None:
            raise UsageError(f"This {self._routes.title} server does not detokenize. Pass --tokenizer.")
        return text

    @cached_property
    def _gap(self) -> int:
        return self.encode("\n")[-1]

    def _pieces(self, ids: list[int]) -> list[str]:
        """The spelling of each that has no white space."""
        spaced = [each for number in ids for each in (number, self._gap)]
        return self._text(spaced).split() if ids else []

    def _is_past_the_end(self, number: int) -> bool:
        # Such an id is dropped, refused, or a fault in the server, by the kind of tokenizer.
        with suppress(RetryError):
            return not self._routes.detokenize([number])
        return True
