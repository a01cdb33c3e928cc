"""Another tool's replies as a run. What its files do not say stays unknown."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field

from longrule.core.backend import Reply
from longrule.core.errors import UsageError
from longrule.core.lengths import format_length
from longrule.core.records import CorpusEntry, Manifest, Problem, Protocol, Record, TaskEntry
from longrule.core.seeds import digest
from longrule.core.text import storable
from longrule.interop import fields
from longrule.interop.prompt_files import About
from longrule.interop.task_file import no_corpora
from longrule.readers.rows import Row
from longrule.scoring.answer import Asked, read_reply
from longrule.tasks.suites import TaskSpec

_UNCHECKED = (
    "These replies come from {tool}, and are scored here with RULER's metrics. Unknown or unchecked: the tokenizer, "
    "chat template, answer prefix, decoding and reply budget; the tasks' settings and corpora; and whether the "
    "model read each whole prompt."
)

Replies = dict[object, Record]
"""Of one cell, by sample. The records have no keys yet."""


class NamedRecord(Record):
    """`index` is its place in the cell, as another tool's ids may repeat."""

    given_id: int | str | None = Field(None, exclude=True)


def given_id(value: Any) -> int | str | None:
    """From a row that was read with its numbers as text."""
    if not isinstance(value, str):
        return None
    return int(value) if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value) else storable(value)


class Results(NamedTuple):
    manifest: Manifest
    records: list[Record]


@dataclass(frozen=True)
class Prediction:
    row: Row
    name: Any
    """The file's id for it, which need not be unique."""
    prompt: str
    answers: tuple[str, ...]
    reply: Any
    tokens: int
    """Of prompt and reply budget, by the other tool's count; 0 if it gives none."""
    cut: str | None = None
    """Why the model cannot have read the whole prompt."""
    prefix: str = ""
    """The end of `prompt` that starts the answer, where the file tells it apart."""
    stripped: bool = False
    """The other tool took the thinking out, so the reply need not close what the prompt opens."""
    identity: str | None = None
    """What tells the sample from others, where `prompt` is only a part. Empty if nothing does."""


@dataclass
class Import:
    tool: str
    model: str
    specs: dict[str, TaskSpec]
    simulated: bool = False
    corpora: dict[str, CorpusEntry] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    _cells: dict[tuple[str, int], list[Record]] = field(default_factory=dict)
    _described: dict[str, TaskEntry] = field(default_factory=dict)
    _counts: Counter[str] = field(default_factory=Counter)

    def describe(self, task: str, about: About, source: Path) -> None:
        """The prompts were ours, so their settings are known."""
        if self._described.setdefault(task, about.task) != about.task:
            raise UsageError(f"{source} has other settings than {task} at another length. Score each alone.")
        self.specs[task] = about.spec(task)
        about.add_corpora(self.corpora)
        self.warnings += [note for note in about.notes if note not in self.warnings]

    def add(self, task: str, length: int, records: Iterable[Record]) -> None:
        self._cells[task, length] = [
            record.model_copy(update={"task": task, "length": length, "index": index})
            for index, record in enumerate(records)
        ]

    def keep(self, given: Prediction, replies: Replies) -> None:
        """A sample that is there twice counts once, by its first reply."""
        record = self._record(given)
        # Ids repeat in NVIDIA's needle tasks, so an id alone does not make a row a repeat.
        known = record.prompt_sha256 or given.name is not None
        sample = (str(given.name), record.prompt_sha256, given.answers) if known else len(replies)
        self._counts["repeats"] += sample in replies
        if sample not in replies or replies[sample].problem:
            replies[sample] = record

    def _record(self, given: Prediction) -> Record:
        row, reply = given.row, given.reply
        while isinstance(reply, list) and len(reply) == 1:
            reply = reply[0]
        text = storable(fields.text_of(row, "the prediction", reply))
        record = NamedRecord(task="", length=0, index=0, answers=given.answers, prompt_tokens=given.tokens)
        record.given_id = given_id(given.name)
        identity = given.prompt if given.identity is None else given.identity
        record.prompt_sha256 = digest(identity) if identity else ""
        where = f"{row.path}, line {row.line}"
        if reply is None:
            record.problem = missing(f"{where} has no prediction.")
        elif given.cut:
            record.problem = Problem(cause="cut", message=f"{where}: {given.cut}")
        else:
            asked = Asked(given.prompt, "" if given.stripped else given.prompt, given.prefix)
            read_reply(Reply(text), asked).write_to(record)
            if record.problem:
                record.problem.message = f"{where}: {record.problem.message}"
            self._counts["thought"] += bool(record.thinking)
        return record

    def results(self) -> Results:
        grid: dict[str, dict[int, int]] = {}
        for name in self.specs:
            if row := {n: len(cell) for (task, n), cell in sorted(self._cells.items()) if task == name}:
                grid[name] = row
        protocol = Protocol(
            model=self.model,
            simulated=self.simulated,
            build={},
            suite="ruler",
            seed=0,
            prompt="chat",
            prefix="assistant",
            tokenizer_sha256="",
            template=None,
            template_sha256=None,
            decoding={},
            corpora=self.corpora,
            tasks={name: self._entry(name) for name in grid},
        )
        manifest = Manifest(
            protocol=protocol,
            imported=self.tool,
            tokenizer="unknown",
            window=None,
            options={},
            grid=grid,
            warnings=[_UNCHECKED.format(tool=self.tool), *self.warnings, *self._notes(grid)],
        )
        return Results(manifest, [record for cell in self._cells.values() for record in cell])

    def _entry(self, name: str) -> TaskEntry:
        cells = (cell for (task, _), cell in self._cells.items() if task == name)
        counts = {len(record.answers) for cell in cells for record in cell if record.answers}
        return fields.with_answer_counts(self.specs[name].entry(no_corpora()), counts)

    def _notes(self, grid: dict[str, dict[int, int]]) -> Iterator[str]:
        if self.simulated:
            yield "These replies are a simulated model's: their scores follow a rule, and measure nothing."
        if repeats := self._counts["repeats"]:
            yield f"{repeats:,} rows repeat an earlier row's id and prompt. Each sample counts once."
        if thought := self._counts["thought"]:
            yield f"{thought:,} replies hold thinking. Only what follows it is scored, unlike in {self.tool}."
        sizes = [(size, task, length) for task, row in grid.items() for length, size in row.items()]
        if (least := min(sizes))[0] < (most := max(sizes)[0]):
            yield (
                f"{least[1]} has {least[0]:,} samples at {format_length(least[2])}, where others have {most:,}. "
                "Its run may not have finished."
            )


def missing(message: str) -> Problem:
    return Problem(cause="missing", message=message)


def absent(count: int, message: str) -> list[Record]:
    """Stand-ins for the samples that have no row."""
    return [Record(task="", length=0, index=0, problem=missing(message))] * count
