"""The variables that make a chat template think as asked. Each counts only if the template is seen to obey it."""

import re
from typing import Any

from longrule.core.errors import LongruleError, UsageError
from longrule.core.thinking import EFFORT_TOKENS, Thinking
from longrule.core.tokenizer import Tokenizer
from longrule.scoring.markers import QUESTION

_NO_SUCH_EFFORT = "unheard"


def switches(tokenizer: Tokenizer, thinking: Thinking) -> dict[str, Any]:
    if thinking.mode == "default":
        return {}
    usual = thinking.template_variables
    if thinking.effort:
        _check_effort(tokenizer, usual, thinking.effort)
        return usual | _effort(thinking.effort)
    prompt = _render(tokenizer, usual)
    if prompt != _render(tokenizer, Thinking("off" if thinking.mode == "on" else "on").template_variables):
        return usual
    none = usual | _effort("none") if _knows(tokenizer, usual, "none") else usual
    if thinking.mode == "off":
        no_budget = none | {"thinking_budget": 0}
        return none if _render(tokenizer, no_budget) in (None, _render(tokenizer, none)) else no_budget
    if none == usual or _render(tokenizer, none) != prompt:
        return usual
    # The template's own default is not to think.
    known = _known_efforts(tokenizer, usual)
    nearest = min(known, key=lambda effort: abs(EFFORT_TOKENS[effort] - thinking.tokens), default=None)
    return usual | _effort(nearest) if nearest else usual


def _effort(effort: str) -> dict[str, Any]:
    return {"reasoning_effort": effort, "reasoning_strength": effort}


def _render(tokenizer: Tokenizer, variables: dict[str, Any]) -> str | None:
    try:
        return tokenizer.render(QUESTION, **variables)
    except LongruleError:
        tokenizer.render(
            QUESTION
        )  # a server gives a template's refusal as a fault; its own fault raises again
        return None


def _knows(tokenizer: Tokenizer, usual: dict[str, Any], effort: str) -> bool:
    """A template that prints any word that it is given, or ignores it, does not know it."""
    stranger = _render(tokenizer, usual | _effort(_NO_SUCH_EFFORT))
    echo = stranger and stranger.replace(_NO_SUCH_EFFORT, effort)
    return _render(tokenizer, usual | _effort(effort)) not in (None, echo)


def _known_efforts(tokenizer: Tokenizer, usual: dict[str, Any]) -> list[str]:
    return [effort for effort in EFFORT_TOKENS if _knows(tokenizer, usual, effort)]


def _check_effort(tokenizer: Tokenizer, usual: dict[str, Any], effort: str) -> None:
    """Refuse one that the template rejects or replaces. Where it has no efforts, an effort is only room."""
    if _knows(tokenizer, usual, effort) or not (known := _known_efforts(tokenizer, usual)):
        return
    prompt = _render(tokenizer, usual | _effort(effort))
    named = [each for each in EFFORT_TOKENS if re.search(rf"\b{each}\b", prompt or "", re.IGNORECASE)]
    if prompt is None or (named and effort not in named):
        own = ", ".join(dict.fromkeys(known + named))
        raise UsageError(
            f"The chat template of {tokenizer.name} has no effort {effort}. "
            f"Pass --reasoning with a number of tokens, or with one of its own: {own}."
        )
