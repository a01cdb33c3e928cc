"""`--from`: prompt files in NVIDIA's layout."""

import hashlib
import json
import re
import tempfile
import threading
import weakref
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from longrule.core.errors import UsageError, unknown
from longrule.core.files import writing
from longrule.core.lengths import format_length
from longrule.core.records import CorpusEntry, TaskEntry
from longrule.core.samples import Key
from longrule.interop import fields, layout
from longrule.interop.task_file import known_tasks, no_corpora
from longrule.readers.json_values import read_json
from longrule.readers.rows import Row
from longrule.tasks.suites import DATASETS, TaskSpec, named_tasks

ABOUT = "settings.json"
TaskLength = tuple[str, int]
_PARQUET = re.compile(r"\.parquet$")
_NVIDIA_ONLY = "--from reads only NVIDIA's format, which `longrule generate --format nvidia` writes."


class About(BaseModel):
    """What `generate` leaves beside a file."""

    task: TaskEntry
    corpora: dict[str, CorpusEntry] = {}
    options: dict[str, Any] = {}
    warnings: list[str] = []

    @property
    def notes(self) -> list[str]:
        shared = "The prompts were made with --share, but count as independent: the intervals are too narrow."
        return [*self.warnings, *[shared] * (self.options.get("share", 1) != 1)]

    def add_corpora(self, corpora: dict[str, CorpusEntry]) -> None:
        """Of two corpora in one role, the one that is not RULER's decides the rule."""
        for role, corpus in self.corpora.items():
            if role not in corpora or corpus.origin not in ("official", "copy"):
                corpora[role] = corpus

    def spec(self, name: str) -> TaskSpec:
        task, usual = self.task, named_tasks().get(name)
        # A change shows only against the usual value.
        before = usual.entry(no_corpora()).settings if usual and usual.family == task.family else {}
        settings = task.settings | {key: before[key] for key in task.changed.keys() & before.keys()}
        return TaskSpec(name, task.family, settings, changed=task.changed)


def read_about(file: Path) -> About | None:
    path = file.with_name(ABOUT)
    if layout.stem(file) not in layout.SPLITS or not path.is_file():
        return None
    try:
        about = About.model_validate(read_json(path))
    except ValidationError:
        raise UsageError(
            f"{path} is not as `longrule generate` wrote it. Generate the files again."
        ) from None
    if (metric := about.task.metric) in DATASETS:
        raise UsageError(
            f"{file} holds rows of {DATASETS[metric]}, which are read from its own files. Use --suite {metric}."
        )
    return about


class GivenPrompt(NamedTuple):
    body: str
    prefix: str
    answers: Sequence[str]


@dataclass
class PromptFile:
    path: Path
    sha256: str = ""
    """Of every row's prompt and answers, so that it does not depend on how the file was saved."""
    places: list[tuple[int, int]] = field(default_factory=list)
    """Of the chosen rows, in the spool."""
    stated: list[int] = field(default_factory=list)
    """Each row's `length`."""
    answer_counts: set[int] = field(default_factory=set)


class PromptFiles:
    """A run visits all files in turn, and they may hold gigabytes, so their prompts wait in a temporary file."""

    def __init__(
        self,
        path: Path,
        *,
        tasks: Sequence[str] | None = None,
        lengths: Sequence[int] | None = None,
        samples: int | None = None,
        tasks_file: Path | None = None,
    ) -> None:
        self.path = path
        self.specs: dict[str, TaskSpec] = {}
        self.corpora: dict[str, CorpusEntry] = {}
        self.warnings: list[str] = []
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        self._lock = threading.Lock()
        every = _find(path, lengths)
        found = _chosen(every, tasks, lengths)
        known = known_tasks(tasks_file, {name for name, _ in found})
        others = layout.unread(path, set(every.values()), known)
        self.warnings += layout.name_unread(
            [file for file in others if layout.folder_of(file).name != "pred"],
            "LENGTH/data/TASK/validation.jsonl",
        )
        for (name, _), file in found.items():
            self._describe(name, file, known)
        places = {name: place for place, name in enumerate(known)}
        self.specs = dict(sorted(self.specs.items(), key=lambda item: places.get(item[0], len(places))))
        self.cells = {cell: self._read(file, samples) for cell, file in found.items()}
        self.lengths = tuple(sorted({length for _, length in found}))
        for (name, length), cell in self.cells.items():
            layout.check_stated_length(length, cell.stated, cell.path, qa=self.specs[name].family == "qa")

    def prompt(self, key: Key) -> GivenPrompt:
        places = self.cells[key.task, key.length].places
        if key.number >= len(places):
            raise UsageError(f"{self.path} has no sample {key.number} of {key.task}. Restore the files.")
        with self._lock:
            self._spool.seek(places[key.number][0])
            packed = self._spool.read(places[key.number][1])
        return GivenPrompt(*json.loads(zlib.decompress(packed)))

    def _describe(self, name: str, file: Path, known: dict[str, TaskSpec]) -> None:
        about = read_about(file)
        if about is None and name not in known:
            raise layout.unknown_task(file, name, known)
        spec = about.spec(name) if about else known[name]
        if self.specs.setdefault(name, spec) != spec:
            raise UsageError(
                f"{file} has other settings than {name} at another length. Choose with --lengths."
            )
        if about:
            about.add_corpora(self.corpora)
            self.warnings += about.notes

    def _read(self, path: Path, samples: int | None) -> PromptFile:
        file, hashed = PromptFile(path), hashlib.sha256()
        for row in prompt_rows(path):
            prompt = _prompt(row)
            data = json.dumps(prompt).encode()
            hashed.update(data)
            file.stated.append(fields.count_of(row, "length", row.values.get("length")))
            file.answer_counts.add(len(prompt.answers))
            if samples is None or len(file.places) < samples:
                with writing(Path(tempfile.gettempdir())):
                    file.places.append((self._spool.tell(), self._spool.write(zlib.compress(data, 1))))
        if not file.places:
            raise UsageError(f"{path} has no rows. It needs some with input and outputs.")
        file.sha256 = hashed.hexdigest()
        return file


def prompt_rows(path: Path) -> Iterator[Row]:
    return fields.jsonl_rows(path, "input", "input and outputs", _no_titles)


def _no_titles(problem: str) -> None:
    raise UsageError(f"{problem} Remove it.")


def _prompt(row: Row) -> GivenPrompt:
    text, prefix = (fields.text_of(row, name, row.values.get(name)) for name in ("input", "answer_prefix"))
    if not text and {"context", "question"} <= row.values.keys():
        raise row.error(f"these are kvpress's columns. {_NVIDIA_ONLY}")
    if not text.strip():
        raise row.error("input is missing or empty. Each row needs its prompt there, as NVIDIA's files have.")
    try:
        (text + prefix).encode()
    except UnicodeEncodeError:
        raise row.error("the prompt holds half a surrogate pair, which no model reads. Remove it.") from None
    body, prefix = (text, prefix) if prefix else fields.split_prefix(text)
    return GivenPrompt(body, prefix, fields.answers_of(row, row.values.get("outputs")))


def prompt_place(file: Path) -> tuple[str, Path]:
    """The task, and the folder that holds the tasks."""
    name, folder = layout.stem(file), layout.folder_of(file)
    return (folder.name, folder.parent) if name in layout.SPLITS else (name, folder)


def _prompt_files(path: Path) -> list[Path]:
    files = [file for file in layout.files_under(path) if layout.folder_of(file).name != "pred"]
    homes = {prompt_place(file)[1] for file in files if layout.stem(file) in layout.SPLITS}

    def belongs(folder: Path) -> bool:
        in_data = folder.name == "data" and layout.named_length(folder)
        return bool(not homes or folder in homes or in_data or layout.is_flat(folder, "data"))

    return [file for file in files if belongs(prompt_place(file)[1])]


def _find(path: Path, lengths: Sequence[int] | None) -> dict[TaskLength, Path]:
    files = _prompt_files(path)
    if not files and layout.files_under(path, _PARQUET):
        raise UsageError(f"{path} holds Parquet files. {_NVIDIA_ONLY}")
    if not files:
        raise UsageError(
            f"{path} holds no prompts. --from takes a folder of LENGTH/data/TASK/validation.jsonl, or of TASK.jsonl."
        )
    found: dict[TaskLength, Path] = {}
    roots = []
    for file in files:
        name, folder = prompt_place(file)
        length = layout.named_length(folder) or (lengths[0] if lengths and len(lengths) == 1 else None)
        if length is None:
            # Another format is the greater fault, and --lengths would not mend it.
            for row in islice(prompt_rows(file), 1):
                _prompt(row)
            raise UsageError(
                f"No folder above {file} is named for its length. Give that one length, as --lengths 4k."
            )
        layout.require_one([found.setdefault((name, length), file), file], f"prompts of {name}")
        roots.append(layout.root_of(folder))
    layout.require_one(roots, "prompts")
    return found


def _chosen(
    found: dict[TaskLength, Path], tasks: Sequence[str] | None, lengths: Sequence[int] | None
) -> dict[TaskLength, Path]:
    for name in set(tasks or ()) - (names := {task for task, _ in found}):
        raise unknown("file for the task", name, sorted(names))
    found = {cell: file for cell, file in found.items() if not tasks or cell[0] in tasks}
    for length in set(lengths or ()) - (held := {length for _, length in found}):
        raise unknown("file for the length", format_length(length), map(format_length, sorted(held)))
    chosen = {cell: file for cell, file in found.items() if not lengths or cell[1] in lengths}
    return dict(sorted(chosen.items()))
