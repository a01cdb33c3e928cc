"""OpenAI's GraphWalks: the nodes at a depth from a node, or its parents, in a long list of edges."""

import math
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, Field

from longrule.core.samples import Message
from longrule.corpora.datasets.rows import Problem
from longrule.scoring.datasets import final_line
from longrule.tasks.base import TaskSettings
from longrule.tasks.datasets.base import DatasetTask

_LONGEST_SHORT = 131072
_FRAME, _CHARACTERS = 1000, 1.67
"""A tier of n tokens has about 1000 + 1.67 n characters: 219,451 at 128K. Its neighbours are twice or half that."""
_MOST_TOKENS = 1.4
"""For each of the makers', in a tokenizer that splits digits."""


class _Row(BaseModel):
    prompt: str = Field(min_length=1)
    answer_nodes: list[Annotated[str, Field(pattern=r"^[^\s,]+$")]] = Field(
        validation_alias=AliasChoices("answer_nodes", "answer")
    )
    prompt_chars: int
    problem_type: Literal["bfs", "parents"]


class GraphWalksSettings(TaskSettings):
    reply_tokens: int = Field(4096, ge=1)


class GraphWalks(DatasetTask[GraphWalksSettings]):
    settings_type = GraphWalksSettings
    category = "graphs"
    metric = "graphwalks"
    bins = tuple(2**power for power in (*range(10, 19), 20))
    idle_reply = final_line([])

    @property
    def reply_budget(self) -> int:
        return self.settings.reply_tokens

    def part(self, length: int) -> str:
        return "graphwalks_short" if length <= _LONGEST_SHORT else "graphwalks_long"

    def parse(self, row: dict[str, Any]) -> Problem:
        read = _Row.model_validate(row)
        tier = 2 ** round(math.log2(max(self.bins[0], (read.prompt_chars - _FRAME) / _CHARACTERS)))
        answers, messages = (final_line(read.answer_nodes),), [Message("user", read.prompt)]
        return Problem(
            read.problem_type, tier if tier in self.bins else 0, len(read.prompt), answers, messages
        )

    def expected(self, length: int) -> tuple[int, int]:
        return 50 if length <= _LONGEST_SHORT else 100, round(_MOST_TOKENS * length)
