"""judgements.jsonl: what judges made of the replies. It only grows, and the records never change for it."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import ValidationError

from longrule.core.files import writing
from longrule.core.records import Judgement, Manifest, Problem, Record
from longrule.core.samples import WORDS
from longrule.core.seeds import digest
from longrule.readers.text import read_text

JUDGEMENTS = "judgements.jsonl"
_NOT_YET = "The judge has not graded the reply."


def case_of(record: Record) -> str:
    """The same reply to the same question is graded once, at whatever length it was given."""
    question = record.question.text if record.question else record.key
    return digest(json.dumps([question, record.answers, record.reply.strip()]))[:32]


def needs_judge(record: Record, manifest: Manifest) -> bool:
    """An empty reply is wrong without asking."""
    task = manifest.protocol.tasks.get(record.task)
    return bool(task and task.metric == WORDS and not record.problem and record.reply.strip())


def every_judgement(folder: Path) -> Iterator[Judgement]:
    """A damaged line is passed over, so its reply is graded again."""
    path = folder / JUDGEMENTS
    for line in read_text(path).split("\n") if path.is_file() and path.stat().st_size else ():
        try:
            yield Judgement.model_validate_json(line)
        except ValidationError:
            continue


def read_judgements(folder: Path, judge: str) -> dict[str, Judgement]:
    """By case: the first verdict, or else the last failure, with what all its tries cost."""
    found: dict[str, Judgement] = {}
    for each in (each for each in every_judgement(folder) if each.judge == judge):
        if earlier := found.get(each.case):
            cost = None if each.cost is None else each.cost + (earlier.cost or 0)
            kept = each if earlier.right is None else earlier
            each = kept.model_copy(update={"cost": cost, "tokens": each.tokens + earlier.tokens})
        found[each.case] = each
    return found


def add_judgement(folder: Path, judgement: Judgement) -> None:
    """The caller holds the folder's lock."""
    with writing(path := folder / JUDGEMENTS), path.open("ab+") as file:
        file.seek(max(0, file.tell() - 1))
        cut_short = file.read(1) not in (b"", b"\n")
        file.write((b"\n" if cut_short else b"") + judgement.model_dump_json().encode() + b"\n")


def judged(record: Record, judgement: Judgement | None) -> Record:
    """Without a verdict it has no score: the plain match never stands in."""
    problem = None
    if judgement is None or judgement.right is None:
        cause = judgement.failure if judgement else _NOT_YET
        problem = Problem(
            cause="unjudged", message=f"{cause} Repeat the command with --judge, which asks only the judge."
        )
    return record.model_copy(update={"judgement": judgement, "problem": problem})


def with_judgements(records: Iterable[Record], folder: Path, manifest: Manifest | None) -> Iterable[Record]:
    if not (manifest and manifest.judge):
        return records
    known = read_judgements(folder, manifest.judge.id)
    return (
        judged(record, known.get(case_of(record))) if needs_judge(record, manifest) else record
        for record in records
    )
