"""Lengths as people type and read them: `4k` is 4,096 tokens."""

import re

from longrule.core.numerals import plain

STANDARD_LENGTHS = (4096, 8192, 16384, 32768, 65536, 131072)
MAX_LENGTH = 128 * 1024**2
_UNITS = {"": 1, "k": 1024, "m": 1024**2}


def parse_length(text: str | int) -> int:
    match = re.fullmatch(
        r"([0-9]{1,12}(?:\.[0-9]+)?)([km]?)", plain(text, whole=True).lower().replace("_", "")
    )
    tokens = float(match[1]) * _UNITS[match[2]] if match else 0.0
    if not tokens.is_integer() or not 0 < tokens <= MAX_LENGTH:
        raise ValueError(
            f"{text!r} is not a length. Write a whole number of tokens up to 128m: 4k, 12000, 1m"
        )
    return int(tokens)


def format_length(tokens: int) -> str:
    """The inverse of `parse_length`. 128000 stays 128000: it must not pass for 128K."""
    if tokens == 0:
        return "no context"
    if tokens % 1000 == 0:
        return str(tokens)
    if tokens % 1024**2 == 0:
        return f"{tokens // 1024**2}M"
    if tokens % 1024 == 0:
        return f"{tokens // 1024}K"
    return str(tokens)


def default_lengths(window: int | None) -> tuple[int, ...]:
    """The standard lengths that fit, and the window itself unless it lies beyond them all."""
    if window is None or window >= STANDARD_LENGTHS[-1]:
        return STANDARD_LENGTHS
    return (*(length for length in STANDARD_LENGTHS if length < window), window)
