"""A tokenizer and chat template that only a server has, in few round trips."""

import json
from abc import abstractmethod
from array import array
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from functools import lru_cache
from itertools import pairwise
from typing import Any

from longrule.core.errors import SampleError, UsageError
from longrule.core.options import HubOptions
from longrule.core.tokenizer import PROBE, Tokenizer

Messages = list[dict[str, str]]
SLOT = "{prompt}"
EDGE = 1024
"""Control tokens lie at the start or the end of a vocabulary."""

_AWKWARD = f' \n{PROBE} "a" <b> & \\ \n'
"""A message that shows whether a template trims or escapes."""
_TRIMS: tuple[Callable[[str], str], ...] = (str, str.strip, str.lstrip, str.rstrip)
_KEPT_TEXTS = 48
"""Enough that a prompt which was counted is still known when it is sent."""
_FIXED_DAY, _DAY = date(2024, 7, 26), timedelta(1)
_DATES = ("%Y-%m-%d", "%d %b %Y", "%d %B %Y", "%B %d, %Y", "%b %d, %Y")


def with_fixed_date(text: str, today: date | None = None) -> str:
    """A template's date would change every prompt at midnight. The server's time zone may not be ours."""
    today = today or date.today()
    for day in (today + _DAY, today, today - _DAY):
        if any(day.strftime(form) in text for form in _DATES):
            for form in _DATES:
                for back in (timedelta(), _DAY):  # Mistral's names yesterday too
                    text = text.replace((day - back).strftime(form), (_FIXED_DAY - back).strftime(form))
            break
    return text


class ServedTokenizer(Tokenizer):
    def __init__(self, name: str) -> None:
        super().__init__(name, HubOptions())
        self._ids = lru_cache(_KEPT_TEXTS)(lambda text: array("I", self._tokenize(text) if text else ()))
        self._frames: dict[str, Callable[[str], str]] = {}

    @abstractmethod
    def _tokenize(self, text: str) -> list[int]: ...

    @abstractmethod
    def _apply(self, messages: Messages, variables: dict[str, Any]) -> str | None:
        """With the opening of the assistant's turn, if the last is the user's. None if the template refuses."""

    def encode(self, text: str) -> list[int]:
        return self._ids(text).tolist()

    def count(self, text: str) -> int:
        return len(self._ids(text))

    def count_each(self, texts: Sequence[str]) -> list[int]:
        """In one request, with a control token between them."""
        for mark in sorted(self.control_tokens)[:1]:
            ids, marks = self._tokenize(mark.join(texts)), self._ids(mark)
            cuts = [-1, *(at for at, number in enumerate(ids) if number == marks[-1]), len(ids)]
            if len(marks) == 1 and len(cuts) == len(texts) + 1:
                return [end - start - 1 for start, end in pairwise(cuts)]
        return super().count_each(texts)

    def render(self, message: str, **variables: Any) -> str:
        key = json.dumps(variables, sort_keys=True)
        if key not in self._frames:
            self._frames[key] = self._learn(variables)
        return self._frames[key](message)

    def render_turns(self, messages: Messages, **variables: Any) -> str | None:
        try:
            text = self._apply(messages, variables)
        except SampleError:  # llama.cpp answers a template's refusal with an error
            return None
        if text is None:
            return None
        start = max(0, text.find(messages[0]["content"].strip()))
        return with_fixed_date(text[:start]) + text[start:]

    def _learn(self, variables: dict[str, Any]) -> Callable[[str], str]:
        """Nearly every template puts fixed text around the message, and need not be asked again."""

        def ask(message: str) -> str:
            text = self._apply([{"role": "user", "content": message}], variables)
            if text is None:
                raise UsageError(
                    f"The server's chat template for {self.name} failed on one user message. "
                    "Name another with --tokenizer, or use --prompt base."
                )
            return text

        head, _, tail = ask(SLOT).partition(SLOT)
        awkward = ask(_AWKWARD)
        trim = next((trim for trim in _TRIMS if head + trim(_AWKWARD) + tail == awkward), None)
        head, tail = with_fixed_date(head), with_fixed_date(tail)
        return ask if trim is None else lambda message: head + trim(message) + tail
