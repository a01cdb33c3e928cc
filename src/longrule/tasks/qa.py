"""Question answering: the supporting documents are hidden among others."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

from longrule.core.errors import UsageError
from longrule.core.samples import Draft
from longrule.core.seeds import Rng
from longrule.corpora.types import QaSet, Question
from longrule.tasks import wording
from longrule.tasks.base import CorpusName, Task, TaskSettings
from longrule.tasks.haystacks import Documents

_PAPER_QUESTIONS = 500
_TITLE = re.compile(r"(?:^|\n\n)Document \d+:\n")


class QaSettings(TaskSettings):
    dataset: Literal["squad", "hotpotqa"] = "squad"


@lru_cache(maxsize=8)
def _question_order(seed: int, dataset: str, count: int) -> list[int]:
    """The paper's questions, then the rest. Shuffled, as neighbours in the file share an article."""
    rng = Rng(seed, dataset, "questions")
    first = min(count, _PAPER_QUESTIONS)
    return rng.shuffled(range(first)) + rng.shuffled(range(first, count))


def _distractors(data: QaSet, question: Question, rng: Rng) -> Iterator[str]:
    own = {*question.support, *question.related}
    yield from (data.documents[i] for i in rng.shuffled(question.related))
    if len(own) >= len(data.documents):
        raise UsageError(
            f"The {data.source.name} file has no documents besides those of one question, "
            "so there is nothing to fill the haystack with. Use a larger file."
        )
    while True:
        yield from (data.documents[i] for i in rng.order(len(data.documents)) if i not in own)


class QuestionAnswering(Task[QaSettings]):
    settings_type = QaSettings
    category = "qa"
    metric = "any"

    @property
    def reply_budget(self) -> int:
        return 32

    @property
    def data(self) -> QaSet:
        return self.corpora.qa(self.settings.dataset)

    def draft(self, seed: int, index: int) -> Draft:
        rng, data = self.rng(seed, index), self.data
        question = data.questions[_question_order(seed, self.settings.dataset, len(data.questions))[index]]
        support = [data.documents[i] for i in question.support]
        return Draft(
            head=wording.QA_HEAD,
            haystack=Documents(
                support, _distractors(data, question, rng.child("others")), rng.child("places")
            ),
            tail=wording.QA_TAIL.format(question=question.text),
            prefix=wording.QA_PREFIX,
            answers=question.answers,
            needles=len(support),
        )

    def solve(self, body: str) -> list[str] | None:
        if self.data.solve is None:
            return None
        context, _, question = body.partition(wording.QA_HEAD)[2].rpartition(
            wording.QA_TAIL.format(question="")
        )
        answer = self.data.solve(question, _TITLE.split(context)[1:])
        return [answer] if answer else []

    @property
    def corpus(self) -> CorpusName:
        return self.settings.dataset

    def sample_limit(self) -> int:
        return len(self.data.questions)
