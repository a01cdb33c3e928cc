"""The options that are chosen for the user, so that a chat API's model works with no flags.

Each is an ordinary option. When the model shows that it needs another, it is connected again with that.
"""

import json
from dataclasses import dataclass, field, replace
from typing import Any

from longrule.backends.apis.refusals import steers_thinking
from longrule.core.backend import Backend
from longrule.core.errors import RefusedError
from longrule.core.options import RunOptions
from longrule.core.records import Record
from longrule.core.shapes import overlay
from longrule.core.thinking import EFFORT_TOKENS, EMPTY_THOUGHT_TOKENS

_LOW, _OFF = {"reasoning": "low"}, {"no_reasoning": True}
LEAST_ROOM = EFFORT_TOKENS["low"]
MOST_THINKING = 32_000
"""With a task's budget, it is within what most models may write in one reply."""
_DEAR_TIERS = ("priority", "fast", "ultrafast")


def is_starved(record: Record) -> bool:
    """Thinking took all the room. Some services hide both the thinking and its count."""
    unseen = record.finish == "length" and record.output_tokens and not (record.reply or record.problem)
    return bool(record.cut_thinking or unseen)


@dataclass(frozen=True)
class Choices:
    given: RunOptions
    chosen: dict[str, Any] = field(default_factory=dict)
    """By the option's name. `extra_body` is an object, which lies under the user's own. `tier` is the account's."""
    reply_room: int = 0
    fieldless: bool = False
    """The service takes no setting of thinking, so only the room is ours."""

    @classmethod
    def first(cls, given: RunOptions, backend: Backend) -> "Choices":
        """From what the service tells, and the model's name."""
        choices = cls(given)
        least = backend.least_thinking() if choices._may_set_thinking else None
        if least == "off":
            return replace(choices, chosen=_OFF)
        return replace(choices, chosen=_LOW) if least and given.prefix != "assistant" else choices

    @classmethod
    def kept(cls, given: RunOptions, chosen: dict[str, Any]) -> "Choices":
        """A folder's replies bind it to its choices. A flag of the user's wins, and is then compared as ever."""
        kept = {"extra_body", "tier"}
        if given.thinking.mode == "default":
            kept |= {*_LOW, *_OFF}
        if not given.prefix:
            kept.add("prefix")
        return cls(given, {name: value for name, value in chosen.items() if name in kept})

    @property
    def options(self) -> RunOptions:
        update = {name: value for name, value in self.chosen.items() if name != "tier"}
        if "extra_body" in update:
            update["extra_body"] = json.dumps(overlay(update["extra_body"], self._own_body))
        return self.given.model_copy(update=update)

    @property
    def _own_body(self) -> dict[str, Any]:
        return dict(json.loads(self.given.extra_body or "{}"))

    @property
    def may_add_room(self) -> bool:
        # Most models take `minimal` as `low`, which needs more than its room.
        is_open = self.given.thinking.mode == "default" or self.given.reasoning == "minimal"
        return is_open and not self.options.no_reasoning and "reply_room" not in self.given.model_fields_set

    @property
    def _may_set_thinking(self) -> bool:
        said = self.given.thinking.mode != "default" or "reply_room" in self.given.model_fields_set
        return not (said or self.fieldless or steers_thinking(self._own_body))

    def _thinking(self, option: dict[str, Any], **changes: Any) -> "Choices":
        rest = {name: value for name, value in self.chosen.items() if name in ("extra_body", "tier")}
        return replace(self, chosen=rest | option, **changes)

    def _next_thinking(self) -> "Choices | None":
        """None, then little, then whatever the service does by itself."""
        if not self._may_set_thinking:
            return None
        if "reasoning" in self.chosen or self.given.prefix == "assistant":
            return self._thinking({}, fieldless=True, reply_room=LEAST_ROOM)
        return self._thinking(_LOW)

    def after_refusal(self, error: RefusedError) -> "Choices | None":
        """None if only the user can mend it."""
        if error.setting == "thinking":
            return self._next_thinking()
        if error.setting == "prefix" and not (self.given.prefix or "prefix" in self.chosen):
            return replace(self, chosen=self.chosen | {"prefix": "user"})
        patch = overlay(self.chosen.get("extra_body", {}), error.patch)
        mended = replace(self, chosen=self.chosen | {"extra_body": patch})
        before, after = (json.loads(each.options.extra_body or "{}") for each in (self, mended))
        return mended if after != before else None

    def after_reply(self, record: Record, tier: str | None, free: int | None) -> "Choices | None":
        """`free` is the room that the window has."""
        if tier in _DEAR_TIERS and "tier" not in self.chosen and tier != self.options.tier:
            return replace(self, chosen=self.chosen | {"tier": tier})
        thinking, starved = self.options.thinking, is_starved(record)
        thought = starved or record.thinking.strip() or (record.thinking_tokens or 0) > EMPTY_THOUGHT_TOKENS
        # A refusal need not name the field.
        refused = record.problem and record.problem.cause == "rejected" and not (record.finish or starved)
        misfit = (thought and thinking.mode != "on") or (refused and self.chosen.keys() & {*_LOW, *_OFF})
        if misfit and (other := self._next_thinking()):
            return other
        had = thinking.tokens + self.reply_room
        room = min(max(LEAST_ROOM, 2 * had), MOST_THINKING, MOST_THINKING if free is None else free)
        if self.may_add_room and (starved or (thought and not had)) and room > had:
            return replace(self, reply_room=room - thinking.tokens)
        return None

    def notes(self, room: int) -> tuple[str, ...]:
        """What the user is told. `room` is a reply's, beyond its task's budget."""
        flags = ["--no-reasoning"] if "no_reasoning" in self.chosen else []
        flags += [f"--{name} {self.chosen[name]}" for name in ("reasoning", "prefix") if name in self.chosen]
        if patch := self.chosen.get("extra_body"):
            flags.append(f"--extra-body '{json.dumps(patch)}'")
        notes = [f"Chosen for this model: {' '.join(flags)}."] if flags else []
        if "no_reasoning" in self.chosen:
            notes.append("It may score more with --reasoning low.")
        if "reasoning" in self.chosen or self.reply_room:
            notes.append(f"It thinks, so the forecast counts {room:,} more tokens a reply.")
        if tier := self.chosen.get("tier"):
            notes.append(f"The account's requests are billed at the {tier} tier.")
        return (" ".join(notes),) if notes else ()


class ChooseAgain(Exception):
    """The model is to be connected again, with these choices."""

    def __init__(self, choices: Choices) -> None:
        self.choices = choices
