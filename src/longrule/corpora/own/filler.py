"""`--haystack` as distractor documents for `--qa`."""

import re
from collections.abc import Callable, Iterator, Sequence
from statistics import median

from longrule.corpora.types import Prose

_SIZES = (200, 8000)
_STOP = re.compile(r"[.!?\u3002\uff01\uff1f]")
_TELLING = 40
"""A sentence of so many bytes is not shared by chance."""


def filler_documents(haystack: Prose, support: Sequence[str], warn: Callable[[str], None]) -> tuple[str, ...]:
    """About as long as the supporting documents, so that those do not stand out."""
    size = min(max(int(median(map(len, support))), _SIZES[0]), _SIZES[1])
    passages = dict.fromkeys(_passages(haystack, size))
    # A second copy of a supporting document would put its answer at another depth.
    known = {sentence for document in support for sentence in _sentences(document)}
    kept = tuple(passage for passage in passages if known.isdisjoint(_sentences(passage)))
    if len(kept) < len(passages):
        warn(
            f"{len(passages) - len(kept):,} of {len(passages):,} passages of --haystack are left out, "
            "as they share a sentence with a question's documents."
        )
    return kept


def _sentences(text: str) -> Iterator[str]:
    # Also by line, as a title has no stop to part it from the first sentence.
    for part in (*_STOP.split(text), *(_STOP.split(text.replace("\n", ".")) if "\n" in text else ())):
        if len((sentence := " ".join(part.split())).encode()) >= _TELLING:
            yield sentence


def _passages(haystack: Prose, size: int) -> Iterator[str]:
    # A long piece is cut after a line, else a sentence, else a word, else anywhere.
    ends = (r"\n", r"[.!?](?= )|[\u3002\uff01\uff1f]", " ")
    reach = [rf".{{{size // 2},{size * 3 // 2}}}(?:{end})" for end in ends]
    part = re.compile("|".join([rf".{{1,{size * 3 // 2}}}\Z", *reach, rf".{{{size}}}"]), re.DOTALL)
    held: list[str] = []
    length = 0
    for piece in haystack.pieces:
        for match in part.finditer(piece):
            if text := match[0].strip("\n").rstrip():
                held.append(text if text.startswith("  ") else text.lstrip(" "))
                length += len(text)
            if length >= size * 3 // 4:
                yield "\n".join(held)
                held, length = [], 0
    if held:
        yield "\n".join(held)
