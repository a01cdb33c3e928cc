"""The part of a document that a question needs, and the other text that may stand beside it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from longrule.corpora.own.cautions import is_short
from longrule.corpora.own.passages import Finder, Passage, folded, words
from longrule.corpora.types import Question
from longrule.scoring.whole_words import yes_or_no

_WHOLE = 1200
"""A document of so few bytes is never cut."""
_SECTION = 1000
_FAINT, _SURE = 0.2, 0.6
"""Of a passage's likeness: below the first it may be chance, and from the second on no rival matters."""
_CLEAR_LEAD = 1.3
_TELLING = 20
"""A sentence of so many characters is not shared by chance."""


def find_document(finder: Finder, question: Question, count: int) -> list[Passage]:
    """One passage if it is clear which answers the question, several if it is not, and none if none does."""
    found = finder.answering(question.text, question.answers, range(count))
    if all(map(yes_or_no, question.answers)):  # no document quotes these
        similar = (finder.likeliest(question.text, number) for number in range(count))
        found = sorted((each for each in similar if each.likeness >= 2 * _FAINT), reverse=True)
    if any(is_short(answer.lower()) or not any(map(str.isalpha, answer)) for answer in question.answers):
        found = [passage for passage in found if passage.likeness >= _FAINT]
    if not found or (best := found[0]).likeness >= _SURE:
        return found[:1]
    rivals = (each for each in found[1:] if words(each.sentence) != words(best.sentence))
    return [best, *(each for each in rivals if each.likeness * _CLEAR_LEAD >= best.likeness)]


def with_evidence(question: Question, documents: Sequence[str], finder: Finder) -> tuple[Question, bool]:
    """Also whether some of it is a guess, as the document does not quote an answer."""
    evidence, guessed = {}, False
    for number in question.support:
        if len(documents[number].encode()) <= _WHOLE:
            continue
        quoted = finder.answering(question.text, question.answers, [number])
        similar = finder.likeliest(" ".join([question.text, *question.answers]), number)
        # A number may stand anywhere by chance, while the real answer is worded another way.
        if quoted and (quoted[0].likeness >= _FAINT or similar.likeness < _SURE):
            evidence[number] = quoted[0].span
        elif similar.likeness >= _FAINT or not question.answers:
            evidence[number], guessed = similar.span, guessed or bool(question.answers)
    return replace(question, evidence=evidence), guessed


class Sections:
    """Distractors from whole files. They are short, so that the evidence can lie at any depth among them."""

    def __init__(self, documents: Sequence[str], titles: dict[int, str], finder: Finder) -> None:
        self._finder = finder
        self._sections = [
            (number, f"{titles[number]}\n{text}" if place and number in titles else text)
            for number in range(len(documents))
            for place, text in enumerate(finder.sections(number, _SECTION))
        ]
        self._folded = [folded(text) for _, text in self._sections]
        self._copies = cache(self._find_copies)

    def others(self, questions: Sequence[Question]) -> list[str]:
        """Of other documents than the questions' own."""
        own = {number for question in questions for number in question.support}
        return [text for number, text in self._without_copies(questions) if number not in own]

    def __call__(self, questions: Sequence[Question]) -> list[str]:
        return self.others(questions) or [text for _, text in self._without_copies(questions)]

    def _without_copies(self, questions: Sequence[Question]) -> list[tuple[int, str]]:
        copies = set[int]().union(*map(self._copies, questions))
        return [section for place, section in enumerate(self._sections) if place not in copies]

    def _find_copies(self, question: Question) -> set[int]:
        """A second copy of the evidence, as in a PDF beside its Word file, would put the answer at another depth."""
        passages = self._finder.answering(question.text, question.answers, question.support)
        if question.answers and not passages:
            wording = " ".join([question.text, *question.answers])
            passages = [self._finder.likeliest(wording, number) for number in question.support]
        sentences = {folded(passage.sentence) for passage in passages if len(passage.sentence) >= _TELLING}
        return {place for place, text in enumerate(self._folded) if any(each in text for each in sentences)}
