"""Separating a reasoning model's final answer from its thinking. Only the answer is scored."""

from typing import NamedTuple

_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "\u25c1think\u25b7": "\u25c1/think\u25b7",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
}


class Parts(NamedTuple):
    thinking: str
    answer: str
    unfinished: bool


def open_thinking(prompt: str) -> str | None:
    """The closing tag, if the prompt ends with an opening one."""
    end = prompt[-64:].rstrip()
    return next((closing for opening, closing in _TAGS.items() if end.endswith(opening)), None)


def split_thinking(text: str, *, opened: bool = False) -> Parts:
    """The answer is what follows the last closing tag. `opened`: the opening tag was in the prompt."""
    start = max((text.rfind(tag) + len(tag) for tag in _TAGS.values() if tag in text), default=0)
    if opened and not start:
        return Parts(text, "", True)
    rest = text[start:]
    end = min((rest.find(tag) for tag in _TAGS if tag in rest), default=len(rest))
    return Parts(text[:start] + rest[end:], rest[:end], end < len(rest) and not rest[:end].strip())
