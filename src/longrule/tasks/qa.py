"""Question answering: the supporting documents are hidden among others."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, cycle, islice
from typing import Literal

from longrule.core.errors import UsageError
from longrule.core.samples import NONE, WORDS, Draft, OwnQuestion
from longrule.core.seeds import Rng
from longrule.corpora import Corpora
from longrule.corpora.types import QaSet, Question
from longrule.tasks import wording
from longrule.tasks.base import CorpusName, Task, TaskSettings
from longrule.tasks.excerpts import Excerpts
from longrule.tasks.haystacks import Documents, Picked

_PAPER_QUESTIONS = 500
_TOKENS_A_QUESTION = 8192
"""Four times a generous size for the ten paragraphs of a HotpotQA question."""
_TOKENS_AN_OWN_QUESTION = 1024
_LEAST_CHARACTERS_A_TOKEN = 3.2
_TURN = (5**0.5 - 1) / 2
"""Steps of this size spread any number of depths evenly."""
_MAY_DECLINE = f'If the documents do not hold the answer, reply "{NONE}".'
_TITLE = re.compile(r"(?:^|\n\n)Document \d+:\n")


class QaSettings(TaskSettings):
    dataset: Literal["squad", "hotpotqa", "own"] = "squad"


@lru_cache(maxsize=8)
def question_order(seed: int, dataset: str, count: int, paper: int = _PAPER_QUESTIONS) -> list[int]:
    """The paper's questions, then the rest. Shuffled, as neighbours in the file share an article."""
    rng = Rng(seed, dataset, "questions")
    first = count if dataset == "own" else min(count, paper)
    return rng.shuffled(range(first)) + rng.shuffled(range(first, count))


def distractors(data: QaSet, support: Sequence[int], related: Sequence[int], rng: Rng) -> Iterator[str]:
    own = {*support, *related}
    yield from (data.documents[i] for i in rng.shuffled(related))
    if len(own) >= len(data.documents) and not data.filler:
        raise UsageError(
            f"The {data.source.name} file has no documents besides those of one question, "
            "so there is nothing to fill the haystack with. Use a larger file."
        )
    while True:
        yield from (data.documents[i] for i in rng.order(len(data.documents)) if i not in own)
        yield from (data.filler[i] for i in rng.order(len(data.filler)))


def _endless(texts: Sequence[str], rng: Rng) -> Iterator[str]:
    if not texts:
        raise UsageError("The questions of one haystack leave no other text to fill it with. Drop --share.")
    while True:
        yield from (texts[i] for i in rng.order(len(texts)))


def _article(question: Question) -> set[int]:
    return {*question.support, *question.related}


def _of_one_article(data: QaSet, first: int, count: int, rng: Rng) -> list[Question]:
    """The first is a fair draw, so its article is weighted by its questions, and each of the others is fair too."""
    article = _article(data.questions[first])
    pool = (
        range(min(_PAPER_QUESTIONS, len(data.questions)))
        if first < _PAPER_QUESTIONS
        else range(_PAPER_QUESTIONS, len(data.questions))
    )
    others = [i for i in pool if i != first and data.questions[i].support[0] in article]
    return [data.questions[i] for i in islice(cycle([first, *rng.shuffled(others)]), count)]


class QuestionAnswering(Task[QaSettings]):
    settings_type = QaSettings
    category = "qa"

    def __init__(self, name: str, settings: QaSettings, corpora: Corpora) -> None:
        self.metric = WORDS if settings.dataset == "own" else "any"
        super().__init__(name, settings, corpora)

    @property
    def reply_budget(self) -> int:
        return 32

    @property
    def data(self) -> QaSet:
        return self.corpora.qa(self.settings.dataset)

    def draft(self, seed: int, index: int) -> Draft:
        """Past the last question, each is asked again at another depth and among other documents."""
        repeat, first = divmod(index, len(self.data.questions))
        question = self.data.questions[self._order(seed)[first]]
        places = self.rng(seed, first).child("places")
        return self._drafts([question], question.related, self.rng(seed, index), places, repeat * _TURN)[0]

    def questions_per_haystack(self, most: int, length: int) -> int:
        if self.settings.dataset == "own" and most > 1:
            return max(1, min(most, len(self.data.questions), length // self._own_question_room))
        return most if self._by_article else max(1, min(most, length // _TOKENS_A_QUESTION))

    def shared_drafts(self, seed: int, haystack: int, count: int, length: int) -> list[Draft]:
        rng, data, order = self.rng(seed, haystack).child("shared"), self.data, self._order(seed)
        if self._by_article:
            questions = _of_one_article(data, order[haystack], count, rng.child("questions"))
            return self._drafts(questions, sorted(_article(questions[0])), rng)
        questions = [data.questions[order[(haystack * count + i) % len(order)]] for i in range(count)]
        # Each question keeps its own distractors, as far as a quarter of the haystack goes.
        room = length / 4 * _LEAST_CHARACTERS_A_TOKEN - sum(
            len(data.documents[i]) for q in questions for i in q.support
        )
        related = rng.child("related").shuffled(
            sorted({i for question in questions for i in question.related})
        )
        sizes = accumulate(len(data.documents[i]) for i in related)
        return self._drafts(
            questions, [i for i, size in zip(related, sizes, strict=True) if size <= room], rng
        )

    @cached_property
    def _own_question_room(self) -> int:
        """A token for each byte of the longest support, so that distractors still fill most of the haystack."""
        sizes = [len(document.encode()) for document in self.data.documents]
        return max(_TOKENS_AN_OWN_QUESTION, *(sum(sizes[i] for i in q.support) for q in self.data.questions))

    @property
    def _by_article(self) -> bool:
        """SQuAD's questions share their articles. The built-in ones are like HotpotQA's."""
        return self.settings.dataset == "squad" and not self.corpora.is_builtin

    def _order(self, seed: int) -> list[int]:
        return question_order(seed, self.settings.dataset, len(self.data.questions))

    def _drafts(
        self,
        questions: Sequence[Question],
        related: Sequence[int],
        rng: Rng,
        places: Rng | None = None,
        turn: float = 0,
    ) -> list[Draft]:
        data, own = self.data, self.settings.dataset == "own"
        support = list(dict.fromkeys(i for question in questions for i in question.support))
        if data.sections:
            others = _endless(data.sections(questions), rng.child("others"))
        else:
            others = distractors(data, support, [i for i in related if i not in support], rng.child("others"))
        texts = [data.documents[i] for i in support]
        documents = Documents(texts, others, places or rng.child("places"), cut=own, turn=turn)
        drafts = []
        for question in questions:
            evidence = [question.evidence.get(i) for i in support]
            needles = [support.index(i) for i in question.support]
            whole, cut = (Picked(Excerpts(documents, evidence, cut), needles) for cut in (False, True))
            drafts.append(
                Draft(
                    head=wording.QA_HEAD,
                    haystack=whole,
                    tail=self._tail.format(question=question.text),
                    prefix=wording.QA_PREFIX,
                    answers=question.answers or (NONE,),
                    needles=len(needles) if question.answers else 0,
                    question=self._own(question),
                    shortened=cut if question.evidence and len(questions) == 1 else None,
                )
            )
        return drafts

    @cached_property
    def _tail(self) -> str:
        """If one question may be declined, all may, or the prompt would tell which."""
        if self.settings.dataset == "own" and not all(question.answers for question in self.data.questions):
            return wording.QA_TAIL.replace("\n\nQuestion:", f" {_MAY_DECLINE}\n\nQuestion:")
        return wording.QA_TAIL

    def _own(self, question: Question) -> OwnQuestion | None:
        if self.settings.dataset != "own":
            return None
        return OwnQuestion(self.data.questions.index(question) + 1, question.text, bool(question.answers))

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
