"""The markers around a model's thinking: the known ones, and those that its chat template shows."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from longrule.core.thinking import Thinking
from longrule.core.tokenizer import Tokenizer

Markers = tuple[tuple[str, str], ...]
"""Pairs of what opens thinking and what closes it."""

KNOWN: Markers = (
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("\u25c1think\u25b7", "\u25c1/think\u25b7"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|channel>thought", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),
    ("<|channel|>analysis", "assistantfinal"),
    ("<|think|>", "<|content|>"),
    ("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"),
)
# gpt-oss, once its special tokens are dropped, writes "analysisLet me see.assistantfinal7".
_FLATTENED_OPENING = re.compile(r"\s*analysis\w")
TAG = re.compile(r"<[^<>\s]{1,60}>|\[/?[A-Z][A-Z_ ]{1,40}\]")
_THINKING_NAME = re.compile(r"think|thought|reason", re.IGNORECASE)
_DROPPED_UP_TO = re.compile(r"""\.split\(\s*['"]([^'"]+)['"]\s*\)\s*(?:\[-1\]|\|\s*last)""")
QUESTION, _THOUGHT, ANSWER = "{prompt}", "{thought}", "{answer}"
_PROMPT_END = 600


class Parts(NamedTuple):
    thinking: str
    answer: str
    unfinished: bool


def split_thinking(text: str, markers: Markers = KNOWN, *, opened: bool = False) -> Parts:
    """The answer is what follows the last closing marker. `opened`: the opening one was in the prompt."""
    start = max((text.rfind(mark) + len(mark) for _, mark in markers if mark in text), default=0)
    if not start and (opened or _FLATTENED_OPENING.match(text)):
        return Parts(text, "", True)
    rest = text[start:]
    end = min((rest.find(mark) for mark, _ in markers if mark and mark in rest), default=len(rest))
    return Parts(text[:start] + rest[end:], rest[:end], end < len(rest) and not rest[:end].strip())


def open_thinking(prompt: str, markers: Markers = KNOWN) -> str | None:
    """The closing marker, if the prompt ends inside thinking."""
    end = prompt[-_PROMPT_END:].rstrip()
    # Other tools put the answer prefix on the line after the marker.
    above, _, line = end.rpartition("\n")
    ends = [end] if TAG.search(line) or any(mark in line for _, mark in markers) else [end, above.rstrip()]
    return next((last for first, last in markers if first and any(e.endswith(first) for e in ends)), None)


def learn_markers(tokenizer: Tokenizer) -> Markers:
    """The known markers, then the template's own. An opening that it does not show is empty."""
    if tokenizer.template is None:
        return KNOWN
    return with_known([*_of_a_thought(tokenizer), *_in_source(tokenizer.template)])


def with_known(learnt: Iterable[tuple[str, str]] | None) -> Markers:
    return tuple(dict.fromkeys([*KNOWN, *(learnt or ())]))


def shows_thinking(tokenizer: Tokenizer) -> bool:
    """Whether the template has a place for thinking. Its model may still not think."""
    source = tokenizer.template or ""
    signs = chain((first in source for first, _ in KNOWN), _in_source(source), _of_a_thought(tokenizer))
    return any(signs) or _drops_thinking(tokenizer)


def _drops_thinking(tokenizer: Tokenizer) -> bool:
    """From an earlier reply, which is all that some templates do about it."""
    text = tokenizer.render_earlier("".join(map(_THOUGHT.join, KNOWN)) + ANSWER) or ""
    return ANSWER in text and text.count(_THOUGHT) < len(KNOWN)


def _finished_thought(tokenizer: Tokenizer) -> list[str]:
    turn = dict.fromkeys(("reasoning_content", "reasoning", "thinking"), _THOUGHT) | {"content": ANSWER}
    text = tokenizer.render_answered(QUESTION, turn, **Thinking("on").template_variables) or ""
    shape = re.fullmatch("(.*)".join(map(re.escape, ("", QUESTION, _THOUGHT, ANSWER, ""))), text, re.S)
    return list(shape.groups()[1:]) if shape else ["", "", ""]


def around_a_thought(tokenizer: Tokenizer) -> tuple[str, str]:
    """What a finished turn has from the question to the thinking, and from there to the answer. Empty if unseen."""
    before, between, _ = _finished_thought(tokenizer)
    return before, between


def _of_a_thought(tokenizer: Tokenizer) -> Iterator[tuple[str, str]]:
    before, between, after = _finished_thought(tokenizer)
    if closing := _distinct_end(between, before + after):
        yield _distinct_end(before, between + after), closing
        # The prompt may hold the start of the opening, and leave only its rest to the reply.
        begun = tokenizer.render(QUESTION).partition(QUESTION)[2]
        if before.startswith(begun) and TAG.search(rest := before.removeprefix(begun).strip()):
            yield rest, closing


def _distinct_end(text: str, others: str) -> str:
    """The shortest end of the text that starts at a tag and is not in `others`."""
    ends = [text[tag.start() :].strip() for tag in TAG.finditer(text)]
    return next((end for end in reversed(ends) if end not in others), "")


def _in_source(template: str) -> Iterator[tuple[str, str]]:
    """Tags that are named for thinking, and those up to which the template drops an earlier reply."""
    dropped = _DROPPED_UP_TO.findall(template)
    tags = dict.fromkeys(TAG.findall(template))
    for tag in tags:
        opening = tag.replace("/", "", 1)
        if opening != tag and (_THINKING_NAME.search(tag) or (tag in dropped and opening in tags)):
            yield opening, tag
