"""Sorting a miss into a failure mode. The rules are tried in order, and what none explains is `other`."""

import re
from difflib import SequenceMatcher

from longrule import scoring
from longrule.analysis.modes import Mode
from longrule.core.records import Record, TaskEntry
from longrule.core.samples import NONE, WORDS
from longrule.scoring.datasets import GRADERS, listed_nodes
from longrule.scoring.offers import offered
from longrule.scoring.whole_words import declines

_REFUSAL = re.compile(
    r"\b(I('m| am) (sorry|unable|not able)|I (cannot|can't|can not|could not|couldn't|do not|don't) "
    r"(find|see|know|help|answer|assist|provide|determine)|no idea|as an AI"
    r"|(is|are|was|does|do) not (\w+ )?(mention|provid|contain|specif|stat|includ|present|found)\w*"
    r"|there (is|are) no (mention|information|special magic))",
    re.IGNORECASE,
)
_VALUE = re.compile(r"\d{5,}|[0-9a-f]{8}-[0-9a-f-]{27}")
_OPENING = 120
"""A refusal is at the start. Further on, its words may be a piece of writing's own."""
_ITEM_BREAK = re.compile(r"\d+\.|[,\n]")


def diagnose(record: Record, task: TaskEntry) -> Mode:
    reply, seen = record.reply.replace("\u2019", "'"), record.evidence
    given = [] if task.metric == WORDS else scoring.found(reply, record.answers)
    if not scoring.is_built_in(task.metric):  # an answer such as "B" is in any text
        given = scoring.given(task.metric, record.reply, record.answers)
    missing = [answer for answer in record.answers if answer not in given]
    if record.cut_thinking:
        return "cut_off"
    if record.finish == "refusal":
        return "refused"
    if not scoring.words(reply):
        return "empty"
    if task.metric in GRADERS:
        return _row_miss(record, task.metric)
    if scoring.is_strict(task.metric):
        return _strict_miss(record, task, reply)
    if task.metric == WORDS and record.answers == (NONE,):
        return "invented"
    if task.metric == WORDS and declines(reply):
        return "refused"
    if not given and not seen.decoys and _REFUSAL.search(reply):
        return "refused"
    if len(seen.example) >= max(1, len(given)) and len(seen.example) >= len(seen.decoys):
        return "copied"
    if seen.decoys:
        return "other_chain" if task.family == "variable_tracking" else "decoy"
    if _was_cut_short(record, given) and (not seen.copied or given or _ends_inside(reply, missing)):
        return "cut_off"
    if task.category != "qa" and any(_holds_part(reply, answer) for answer in missing):
        return "partial_value"
    if task.category == "aggregation" and len(_listed_words(reply) - {a.lower() for a in given}) > len(given):
        return "own_knowledge"
    if given:
        return "incomplete"
    if seen.copied:
        return "copied"
    return "own_knowledge" if seen.unsupported else "other"


def _row_miss(record: Record, metric: str) -> Mode:
    reply, answers = record.reply, record.answers
    if record.evidence.decoys:
        return "decoy"
    if _was_cut_short(record, []):
        return "cut_off"
    if not GRADERS[metric].can_read(reply, answers):
        return "refused" if _REFUSAL.search(reply[:_OPENING]) else "unreadable"
    if scoring.lenient_score(metric, reply, answers) == 1:
        return "unreadable"
    if metric == "graphwalks":
        return (
            "incomplete" if (listed_nodes(reply) or set()) < (listed_nodes(answers[0]) or set()) else "other"
        )
    return "partial_value" if scoring.score(metric, reply, answers) > 0.5 else "other"


def _strict_miss(record: Record, task: TaskEntry, reply: str) -> Mode:
    values, seen = offered(task.metric, reply), record.evidence
    cut = record.finish == "length"
    if seen.decoys:
        return "decoy"
    if values == [NONE] or (not values and _REFUSAL.search(reply)):
        return "refused"
    if cut and _ends_inside(reply, [answer for answer in record.answers if answer not in values]):
        return "cut_off"
    if not values and seen.copied:
        return "copied"
    if _was_cut_short(record, values):
        return "cut_off"
    if not values:
        return "other"
    if set(values) < set(record.answers):
        return "incomplete"
    if task.metric == "code" and len(values) == 1 and _holds_part(values[0], record.answers[0]):
        return "partial_value"
    return "other"


def _was_cut_short(record: Record, given: list[str]) -> bool:
    """A model that loops would not have finished with more room."""
    repeats = any(record.reply.lower().count(answer.lower()) > 2 for answer in given)
    return record.finish == "length" and not repeats and not scoring.loops(record.reply)


def _ends_inside(reply: str, missing: list[str]) -> bool:
    end = reply.rstrip().lower()
    return any(
        re.search(rf"\b{re.escape(answer[:size].lower())}$", end)
        for answer in missing
        for size in range(2, len(answer))
        if end.endswith(answer[:size].lower())
    )


def _holds_part(reply: str, answer: str) -> bool:
    if not _VALUE.fullmatch(answer):
        return False
    least = 8 if "-" in answer else len(answer) - 2
    text = reply.lower()[:2000]
    if any(answer[at : at + least] in text for at in range(len(answer) - least + 1)):
        return True
    return any(SequenceMatcher(None, answer, value).ratio() > 0.8 for value in set(_VALUE.findall(text)))


def _listed_words(reply: str) -> set[str]:
    """The single words that the reply gives as items of a list."""
    items = [scoring.words(item.strip().removeprefix("and ")) for item in _ITEM_BREAK.split(reply)]
    return {item[0] for item in items if len(item) == 1 and item[0].isalpha()}
