"""The metrics: RULER's two, the hard tasks' strict ones, whole words, and plugins'. They read an `Answer`'s text."""

import re
from collections.abc import Iterable, Sequence

from longrule.core.records import Record
from longrule.core.samples import WORDS, Metric
from longrule.scoring import offers, plugged, whole_words
from longrule.scoring.datasets import GRADERS
from longrule.scoring.values import PATTERNS

_CONTROL = re.compile(r"[\x00-\x1f]")
_FOLDS = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212\ufe58\ufe63\uff0d", "-")
    | dict.fromkeys(["\u00a0", "\u202f", "\u205f", "\u3000", *map(chr, range(0x2000, 0x200B))], " ")
    | dict.fromkeys("\u00ad\u200b\u2060\ufeff", "")
)
_WORD = re.compile(r"\w+(?:['-]\w+)*")


def found(reply: str, references: Iterable[str]) -> list[str]:
    """The references that occur in the reply, compared as RULER compares them."""
    text = _CONTROL.sub("\n", reply.strip()).strip().lower()
    return [reference for reference in references if reference.lower() in text]


def is_strict(metric: Metric) -> bool:
    return metric in PATTERNS


def is_built_in(metric: Metric) -> bool:
    return metric in ("all", "any", WORDS, *PATTERNS, *GRADERS)


def given(metric: Metric, reply: str, answers: Sequence[str]) -> list[str]:
    """The answers that the reply gives, as the metric reads it."""
    if not is_built_in(metric):
        whole = score(metric, reply, answers) == 1
        return [answer for answer in answers if whole or score(metric, reply, [answer]) == 1]
    if metric in GRADERS:
        return list(answers) if score(metric, reply, answers) == 1 else []
    if metric == WORDS:
        return whole_words.given(reply, answers)
    if not is_strict(metric):
        return found(reply, answers)
    values = offers.offered(metric, reply)
    return [answer for answer in answers if answer in values]


def score(metric: Metric, reply: str, answers: Sequence[str]) -> float:
    """From 0 to 1. `any`: one answer is enough. `all`: the share given. Strict: the answers and no others."""
    if not is_built_in(metric):
        return plugged.score(metric, reply, answers)
    if metric in GRADERS:
        return GRADERS[metric].score(reply, answers)
    if is_strict(metric):
        return float(set(offers.offered(metric, reply)) == set(answers))
    hits = len(given(metric, reply, answers))
    return hits / len(answers) if metric == "all" else float(hits > 0)


def of_record(metric: Metric, record: Record) -> float:
    """A judge's verdict takes the metric's place. The record must have no problem."""
    if record.judgement:
        return float(bool(record.judgement.right))
    return score(metric, record.reply, record.answers)


def lenient_score(metric: Metric, reply: str, answers: Sequence[str]) -> float:
    """Without the quirks of a data set's metric."""
    tidied = score(metric, GRADERS[metric].tidy(reply), answers) if metric in GRADERS else 0
    return max(tidied, score(metric, reply, answers))


def folded_score(metric: Metric, reply: str, answers: Sequence[str]) -> float:
    """The score if every kind of hyphen and space were the plain one. RULER tells them apart."""
    if metric in GRADERS:
        return score(metric, reply, answers)
    return score(metric, reply.translate(_FOLDS), [answer.translate(_FOLDS) for answer in answers])


def strict(metric: Metric, reply: str, answers: Sequence[str], decoys: Sequence[str]) -> bool:
    """Every answer and no wrong candidate. For `any`: one of the answers and nothing else, as SQuAD compares."""
    if metric == WORDS:
        return whole_words.is_exact(reply, answers)
    if metric == "any":
        return _bare(reply) in [_bare(answer) for answer in answers] and bool(found(reply, answers))
    return not decoys and score(metric, reply, answers) == 1


def _bare(text: str) -> list[str]:
    return [word for word in words(text) if word not in ("a", "an", "the")]


def loops(text: str) -> bool:
    """It goes round in circles, so more room would not end it."""
    said = words(text)
    runs = list(zip(said, said[1:], said[2:], strict=False))
    return len(set(runs)) < len(runs) / 2


def words(text: str) -> list[str]:
    """The whole words of a text, in lower case."""
    return _WORD.findall(text.lower())
