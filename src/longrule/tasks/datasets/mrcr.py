"""OpenAI's MRCR: give back the i-th of several like pieces of writing in a long conversation."""

from functools import cache
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, Json, model_validator

from longrule.core.samples import Message, Sample
from longrule.core.tokenizer import Tokenizer
from longrule.corpora.datasets.rows import Problem
from longrule.tasks.base import TaskSettings
from longrule.tasks.datasets.base import DatasetTask
from longrule.tokenizers import load_tokenizer

_LEAST = 4096
_OPENING = 200
"""So many characters tell one piece of writing from the others."""
_counts: dict[int, int] = {}
"""By a text's hash. The rows draw on one pool of turns."""


@cache
def _o200k() -> Tokenizer:
    return load_tokenizer("tiktoken:o200k_base")


def _tokens(text: str) -> int:
    if (key := hash(text)) not in _counts:
        _counts[key] = _o200k().count(text)
    return _counts[key]


class _Turn(BaseModel):
    role: Literal["user", "assistant"]
    content: str


class _Row(BaseModel):
    prompt: Json[list[_Turn]]
    answer: str
    random_string_to_prepend: str = Field(min_length=1)
    n_needles: int

    @model_validator(mode="after")
    def _can_be_answered(self) -> Self:
        if not self.prompt or self.prompt[-1].role != "user":
            raise ValueError("the prompt does not end with the user's turn")
        if not self.answer.startswith(self.random_string_to_prepend):
            raise ValueError("the answer does not start with random_string_to_prepend")
        return self


class MrcrSettings(TaskSettings):
    reply_tokens: int = Field(2048, ge=1)
    join_turns: bool = False
    """Two turns of one speaker go as one, for a server whose template insists that they alternate."""


class Mrcr(DatasetTask[MrcrSettings]):
    settings_type = MrcrSettings
    category = "coreference"
    metric = "mrcr"
    bins = tuple(2**power for power in range(13, 21))
    is_conversation = True

    @property
    def reply_budget(self) -> int:
        return self.settings.reply_tokens

    def part(self, length: int) -> str:
        return self.name

    def parse(self, row: dict[str, Any]) -> Problem:
        """A bin is named by its upper end, in o200k_base tokens of the turns and the answer."""
        read = _Row.model_validate(row)
        messages = [Message(turn.role, turn.content) for turn in read.prompt]
        size = sum(_tokens(message.content) for message in messages) + _tokens(read.answer)
        length = next((end for end in self.bins if _LEAST <= size <= end), 0)
        answers = read.answer, read.random_string_to_prepend
        return Problem(f"mrcr_{read.n_needles}", length, size, answers, messages)

    def expected(self, length: int) -> tuple[int, int]:
        return 100, length

    def decoys(self, sample: Sample, reply: str) -> list[str]:
        answer, marker = sample.answers
        opening = reply.strip().removeprefix(marker).strip()[:_OPENING]
        if not opening or opening in answer:
            return []
        others = (turn.content.strip() for turn in sample.prompt.history if turn.role == "assistant")
        return [opening] if any(text[:_OPENING] == opening for text in others) else []
