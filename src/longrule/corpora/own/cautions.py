"""Questions whose score would mislead."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from longrule.corpora.own.passages import Finder
from longrule.corpora.types import Question
from longrule.scoring.whole_words import yes_or_no

_LONGEST_ANSWER = 80
"""About what fits in the reply budget."""
_FULL_CELL = 32_767
_LINES_NAMED = 5
_COMMON = {"the", "and", "not", "one", "yes"}

_ABSENT = (
    "no answer is in the question's documents, so a right reply may be worded otherwise and score 0. "
    "Quote the document, give alternatives as answer_1 and answer_2, or pass --judge"
)
_GIVEN_AWAY = "an answer is in the question, so repeating the question scores. Reword it"
_SHORT = "an answer is so short or common that a wrong reply may hold it and score. Use a longer one"
_LONG = (
    f"every answer is over {_LONGEST_ANSWER} characters, and a reply must hold all of one within 32 tokens. "
    "Keep only the key words, or pass --judge and --reply-room"
)
_AMBIGUOUS = (
    "the same question has other answers in other documents, and those may be in its haystack. "
    "Say in the question which document is meant"
)
_CUT = f"a document has {_FULL_CELL:,} characters, where Excel cuts a cell. If it was cut, use JSONL"


def on_lines(path: Path, lines: Sequence[int], problem: str) -> str:
    more = f" and {len(lines) - _LINES_NAMED:,} more" if len(lines) > _LINES_NAMED else ""
    named = ", ".join(map(str, lines[:_LINES_NAMED]))
    return f"{path}, line{'s' * (len(lines) > 1)} {named}{more}: {problem}."


def cautions(
    path: Path, questions: Sequence[Question], lines: Sequence[int], documents: Sequence[str], finder: Finder
) -> Iterator[str]:
    folded = cache(lambda number: _fold(documents[number]))
    meanings = Counter(text for text, _ in {(_fold(q.text), frozenset(q.answers)) for q in questions})
    found = defaultdict(list)
    for question, line in zip(questions, lines, strict=True):
        if not question.answers:
            continue
        answers, asked = [_fold(answer) for answer in question.answers], _fold(question.text)
        checks = {
            _ABSENT: not any(
                answer in folded(i) or yes_or_no(answer) for answer in answers for i in question.support
            )
            and not finder.answering(question.text, question.answers, question.support),
            _GIVEN_AWAY: any(answer in asked for answer in answers if not is_short(answer)),
            _SHORT: any(
                is_short(answer) and not any(map(str.isdigit, answer)) and not yes_or_no(answer)
                for answer in answers
            ),
            _LONG: min(map(_width, answers)) > _LONGEST_ANSWER,
            _AMBIGUOUS: meanings[asked] > 1,
            _CUT: any(len(documents[i]) == _FULL_CELL for i in question.support),
        }
        for problem in filter(checks.get, checks):
            found[problem].append(line)
    return (on_lines(path, places, problem) for problem, places in found.items())


def _fold(text: str) -> str:
    return " ".join(text.lower().split())


def _width(text: str) -> int:
    """A Chinese or Japanese character says more than a letter."""
    return sum(2 if unicodedata.east_asian_width(character) == "W" else 1 for character in text)


def is_short(answer: str) -> bool:
    return _width(answer) <= 2 or answer in _COMMON or not any(map(str.isalnum, answer))
