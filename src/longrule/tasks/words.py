"""Keys, values and word lists."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from importlib.resources import files
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from longrule.core.seeds import Rng

ValueKind = Literal["words", "numbers", "uuids"]
_BLOCK = 64


@cache
def _wonderwords(part: str) -> tuple[str, ...]:
    lines = files("wonderwords").joinpath("assets", f"{part}list.txt").read_text("utf-8").splitlines()
    return tuple(sorted({line.strip() for line in lines} - {""}))


@cache
def everyday_words() -> tuple[str, ...]:
    """wonderwords' nouns, adjectives and verbs; one spelling each, because scoring ignores case."""
    words = sorted({*_wonderwords("noun"), *_wonderwords("adjective"), *_wonderwords("verb")})
    return tuple({word.lower(): word for word in words}.values())


@cache
def rare_words() -> tuple[str, ...]:
    """Webster's second edition, less the everyday words."""
    from english_words import get_english_words_set

    words = get_english_words_set(["web2"], lower=True, alpha=True)
    return tuple(sorted(words - {word.lower() for word in everyday_words()}))


def values(kind: ValueKind, rng: Rng) -> Iterator[str]:
    """An endless stream of needle keys or values. It may repeat one."""
    adjectives, nouns = _wonderwords("adjective"), _wonderwords("noun")
    while True:
        bits = rng.raw(2 * _BLOCK)
        if kind == "words":
            firsts, seconds = (bits[::2] % len(adjectives)).tolist(), (bits[1::2] % len(nouns)).tolist()
            yield from [f"{adjectives[a]}-{nouns[b]}" for a, b in zip(firsts, seconds, strict=True)]
        elif kind == "numbers":
            yield from map(str, (1_000_000 + bits[::2] % 9_000_000).tolist())
        else:
            yield from _uuids(bits)


def _uuids(bits: NDArray[np.uint64]) -> list[str]:
    """Version 4. The uuid module takes five times as long, and a long prompt has thousands."""
    octets = bits.astype(">u8").view(np.uint8).reshape(-1, 16)
    octets[:, 6], octets[:, 8] = octets[:, 6] & 0x0F | 0x40, octets[:, 8] & 0x3F | 0x80
    digits = octets.tobytes().hex(" ", 16).split()
    return [f"{h[:8]}-{h[8:12]}-{h[12:16]}-{h[16:20]}-{h[20:]}" for h in digits]


def letters(alphabet: str, size: int, rng: Rng) -> Iterator[str]:
    """An endless stream of random strings. It may repeat one."""
    while True:
        yield "".join(alphabet[n % len(alphabet)] for n in rng.raw(size).tolist())


def distinct(items: Iterable[str], allowed: Callable[[str], bool] = bool) -> Iterator[str]:
    seen: set[str] = set()
    for item in items:
        if item not in seen and allowed(item):
            seen.add(item)
            yield item


def unconfusable(items: Iterable[str], count: int) -> list[str]:
    """The first items of which none contains another, so that giving one earns no credit for two."""
    chosen: list[str] = []
    for item in items:
        if not any(item.lower() in other.lower() or other.lower() in item.lower() for other in chosen):
            chosen.append(item)
        if len(chosen) == count:
            break
    return chosen
