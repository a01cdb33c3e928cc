"""Replies that must not be scored, because they show the set-up and not the model."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from longrule.core.backend import Reply
from longrule.core.records import Problem
from longrule.core.text import storable

_UNKNOWN_FIX = (
    "Raise the server's context length (Ollama: num_ctx or OLLAMA_CONTEXT_LENGTH; llama.cpp: -c; "
    "vLLM: --max-model-len), and turn its truncation off."
)
_ECHO_PIECES = 20
_ECHO_SHARE = 0.75
"""Not all, because decoding drops a template's tokens and a server may cut what it repeats."""
_LEAST_ECHO = 100
"""A prompt of fewer characters is a bare question, which a model may well restate."""
_LONGEST_TOKEN = 256
"""In characters."""


@dataclass(frozen=True)
class Expected:
    """What the server's counts of tokens are held against."""

    prompt_tokens: int
    slack: float
    """The shortfall that the two sides' tokenizers and templates can explain."""
    budget: int
    """Of the reply."""
    window: int | None = None
    fix: str = ""
    """A sentence on how to get a larger window."""
    room: int = 0
    """What the reply may take beyond its budget."""
    count: Callable[[str], int] | None = None
    """Our own count of a text's tokens, as a server that ignores the budget may give none, or a wrong one."""

    @property
    def most_characters(self) -> int:
        return _LONGEST_TOKEN * (self.budget + self.room)


def uncalibrated_slack(prompt_tokens: int) -> float:
    """For a message whose template only the server knows."""
    return 32 + 0.02 * prompt_tokens


def echo_fault(reply: str, body: str) -> Problem | None:
    """Most of the prompt stands in the reply, in its order, whatever became of the white space."""
    if len(reply) <= len(body) / 2 or len(body := "".join(body.split())) < _LEAST_ECHO:
        return None
    reply, size, at, repeated = "".join(reply.split()), len(body) // _ECHO_PIECES, 0, 0
    for start in range(0, size * _ECHO_PIECES, size):
        if (place := reply.find(body[start : start + size], at)) >= 0:
            at, repeated = place + size, repeated + 1
    if repeated < _ECHO_SHARE * _ECHO_PIECES:
        return None
    return Problem(
        cause="echo", message="The reply is an echo of the prompt. Turn the server's echo setting off."
    )


def overrun_fault(reply: Reply, limits: Expected, text: str, body: str) -> Problem | None:
    """The metrics look for substrings, so a long answer scores by its length alone. `text` is the answer."""
    budget = limits.budget + limits.room
    # Decoded text may split into more tokens than the model wrote, and junk into many more.
    stopped = reply.finish == "length" and 0 < (reply.output_tokens or 0) <= budget
    allowed = (3 if stopped else 1.25) * budget + 16
    if len(reply.text) <= limits.most_characters:
        if len(text.encode("utf-8", "replace")) <= allowed:
            return None
        written = (reply.output_tokens or 0) - (reply.thinking_tokens or 0)
        if (limits.count(storable(text)) if limits.count else written) <= allowed:
            return None
    fact = f"The reply ran far past its budget of {budget:,} tokens"
    room = "To allow longer replies, pass --reply-room, or --reasoning for thinking."
    middle = len(text) // 2
    if text and text[max(0, middle - 100) : middle + 100] in body:
        return Problem(
            cause="echo", message=f"{fact}, and repeats the prompt. Return only new tokens. {room}"
        )
    return Problem(
        cause="rejected", message=f"{fact}. Have the server or function stop at max_tokens. {room}"
    )


def limit_fault(reply: Reply, limits: Expected, *, thought: bool) -> Problem | None:
    counted, written, fix = reply.prompt_tokens, reply.output_tokens, limits.fix or _UNKNOWN_FIX
    if counted is not None and _is_cut(counted, limits):
        fact = f"The prompt was cut: {limits.prompt_tokens:,} tokens were sent and {counted:,} read."
        return Problem(cause="cut", message=f"{fact} {fix}")
    if limits.window and counted and counted + (written or 0) > limits.window:
        fact = f"The server counted {counted:,} prompt tokens, which leave no room in {limits.window:,} for the reply."
        return Problem(cause="too_long", message=f"{fact} {fix}")
    # Thinking may be left out of the count, so only a reply without any is judged.
    if reply.finish == "length" and written is not None and written < 0.9 * limits.budget and not thought:
        fact = f"The server ended the reply after {written} of its {limits.budget} tokens."
        return Problem(cause="too_long", message=f"{fact} {fix}")
    return None


def _is_cut(counted: int, limits: Expected) -> bool:
    # Servers cut at a power of two, where an honest count that is short has no reason to lie.
    at_a_usual_limit = counted >= 500 and abs(counted - 2 ** round(math.log2(counted))) <= 4
    return counted < limits.prompt_tokens - (min(limits.slack, 8) if at_a_usual_limit else limits.slack)
