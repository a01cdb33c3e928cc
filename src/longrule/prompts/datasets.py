"""Samples that are the rows of a published data set. They are sent whole, in the makers' bins."""

import math
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import groupby
from statistics import fmean
from typing import Any

from longrule import scoring
from longrule.core.backend import ModelInfo
from longrule.core.errors import UsageError
from longrule.core.events import Events
from longrule.core.lengths import format_length
from longrule.core.options import TaskOptions
from longrule.core.records import CorpusEntry
from longrule.core.samples import Key, Message, Sample
from longrule.core.seeds import Rng, digest
from longrule.corpora import Corpora
from longrule.corpora.datasets.files import PARTS, is_cached, locate
from longrule.corpora.datasets.rows import PackedRow, rows_of
from longrule.corpora.folders import data_folder
from longrule.prompts.framing import Framing
from longrule.prompts.source import SampleSource
from longrule.readers.parquet import require_pyarrow
from longrule.tasks.datasets.base import USUAL_BINS, DatasetTask
from longrule.tasks.suites import DATASETS, TaskSpec

_TRIAL_ROWS = 3
_TURN_TOKENS = 5
"""The most that a server's template adds to a turn."""
_SLOW_BYTES = 10**7
_JOINED = (
    "The chat template refuses two user turns in a row, so MRCR's first two were sent as one. "
    "The makers send them apart."
)


def _listed(lengths: Sequence[int]) -> str:
    return ",".join(map(format_length, lengths)).lower()


class Rows:
    """The bins of some tasks of one data set. A file is fetched and read when a bin first needs it."""

    def __init__(self, specs: Sequence[TaskSpec], options: TaskOptions, events: Events) -> None:
        self.specs, self.corpora, self.options = specs, Corpora(options), options
        self.title = DATASETS[specs[0].family]
        tasks = (spec.task(self.corpora) for spec in specs)
        self.tasks = {task.name: task for task in tasks if isinstance(task, DatasetTask)}
        self.entries: dict[str, CorpusEntry] = {}
        self._events, self._own = events, data_folder(options.data_dir)
        self._parts: dict[str, list[PackedRow]] = {}
        self._bins = self.tasks[specs[0].name].bins
        for length in sorted(set(options.lengths or ()) - set(self._bins)):
            raise UsageError(
                f"{self.title} has no bin {format_length(length)}, and its rows are never cut or filled. "
                f"Choose --lengths among {_listed(self._bins)}."
            )
        require_pyarrow()

    def at_hand(self, name: str, length: int) -> bool:
        return bool(self._own) or is_cached(PARTS[self.tasks[name].part(length)])

    def bin(self, name: str, length: int) -> list[PackedRow]:
        """In an order that the seed alone decides, however the files were saved."""
        task = self.tasks[name]
        if (part := task.part(length)) not in self._parts:
            self._parts[part] = self._read(task, part)
        rows = [row for row in self._parts[part] if (row.task, row.length) == (name, length)]
        return Rng(self.options.seed, name, length).shuffled(rows)

    def lengths(self, *, offline: bool) -> tuple[int, ...]:
        def is_filled(length: int) -> bool:
            return all(
                (offline and not self.at_hand(name, length)) or self.bin(name, length) for name in self.tasks
            )

        asked = self.options.lengths
        filled = tuple(filter(is_filled, asked or USUAL_BINS))
        if filled and filled == tuple(asked or filled):
            return filled
        read = [n for n in self._bins if all(task.part(n) in self._parts for task in self.tasks.values())]
        others = list(filter(is_filled, read))
        if others and not asked:
            return tuple(others)
        lacking = _listed([length for length in asked or USUAL_BINS if length not in filled])
        fix = (
            f"Choose --lengths among {_listed(others)}."
            if others
            else "Use the hub's files, or other --tasks."
        )
        raise UsageError(
            f"The files of {self.title} lack rows of {' or '.join(self.tasks)} at {lacking}. {fix}"
        )

    def _read(self, task: DatasetTask[Any], name: str) -> list[PackedRow]:
        part, rows = PARTS[name], []
        if not (self._own or is_cached(part)):
            self._events.note(f"Downloading {', '.join(part.files)} of {self.title}.")
        files = locate(part, self._own)
        for path, sha256 in files.items():
            slow = path.stat().st_size > _SLOW_BYTES
            say = partial(
                self._events.note if slow else self._events.status, f"Sorting {path.name} into bins, once."
            )
            rows += rows_of(path, f"{part.dataset}-{task.version}-{sha256}", task.parse, say)
        rows.sort(key=lambda row: row.sha256)
        official = list(files.values()) == list(part.files.values())
        note = "" if official else f"{name} is a copy of {self.title}'s shape, not the official files."
        if outside := sum(not row.length for row in rows):
            note += f" {outside:,} of the {len(rows):,} rows of {name} are in no bin, and were left out."
        self.entries[name] = CorpusEntry(
            origin="official" if official else "copy",
            sha256=digest("".join(f"{row.sha256}{row.length}" for row in rows)),
            note=note.strip(),
        )
        return rows


class DatasetSamples(SampleSource):
    is_published = True

    def __init__(self, rows: Rows, framing: Framing, *, offline: bool = False) -> None:
        """`offline`: a bin that would need a download is known only by its makers' figures."""
        super().__init__(rows.specs, rows.corpora, framing)
        self.seed, self._rows, self._offline = rows.options.seed, rows, offline
        self._is_conversation = any(task.is_conversation for task in rows.tasks.values())
        if self._is_conversation and framing.style != "chat":
            raise UsageError(f"{rows.title} is a conversation, so it needs a chat model. Drop --prompt base.")
        self.lengths = rows.lengths(offline=offline)
        self._sizes: dict[tuple[str, int], int] = {}
        self._counted: dict[str, int] = {}
        self._warnings: dict[str, None] = {}

    def _bin(self, name: str, length: int) -> list[PackedRow] | None:
        return (
            None if self._offline and not self._rows.at_hand(name, length) else self._rows.bin(name, length)
        )

    def limit(self, name: str, length: int) -> int:
        rows = self._bin(name, length)
        return self._rows.tasks[name].expected(length)[0] if rows is None else len(rows)

    def count(self, name: str, length: int, asked: int | None, usual: int) -> int:
        if asked and asked > self.limit(name, length):
            self._warnings[f"Some bins have fewer than {asked:,} rows. Each of their rows is asked once."] = (
                None
            )
        return min(asked or usual, self.limit(name, length))

    def chance(self, name: str, length: int) -> float | None:
        task, rows = self._rows.tasks[name], self._bin(name, length)
        if task.idle_reply is None or not rows:
            return None
        return round(100 * fmean(scoring.score(task.metric, task.idle_reply, row.answers) for row in rows), 4)

    def make(self, key: Key, scale: float | None = None) -> Sample:
        rows = self._rows.bin(key.task, key.length)
        if key.number >= len(rows):
            raise UsageError(f"This bin has {len(rows)} rows. Give --index from 0 to {len(rows) - 1}.")
        return self._sample(key, rows[key.number], scale)

    def _sample(self, key: Key, row: PackedRow, scale: float | None = None) -> Sample:
        # A server's own template gets the turns unchanged. In ours, no text may pass for markup.
        plain = self.framing.as_text if self.framing.template else str
        messages = [Message(role, plain(content)) for role, content in row.messages()]
        if self._joins or getattr(self.task(key.task).settings, "join_turns", False):
            runs = groupby(messages, lambda message: message.role)
            messages = [Message(role, "\n\n".join(each.content for each in run)) for role, run in runs]
        prompt = self.framing.conversation(messages)
        body = "\n\n".join(message.content for message in messages)
        question = len(body) - len(prompt.message) if prompt.history else body.rfind("\nOperation:")
        return Sample(
            key=key,
            body=body,
            context=(0, question if question > 0 else len(body)),
            prompt=prompt,
            tokens=self.framing.count(prompt),
            budget=self.budget(key.task),
            answers=tuple(map(plain, row.answers)),
            needles=(),
            example=(),
            repeats=False,
            scale=scale,
        )

    @cached_property
    def _joins(self) -> bool:
        return self._is_conversation and self.framing.refuses_two_user_turns()

    def size(self, name: str, length: int, within: int | None = None) -> int:
        if within is not None or (name, length) not in self._sizes:
            self._sizes[name, length] = self._longest(name, length, (within or math.inf) - self.budget(name))
        scale = self.calibration and self.calibration.scales.get(name, {}).get(length)
        return round(self._sizes[name, length] * (scale or 1)) + self.budget(name)

    def _longest(self, name: str, length: int, room: float) -> int:
        """Counts from the longest row down, until it is clear whether all the others fit the `room`."""
        if (rows := self._bin(name, length)) is None:
            return self._rows.tasks[name].expected(length)[1]
        # The longer a row, the less its tokens vary for its size.
        most, rate, margin = 0, 0.0, 1 + 10 / math.sqrt(length)
        for place, row in enumerate(sorted(rows, key=lambda row: (-row.size, row.sha256))):
            bound = max(most, math.ceil(row.size * rate * margin))
            if place >= _TRIAL_ROWS and bound <= room:
                return bound
            if row.sha256 not in self._counted:
                sample = self._sample(Key(name, length, 0), row)
                unseen = 0 if self.framing.template else _TURN_TOKENS * len(sample.prompt.history)
                self._counted[row.sha256] = sample.tokens + unseen
            most, rate = max(most, self._counted[row.sha256]), max(rate, self._counted[row.sha256] / row.size)
            if most > room:
                break
        return most

    def check_model(self, info: ModelInfo) -> None:
        if self._is_conversation and not (
            info.simulated or (info.takes_history if info.takes == "messages" else self.framing.template)
        ):
            raise UsageError(
                f"{self._rows.title} is a conversation, and this model is given only one turn. Use a built-in back "
                "end, or a --tokenizer that has the model's chat template."
            )

    def check(
        self, names: Sequence[str], lengths: Sequence[int], samples: int, *, repeats: bool = False
    ) -> None:
        """A row is read whole when its file is sorted into bins, so nothing is left to fail."""

    def solve(self, sample: Sample) -> list[str]:
        return list(sample.answers[:1])

    def corpus_entries(self, names: Sequence[str]) -> dict[str, CorpusEntry]:
        parts = {self._rows.tasks[name].part(length) for name in names for length in self.lengths or ()}
        return {part: entry for part, entry in self._rows.entries.items() if part in parts}

    def warnings(self) -> list[str]:
        return [*self.framing.warnings, *self._warnings, *([_JOINED] if self._joins else [])]
