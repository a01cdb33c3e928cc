"""From a reply to an answer. Every reply that is scored, whoever obtained it, goes through `read_reply`."""

from dataclasses import dataclass, replace

from longrule.core.backend import Reply
from longrule.core.records import Problem, Record
from longrule.core.text import storable
from longrule.scoring.guards import Expected, echo_fault, limit_fault, overrun_fault
from longrule.scoring.markers import KNOWN, Markers, Parts, open_thinking, split_thinking

KEPT_CHARACTERS = 500
"""Of thinking, or of a reply with a fault, either of which can be as long as the prompt."""


@dataclass(frozen=True)
class Asked:
    """What is known of the request. A check that needs what is left out is not made."""

    body: str = ""
    """The text that an echo would repeat."""
    prompt: str = ""
    """What the model went on from, which may open the thinking. Empty where a server applies the template."""
    prefix: str = ""
    """The start of the assistant's turn."""
    markers: Markers = KNOWN
    thinks: bool = False
    """The model was set to think, perhaps by a template that only the server sees."""
    limits: Expected | None = None
    verbatim: bool = False
    """The metric minds white space, so the line breaks that set off the thinking go with that."""


@dataclass(frozen=True)
class Answer:
    text: str
    """All that may earn credit. Empty if there is a fault."""
    thinking: str = ""
    cut_thinking: bool = False
    """The reply ended before the thinking did."""
    fault: Problem | None = None
    """The reply shows the set-up and not the model, so it has no score."""

    def write_to(self, record: Record) -> None:
        record.reply, record.problem = storable(self.text), self.fault
        record.thinking, record.cut_thinking = storable(self.thinking[-KEPT_CHARACTERS:]), self.cut_thinking


def read_reply(reply: Reply, asked: Asked) -> Answer:
    if asked.limits:  # what lies beyond changes no verdict, and reading it would take many times its size
        reply = replace(reply, text=reply.text[: 2 * len(asked.body) + asked.limits.most_characters + 1])
    parts = _parts(reply, asked)
    thought = bool(asked.thinks or parts.thinking or reply.thinking_tokens)
    fault = echo_fault(reply.text, asked.body)
    if not fault and asked.limits:
        fault = limit_fault(reply, asked.limits, thought=thought)
        fault = fault or overrun_fault(reply, asked.limits, parts.answer, asked.body)
    return Answer("", fault=fault) if fault else Answer(parts.answer, parts.thinking, parts.unfinished)


def read_again(record: Record, markers: Markers) -> None:
    """Take out thinking whose markers were not known when the reply was stored."""
    if not (record.problem or record.thinking) and split_thinking(record.reply, markers).thinking:
        read_reply(Reply(record.reply, record.finish or "stop"), Asked(markers=markers)).write_to(record)


def _parts(reply: Reply, asked: Asked) -> Parts:
    text, cut, apart = reply.text, reply.finish == "length", bool(reply.thinking or reply.thinking_tokens)
    if not reply.thinking and reply.thinking_tokens and reply.thinking_tokens == reply.output_tokens and cut:
        return Parts(text, "", True)
    # Some servers send the prefix back, and its words must earn nothing.
    if (prefix := asked.prefix.strip()) and text.lstrip().startswith(prefix):
        text = text.lstrip().removeprefix(prefix)
    if open_thinking(asked.prompt.removesuffix(asked.prefix), asked.markers):
        opened = not reply.thinking
    else:
        # Behind a template that we cannot see, thinking that was cut off has no marker at all.
        opened = asked.thinks and not asked.prompt and cut and not apart
    parts = split_thinking(text, asked.markers, opened=opened)
    unfinished = parts.unfinished or (cut and not parts.answer.strip() and (apart or bool(parts.thinking)))
    answer = (
        parts.answer.lstrip("\n") if asked.verbatim and (reply.thinking or parts.thinking) else parts.answer
    )
    return Parts(reply.thinking + parts.thinking, answer, unfinished)
