"""Room that grows during a run, as a model thinks longer about a long prompt than about the first check's."""

from collections.abc import Callable

from longrule.core.records import Problem, Record
from longrule.prompts.source import SampleSource
from longrule.runner.choices import LEAST_ROOM, MOST_THINKING, is_starved
from longrule.runner.model import Model

STARVED = Problem(
    cause="rejected",
    message="The reply was cut off while thinking. Repeat the command to ask with more room.",
)
_GROWN = (
    "Replies that were cut off while thinking were asked again with more room, "
    f"up to {MOST_THINKING:,} tokens, which can cost more than the forecast."
)


class ThinkingRoom:
    """Its rooms are reply rooms, so they come on top of the thinking's own tokens."""

    def __init__(
        self, model: Model, source: SampleSource, warn: Callable[[str], None] = lambda text: None
    ) -> None:
        self._model, self._source, self._warn = model, source, warn
        self._thinking = model.framing.thinking.tokens
        self._least = self._room = self._most = model.reply_room
        if model.choices and model.choices.may_add_room:
            self._most = max(self._least, MOST_THINKING - self._thinking)

    def at(self, length: int) -> int:
        return min(self._room, self._most_at(length))

    def _most_at(self, length: int) -> int:
        window, size = self._model.limit, self._source.longest([length])
        return max(self._least, min(self._most, window - size - self._thinking)) if window else self._most

    def is_outgrown(self, record: Record) -> bool:
        return is_starved(record) and record.reply_room < self._most_at(record.length)

    def grow(self, record: Record) -> None:
        doubled = max(LEAST_ROOM, 2 * (self._thinking + record.reply_room)) - self._thinking
        self._room = max(self._room, doubled)
        self._warn(_GROWN)

    def shrink(self, refused: int) -> bool:
        """For a service that allows no reply so long. False if the room was not of our making."""
        halved = (self._thinking + refused) // 2 - self._thinking
        self._most = max(self._least, min(self._most, halved))
        return refused > self._least
