"""fastokens, in bounded memory.

Its caches of words grow by 280 MB on random numbers. One belongs to the instance and one to the calling thread,
so long texts are encoded on a thread of our own, and both are replaced in time.
"""

import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

_LONG_TEXT = 20_000
_LONG_NUMBER, _GLIMPSE = re.compile(r"\d{5,}"), 4000
_MOST_NUMBERS = 600_000


class FastEncoder:
    """For one caller at a time."""

    def __init__(self, definition: Callable[[], str]) -> None:
        self._definition = definition
        self._inner: Any = None
        self._thread = ThreadPoolExecutor(1)
        self._process = self._numbers = 0

    def packed_ids(self, text: str) -> bytes:
        # A forked process has lost the thread.
        if self._numbers > _MOST_NUMBERS or self._process != os.getpid():
            self._renew()
        middle = len(text) // 2
        self._numbers += len(_LONG_NUMBER.findall(text, middle, middle + _GLIMPSE)) * (len(text) // _GLIMPSE)
        return (
            self._encode(text) if len(text) < _LONG_TEXT else self._thread.submit(self._encode, text).result()
        )

    def _encode(self, text: str) -> bytes:
        packed: bytes = self._inner.encode_batch_flat([text])[0]
        return packed

    def _renew(self) -> None:
        import fastokens

        # An executor's thread ends when the executor is dropped.
        self._inner, self._thread, self._process = None, ThreadPoolExecutor(1), 0
        self._inner = fastokens.Tokenizer.from_json_str(self._definition())
        self._inner.no_truncation()
        self._process, self._numbers = os.getpid(), 0
