"""What a report can show of each sample."""

from typing import NamedTuple, Self

from longrule.analysis.modes import Mode
from longrule.core.records import Record


class Attempt(NamedTuple):
    """The record that counts for a sample, less all that a page does not show."""

    reply: str
    answers: tuple[str, ...]
    question: str
    surroundings: tuple[str, str, str] | None
    decoys: tuple[str, ...]
    depths: tuple[float, ...]
    thinking: str
    cut_off: bool
    judged: bool
    mode: Mode | None

    @classmethod
    def of(cls, record: Record, mode: Mode | None = None) -> Self:
        seen = record.evidence
        return cls(
            record.reply,
            record.answers,
            record.question.text if record.question else seen.question,
            seen.surroundings,
            seen.decoys,
            record.depths,
            record.thinking,
            record.finish == "length",
            record.judgement is not None,
            mode,
        )
