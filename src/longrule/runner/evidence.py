"""What diagnosis and the report will need from a prompt, taken while it is at hand."""

import re

from longrule import scoring
from longrule.core.errors import LongruleError
from longrule.core.records import Evidence
from longrule.core.samples import Sample
from longrule.tasks.base import AnyTask

_AROUND = 120
_NEEDLE = 1200
_MOST_DECOYS = 20
_COPIED_CHARACTERS = 60


def gather(task: AnyTask, sample: Sample, reply: str) -> Evidence:
    decoys = tuple(task.decoys(sample, reply)[:_MOST_DECOYS])
    question = sample.body[sample.context[1] :].rpartition("\n")[2]
    try:
        if scoring.score(task.metric, reply, sample.answers) == 1:
            return Evidence(question=question, surroundings=_surroundings(sample, []), decoys=decoys)
        given = scoring.given(task.metric, reply, sample.answers)
    except LongruleError:  # a plugin's metric failed: keep the reply, and the summary will say so
        return Evidence(decoys=decoys)
    return Evidence(
        question=question,
        surroundings=_surroundings(sample, given),
        decoys=decoys,
        example=tuple(word for word in sample.example if word.lower() in scoring.words(reply)),
        copied=_copied(sample, reply),
        unsupported=task.category == "qa" and _unsupported(sample, reply),
    )


def _surroundings(sample: Sample, given: list[str]) -> tuple[str, str, str] | None:
    if not sample.needles:
        return None
    missing = [answer for answer in sample.answers if answer not in given]
    body, spans = sample.body, [needle.span for needle in sample.needles]
    start, end = next((span for span in spans if scoring.found(body[slice(*span)], missing[:1])), spans[0])
    return body[max(0, start - _AROUND) : start], body[start:end][:_NEEDLE], body[end : end + _AROUND]


def _unsupported(sample: Sample, reply: str) -> bool:
    """Most of what the reply's first sentence adds to the question stands nowhere in the documents."""
    first = re.split(r"\n|\. ", reply.strip())[0]
    added = {word for word in scoring.words(first) if len(word) > 3} - set(
        scoring.words(sample.body[sample.context[1] :])
    )
    documents = sample.context_text.lower()
    return sum(word not in documents for word in added) > len(added) / 2


def _copied(sample: Sample, reply: str) -> bool:
    """A long stretch of the reply stands in the prompt, outside the needles and the question."""
    pieces, start = [], 0
    for a, b in sorted(needle.span for needle in sample.needles):
        pieces.append(sample.body[start:a])
        start = b
    filler = "\0".join([*pieces, sample.body[start : sample.context[1]]])
    reply = reply.strip()[:1000]
    starts = range(0, len(reply) - _COPIED_CHARACTERS + 1, _COPIED_CHARACTERS // 3)
    return any(reply[at : at + _COPIED_CHARACTERS] in filler for at in starts)
