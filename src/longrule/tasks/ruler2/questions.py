"""MMLU's questions under random ids: copy one, solve one, or tell apart four that have the same id."""

import re
from collections.abc import Iterator, Sequence
from itertools import count, islice
from typing import Literal

from longrule import scoring
from longrule.core.errors import UsageError
from longrule.core.samples import Draft, Sample
from longrule.core.seeds import Rng
from longrule.corpora.types import LETTERS, Exam, Item
from longrule.scoring.ruler2 import last_paragraph
from longrule.tasks.base import CorpusName
from longrule.tasks.haystacks import Documents
from longrule.tasks.ruler2 import wording
from longrule.tasks.ruler2.base import GAP, GROUP, Form, Ruler2Settings, Ruler2Task, numbers, titles

_FORMS = {
    (False, "easy"): Form(wording.COPY_ONE, wording.COPY, "all", 1024),
    (False, "medium"): Form(wording.SOLVE_ONE, wording.COPY_AND_SOLVE, "choice", 1536),
    (False, "hard"): Form(wording.SOLVE_ONE, wording.SOLVE, "choice", 1024),
    (True, "easy"): Form(wording.COPY_SOME, wording.COPY_ALL, "all", 2048),
    (True, "medium"): Form(wording.COPY_ONE, wording.COPY_ALL_THEN_ONE, "2steps", 2560),
    (True, "hard"): Form(wording.COPY_ONE, wording.COPY_RANKED, "all", 1024),
}
_EXAMPLES = 5
_LONGEST_COMPANION = 2000
"""In characters. The examples must fit in 8K twice over, and the questions of one id in the reply."""
_KEPT_OF_A_DECOY = 80
_ITEM = re.compile(r"(?<=\n\n)Question (\d{7}): (.*)")
_REQUEST = re.compile(r"(?:(\d)\w\w \(1 indexed\) )?Question (\d{7})")


class QuestionSettings(Ruler2Settings):
    multivalue: bool = False
    level: Literal["easy", "medium", "hard"] = "easy"


class Questions(Ruler2Task[QuestionSettings]):
    settings_type = QuestionSettings
    category = "retrieval"

    @property
    def form(self) -> Form:
        return _FORMS[self.settings.multivalue, self.settings.level]

    @property
    def data(self) -> Exam:
        return self.corpora.mmlu()

    @property
    def corpus(self) -> CorpusName:
        return "mmlu"

    @property
    def examples(self) -> int:
        return _EXAMPLES if self.form.metric == "choice" else 0

    @property
    def chance(self) -> float | None:
        return 100 / len(LETTERS) if self.examples else None

    def sample_limit(self) -> int:
        return len(self.data.asked)

    def draft(self, seed: int, index: int) -> Draft:
        rng, form, group = self.rng(seed, index), self.form, GROUP if self.settings.multivalue else 1
        # Every task asks about the same questions, as NVIDIA's do.
        order = Rng(seed, "mmlu", "questions").order(len(self.data.asked))
        target = self.data.asked[next(islice(order, index, None))]
        others = self._companions(self.examples or group - 1, rng.child("companions"))
        ids = list(islice(numbers(7, rng.child("ids")), 1 + self.examples))
        items = Documents(
            [item.text for item in (target, *others)],
            self._filler(others, rng.child("filler")),
            rng.child("places"),
            titles=titles(wording.QUESTION, numbers(7, rng.child("ids")), group),
        )
        places = [place for place, _ in items.support[:group]]
        request = form.request.format(id=ids[0], rank=wording.RANKS[sorted(places).index(places[0])])
        answers = [target.text]
        if self.examples:
            shown = map(self._example, ids[1:], others)
            request, answers = GAP.join([wording.EXAMPLES, *shown, wording.ACTUAL, request]), [target.letter]
        elif form.request == wording.COPY_ALL:
            answers += [item.text for item in others]
        facts: Literal["each", "all"] = "each" if len(answers) > 1 else "all"
        return Draft(form.header + GAP, items, GAP + request, "", tuple(answers), len(answers), facts=facts)

    def _companions(self, wanted: int, rng: Rng) -> list[Item]:
        filler = (self.data.filler[i] for i in rng.order(len(self.data.filler)))
        chosen = list(islice((item for item in filler if len(item.text) <= _LONGEST_COMPANION), wanted))
        if len(chosen) < wanted:
            raise UsageError(
                "This copy of MMLU has too few short filler questions. Use the official data.tar."
            )
        return chosen

    def _filler(self, taken: Sequence[Item], rng: Rng) -> Iterator[str]:
        items = (self.data.filler[i] for _ in count() for i in rng.order(len(self.data.filler)))
        return (item.text for item in items if item not in taken)

    def _example(self, label: str, item: Item) -> str:
        copied = [wording.QUESTION.format(id=label) + item.text] if self.settings.level == "medium" else []
        solution = wording.SOLUTION.format(letter=item.letter)
        return "\n".join([self.form.request.format(id=label), *copied, solution])

    def solve(self, body: str) -> list[str] | None:
        """Where the question must be solved too, it is looked up in MMLU's key."""
        rank, label = _REQUEST.findall(body.rpartition(GAP)[2])[-1]
        texts = [text for each, text in _ITEM.findall(body) if each == label]
        if not self.examples:
            return texts[int(rank) - 1 : int(rank)] if rank else texts
        letters = (item.letter for item in self.data.asked if item.text in texts)
        return [wording.SOLUTION.format(letter=letter) for letter in islice(letters, 1)]

    def decoys(self, sample: Sample, reply: str) -> list[str]:
        """The metrics give full marks for copying all four; the strict score does not."""
        solved = [label for _, label in _REQUEST.findall(sample.body)[-1:] if self.examples]
        items = _ITEM.findall(sample.body)
        others = (text for label, text in items if label not in solved and text not in sample.answers)
        read = last_paragraph(reply) if self.form.metric == "2steps" else reply
        return [text[:_KEPT_OF_A_DECOY] for text in scoring.found(read, others)]
