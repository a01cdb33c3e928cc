"""fastokens, some 50 times faster than the model's own tokenizer, held to that tokenizer as it works."""

import threading
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from longrule.core.samples import Span
from longrule.tokenizers.fast import FastEncoder

_WORTH_LOADING = 200_000
"""Characters. Loading costs about as much as encoding so many the slow way."""
_SPOT, _AROUND, _PIECE, _OVERLAP = 240, 50, 16_000, 200
_EDGE_TOKENS = 4
"""At each end of an excerpt, where the cut itself may change the tokens."""
_WHOLE_EVERY = 2000
_PLAIN = bytes(range(32, 127)) + b"\n"


class AuditedEncoder:
    """`ids` is None where the caller must use the authority. One difference retires fastokens for good."""

    def __init__(self, definition: Callable[[], str], authority: Callable[[str], list[int]]) -> None:
        self._fast, self._authority = FastEncoder(definition), authority
        self.retired = False
        self._characters = self._texts = self._longest = 0
        self._known: set[str] = set()
        self._lock = threading.Lock()

    def ids(self, text: str) -> "np.ndarray[Any, np.dtype[np.uint32]] | None":
        with self._lock:
            self._characters += len(text)
            if self.retired or self._characters < _WORTH_LOADING or not text:
                return None
            if (packed := self._encode(text)) is None:
                self.retired = True
                return None
            ids = np.frombuffer(packed, "<u4")
            if all(self._agrees(text, span, packed) for span in self._excerpts(text)):
                return ids
            # An excerpt can differ through its cut alone, so the whole text decides.
            self.retired = ids.tolist() != self._authority(text)
            return None if self.retired else ids

    def _encode(self, text: str) -> bytes | None:
        try:
            return self._fast.packed_ids(text)
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException:  # it refuses many tokenizers, and a Rust panic is no Exception
            return None

    def _excerpts(self, text: str) -> Iterator[Span]:
        """One spot of every text, each character that is new to us, and all of a text of a new size."""
        raw = text.encode()
        if len(text) <= _SPOT:
            yield 0, len(text)
            return
        self._texts += 1
        if self._texts % _WHOLE_EVERY == 0 or len(text) > 4 * self._longest:
            self._longest = max(self._longest, len(text))
            # In pieces, as the authority takes a kilobyte of memory for each token.
            yield from ((at, at + _PIECE + _OVERLAP) for at in range(0, len(text), _PIECE))
        spot = zlib.crc32(raw[-_SPOT:], len(raw) + self._texts) % len(text)
        yield spot - _SPOT // 2, spot + _SPOT // 2
        for character in set(raw.translate(None, _PLAIN).decode()) - self._known:
            self._known.add(character)
            at = text.index(character)
            yield at - _AROUND, at + _AROUND

    def _agrees(self, text: str, span: Span, packed: bytes) -> bool:
        start, end = max(0, span[0]), min(len(text), span[1])
        if start:
            # Digits are grouped from the start of their number, so begin between words.
            start = max(0, start - _OVERLAP, text.rfind(" ", 0, start))
        ids = self._authority(text[start:end])
        first, last = start == 0, end == len(text)
        inner = np.array(ids[0 if first else _EDGE_TOKENS : None if last else -_EDGE_TOKENS], "<u4").tobytes()
        if first and last:
            return inner == packed
        return packed.startswith(inner) if first else packed.endswith(inner) if last else inner in packed
