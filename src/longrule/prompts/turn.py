"""How a chat template starts the assistant's turn, found by rendering it. No family of models is named."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from longrule.core.errors import UsageError
from longrule.core.thinking import Thinking
from longrule.core.tokenizer import Tokenizer
from longrule.prompts.switches import switches
from longrule.scoring.markers import (
    ANSWER,
    QUESTION,
    TAG,
    Markers,
    around_a_thought,
    open_thinking,
    shows_thinking,
)

_BARE_ROLE = re.compile(rf"(?:{TAG.pattern})\w+\Z")


@dataclass(frozen=True)
class Turn:
    variables: dict[str, Any] = field(default_factory=dict)
    """For the template."""
    lead: str = ""
    """From the end of the template's own prompt to the start of the answer."""
    warnings: tuple[str, ...] = ()

    def render(self, tokenizer: Tokenizer, message: str) -> str:
        return tokenizer.render(message, **self.variables) + self.lead


def start_turn(tokenizer: Tokenizer, thinking: Thinking, markers: Markers, *, prefixed: bool) -> Turn:
    """Refuses what the template cannot do. `prefixed`: the answer prefix will follow."""
    variables = switches(tokenizer, thinking)
    header = _header(tokenizer, variables)
    if thinking.mode == "on":
        return Turn(variables, warnings=_check_thinks(tokenizer, variables, header, markers))
    leads = _leads(tokenizer, variables, header)
    if (prefixed or thinking.mode == "off") and not leads and _BARE_ROLE.search(header):
        raise UsageError(
            f"The prompts of {tokenizer.name} end inside the header of a turn, in {header[-30:]!r}, and where an "
            "answer starts cannot be seen. Pass --tokenizer with the model's Hugging Face name or folder."
        )
    if thinking.mode == "off":
        return Turn(variables, _without_thinking(tokenizer, variables, header, leads, markers))
    if open_thinking(header, markers):
        raise UsageError(
            f"The chat template of {tokenizer.name} makes the model think first, which RULER's reply "
            "budget has no room for. Pass --reasoning with a budget, or --no-reasoning."
        )
    # Qwen3 writes an empty thought before its last answer only, so an answer may also follow the header at once.
    return Turn(variables, leads[0] if prefixed and leads and all(leads) else "")


def resumed_turn(tokenizer: Tokenizer, thinking: Thinking, recorded: str, start: Callable[[], Turn]) -> Turn:
    """Release 1bc4391 set only the usual switches, and refused less. Its folders go on as they began."""
    plain = Turn(thinking.template_variables).render(tokenizer, QUESTION)
    if not recorded.startswith(plain):
        return start()
    try:
        turn = start()
        if turn.render(tokenizer, QUESTION) == recorded:
            return turn
        today = "A new run would frame them as the chat template asks, and may score otherwise: choose another --out."
    except UsageError as error:
        today = f"A new run would be refused. {error}"
    warning = f"The prompts are framed as when this folder began, and end in {recorded[-40:]!r}. {today}"
    return Turn(thinking.template_variables, recorded.removeprefix(plain), (warning,))


def _header(tokenizer: Tokenizer, variables: dict[str, Any]) -> str:
    """What follows the user's message. A system prompt may speak of thinking without starting any."""
    return tokenizer.render(QUESTION, **variables).rpartition(QUESTION)[2]


def _leads(tokenizer: Tokenizer, variables: dict[str, Any], header: str) -> list[str]:
    """What stands between the header and a finished answer: the last of a chat, then an earlier one."""
    tags = list(TAG.finditer(header))
    anchor = (header[tags[-1].start() :] if tags else header).strip()
    leads = []
    for follow_up in (None, "And then?"):
        text = tokenizer.render_answered(QUESTION, {"content": ANSWER}, follow_up, **variables) or ""
        before, answered, _ = text.rpartition(QUESTION)[2].partition(ANSWER)
        if answered and anchor in before:
            # The user's turn may end otherwise once it is answered.
            whole = before.startswith(header.rstrip())
            lead = before.removeprefix(header.rstrip()) if whole else before.rpartition(anchor)[2]
            # White space alone is left to the answer prefix, which brings its own.
            leads.append(lead.removeprefix(header[len(header.rstrip()) :]) if lead.strip() else "")
    return leads


def _without_thinking(
    tokenizer: Tokenizer, variables: dict[str, Any], header: str, leads: list[str], markers: Markers
) -> str:
    lead = leads[0] if leads else ""
    if closing := open_thinking(header, markers):
        if closing in lead:
            return lead
        between = around_a_thought(tokenizer)[1]
        # In a template with channels, thinking ends with a whole new header.
        return between if closing in between else f"\n{closing}\n\n"
    if lead := lead + _closing_tags(header + lead, markers):
        return lead
    switched = tokenizer.render(QUESTION, **variables) != _thinking_prompt(tokenizer)
    if switched or any(closing in header for _, closing in markers) or not shows_thinking(tokenizer):
        return ""
    raise UsageError(
        f"The chat template of {tokenizer.name} knows of thinking but has no way to turn it off, so --no-reasoning "
        "would change nothing. Drop it, and the answer prefix starts the answer; or pass --reasoning with a budget."
    )


def _thinking_prompt(tokenizer: Tokenizer) -> str:
    return tokenizer.render(QUESTION, **switches(tokenizer, Thinking("on")))


def _closing_tags(header: str, markers: Markers) -> str:
    """For thinking that was opened with further tags inside it, as Seed-OSS does at a budget of 0."""
    for opening, closing in markers:
        inside = header.rpartition(opening)[2] if opening and opening in header else ""
        if inside and closing not in inside and not TAG.sub("", inside).strip():
            return "".join(f"{tag[0]}/{tag[1:]}" for tag in reversed(TAG.findall(inside))) + closing
    return ""


def _check_thinks(
    tokenizer: Tokenizer, variables: dict[str, Any], header: str, markers: Markers
) -> tuple[str, ...]:
    if open_thinking(header, markers):
        return ()
    before, between = ("".join(part.split()) for part in around_a_thought(tokenizer))
    # The end of a thought need not be its closing marker: that may open the answer's channel.
    ended = between and "".join(header.split()).startswith(before + between[:4])
    if ended or any(header.rstrip().endswith(closing) for _, closing in markers):
        other = ", or try a greater effort" if "reasoning_effort" in variables else ""
        raise UsageError(
            f"The chat template of {tokenizer.name} ends the thinking before the model can start it, "
            f"in spite of --reasoning. Drop it{other}."
        )
    if shows_thinking(tokenizer) or tokenizer.render(QUESTION, **variables) != tokenizer.render(QUESTION):
        return ()
    # Some models think of their own accord, behind a plain template.
    return (
        f"The chat template of {tokenizer.name} knows nothing of thinking, so --reasoning cannot turn it on. "
        "It only leaves room for a model that thinks by itself.",
    )
