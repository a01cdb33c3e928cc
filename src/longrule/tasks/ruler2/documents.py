"""HotpotQA's paragraphs under random ids: name one, or answer from them."""

import re
from itertools import islice
from typing import Literal

from longrule import scoring
from longrule.core.samples import Draft, Sample
from longrule.corpora.types import QaSet
from longrule.scoring.ruler2 import unquoted
from longrule.tasks.base import CorpusName
from longrule.tasks.haystacks import Documents
from longrule.tasks.qa import distractors, question_order
from longrule.tasks.ruler2 import wording
from longrule.tasks.ruler2.base import GAP, Form, Ruler2Settings, Ruler2Task, numbers, titles

_FORMS = {
    "basic": Form(wording.FIND_TEXT, wording.ASK_TEXT, "part", 128),
    "easy": Form(wording.FIND_RELEVANT, wording.ASK_RELEVANT, "part", 128),
    "medium": Form(wording.ANSWER, wording.ASK_COPY_AND_ANSWER, "part", 1024),
    "hard": Form(wording.ANSWER, wording.ASK_ANSWER, "part", 512),
}
_NVIDIAS_QUESTIONS = 100
_TITLE = re.compile(r"\n\nDocument (\d{7}):\n")


class DocumentSettings(Ruler2Settings):
    level: Literal["basic", "easy", "medium", "hard"] = "basic"


class LabelledDocuments(Ruler2Task[DocumentSettings]):
    settings_type = DocumentSettings
    category = "qa"

    @property
    def form(self) -> Form:
        return _FORMS[self.settings.level]

    @property
    def data(self) -> QaSet:
        return self.corpora.qa("hotpotqa")

    @property
    def corpus(self) -> CorpusName:
        return "hotpotqa"

    def sample_limit(self) -> int:
        return len(self.data.questions)

    def draft(self, seed: int, index: int) -> Draft:
        rng, data, level = self.rng(seed, index), self.data, self.settings.level
        question = data.questions[
            question_order(seed, "hotpotqa", len(data.questions), _NVIDIAS_QUESTIONS)[index]
        ]
        texts = [data.documents[i] for i in question.support]
        documents = Documents(
            texts,
            distractors(data, question.support, question.related, rng.child("others")),
            rng.child("places"),
            titles=titles(wording.DOCUMENT, numbers(7, rng.child("ids"))),
        )
        needles = 1 if level == "basic" else len(texts)
        ids = tuple(islice(numbers(7, rng.child("ids")), needles))
        request = self.form.request.format(query=texts[0] if level == "basic" else question.text)
        answers = ids if level in ("basic", "easy") else question.answers
        return Draft(self.form.header + GAP, documents, GAP + request, "", answers, needles)

    def solve(self, body: str) -> list[str] | None:
        before, after = self.form.request.split("{query}")
        context, _, query = body.removesuffix(after).rpartition(GAP + before)
        _, *pieces = _TITLE.split(context)
        documents = dict(zip(pieces[::2], pieces[1::2], strict=True))
        if self.settings.level == "basic":
            return [label for label, text in documents.items() if text == query]
        if self.data.solve is None:
            return None
        if self.settings.level == "easy":
            # A built-in question names the subject of its first document.
            return [label for label, text in documents.items() if text.partition("\n")[0] in query]
        return list(filter(None, [self.data.solve(query, list(documents.values()))]))

    def decoys(self, sample: Sample, reply: str) -> list[str]:
        if self.settings.level not in ("basic", "easy"):
            return []
        others = (label for label in _TITLE.findall(sample.body) if label not in sample.answers)
        return scoring.found(unquoted(reply), others)
