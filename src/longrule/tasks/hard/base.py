"""What the hard tasks have in common."""

import re
from typing import TypeVar

from pydantic import Field

from longrule.core.samples import NONE, Sample
from longrule.scoring.offers import offered
from longrule.tasks.base import Task, TaskSettings

S = TypeVar("S", bound=TaskSettings)


class ProseSettings(TaskSettings):
    lookalikes: float = Field(0.25, ge=0, le=1)
    """The share of the filler's sentences that have the form of a needle."""


class HardTask(Task[S]):
    @property
    def reply_budget(self) -> int:
        return 64

    def decoys(self, sample: Sample, reply: str) -> list[str]:
        wrong = [value for value in offered(self.metric, reply) if value not in (*sample.answers, NONE)]
        context, question = sample.context_text, sample.body[sample.context[1] :]
        return [value for value in wrong if _holds(context, value) and not _holds(question, value)]


def _holds(text: str, value: str) -> bool:
    return value in text and bool(re.search(rf"\b{re.escape(value)}\b", text))


def ask(question: str, form: str) -> str:
    """The end of a prompt. The question is its last line, which is what a record keeps."""
    return f"\n\n{form} Do not explain.\nQuestion: {question}"
