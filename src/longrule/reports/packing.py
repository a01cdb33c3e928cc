"""As many samples as a page has room for, as the data that viewer.js reads."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from typing import Any

from longrule.core.lengths import format_length
from longrule.reports import literal
from longrule.reports.blocks import SampleGroup, Viewer

ROOM = 7_000_000
"""Bytes of samples on one page."""
_AT_LEAST = 2
"""Of each group, before any gets more."""
_PER_NUMBER = 7


def as_json(value: Any) -> str:
    """Without a `<`, no text can end the element that holds it."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


class _Texts:
    """A sample keeps its needle and question at every length, so each text is stored once."""

    def __init__(self) -> None:
        self.places: dict[str, int] = {}
        self.texts: list[str] = []
        self.size = 0

    def numbered(self, value: Any) -> Any:
        self.size += _PER_NUMBER
        if not isinstance(value, str):
            return [self.numbered(item) for item in value]
        if value not in self.places:
            self.places[value] = len(self.texts)
            self.texts.append(text := literal.visible(value))
            self.size += len(text.encode()) + 3 + 5 * text.count("<") + sum(map(text.count, '"\\\n\t'))
        return self.places[value]


def _in_turns(groups: Sequence[SampleGroup]) -> Iterator[tuple[int, int]]:
    """A group's place, and a sample of it."""

    def turns(start: int, stop: int | None, dull: bool) -> Iterator[tuple[int, int]]:
        rows = (
            [(place, index) for index in group.indices[start:stop]]
            for place, group in enumerate(groups)
            if group.dull == dull
        )
        return filter(None, chain.from_iterable(zip_longest(*rows)))

    for start, stop in (0, _AT_LEAST), (_AT_LEAST, None):
        yield from chain(turns(start, stop, dull=False), turns(start, stop, dull=True))


def _packed(viewer: Viewer, texts: _Texts, limit: float) -> dict[str, Any]:
    cards: list[list[Any]] = [[] for _ in viewer.groups]
    for place, index in _in_turns(viewer.groups):
        if texts.size >= limit:
            break
        cards[place].append(texts.numbered(viewer.card(viewer.groups[place], index)))
    return {
        "commands": list(map(literal.visible, viewer.commands)),
        "questions": {number: literal.visible(text) for number, text in viewer.questions.items()},
        "groups": [
            {
                "task": literal.visible(group.task),
                "length": group.length,
                "size": format_length(group.length) if group.length else "no documents",
                "outcome": group.outcome,
                "mode": group.mode,
                "question": group.question or "",
                "indices": list(group.indices),
                "cards": kept,
            }
            for group, kept in zip(viewer.groups, cards, strict=True)
        ],
    }


def _count(viewer: Viewer) -> int:
    return sum(len(group.indices) for group in viewer.groups)


def pack(viewers: Mapping[str, Viewer], room: int) -> dict[str, Any]:
    """Every sample is listed. The viewers share the room for text, and what a small one leaves goes to the rest."""
    texts, packed = _Texts(), {}
    room -= sum(len(as_json(_packed(viewer, texts, 0)).encode()) for viewer in viewers.values())
    for done, (name, viewer) in enumerate(sorted(viewers.items(), key=lambda item: _count(item[1]))):
        packed[name] = _packed(viewer, texts, texts.size + (room - texts.size) / (len(viewers) - done))
    return {"texts": texts.texts, "viewers": packed}
