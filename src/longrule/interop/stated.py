"""NVIDIA's summary.csv without its predictions: scores that can be shown, but not checked."""

import re
from collections.abc import Sequence
from pathlib import Path

from longrule.core.errors import UsageError
from longrule.core.lengths import format_length
from longrule.core.records import Record
from longrule.interop import layout
from longrule.interop.imported import Import, Results
from longrule.interop.task_file import known_tasks
from longrule.readers.rows import MAX_ROWS, Row, read_rows

TOOL = "NVIDIA's summary.csv"
NO_REPLIES = f"{TOOL} states scores, and holds no replies. Name a folder with LENGTH/pred/TASK.jsonl."
_FILE = re.compile(r"^summary(-[\w-]+)?\.csv(\.gz)?$", re.IGNORECASE)
_AS_STATED = (
    f"These scores are as {TOOL} states them. Without the replies they have no intervals, and nothing about "
    "them was checked."
)
_SCORE = re.compile(r"\d{1,3}(?:[.,]\d+)?")
_NULLS = re.compile(r"\d{1,9} */ *(\d{1,9})")


def summary_files(path: Path) -> list[Path]:
    return layout.files_under(path, _FILE)


def read_summaries(files: Sequence[Path], tasks_file: Path | None) -> Results:
    roots = [layout.root_of(layout.folder_of(file)) for file in files]
    layout.require_one(roots, "summaries")
    tables = {file: _table(file) for file in files}
    known = known_tasks(tasks_file, {task for table in tables.values() for task in table["score"].values})
    run = Import(TOOL, f"imported:{layout.model_name(roots[0])}", known)
    stated: dict[tuple[str, int], float] = {}
    sources: dict[tuple[str, int], Path] = {}
    for file, table in tables.items():
        length = _length(layout.folder_of(file), run.warnings)
        run.simulated |= "source" in table and "SIMULATED" in table["source"].values.values()
        for task in table["score"].values:
            if task not in known:
                raise layout.unknown_task(file, task, known)
            what = f"scores of {task} at {format_length(length)}"
            layout.require_one([sources.setdefault((task, length), file), file], what)
            stated[task, length] = _score(table["score"], task)
            run.add(task, length, [Record(task="", length=0, index=0)] * _samples(table["nulls"], task))
    manifest = run.results().manifest
    manifest.stated, manifest.warnings[0] = stated, _AS_STATED
    return Results(manifest, [])


def _table(file: Path) -> dict[str, Row]:
    """By the name of the row, with a value for each task."""

    def is_header(names: Sequence[str]) -> bool:
        return "tasks" in (name.strip().lower() for name in names)

    table = {}
    # pandas always writes a row of numbers above the header, and may write a column of them before it.
    for row in read_rows(file, is_header, "Tasks, and then each task", lambda _: None):
        cells = [(name, str(value).strip()) for name, value in row.values.items()]
        start = next((at for at, (name, _) in enumerate(cells) if name.lower() == "tasks"), None)
        if start is None:
            raise row.error("the row has no Tasks. Use the file as NVIDIA's scorer writes it.")
        if (kind := cells[start][1].lower()) in ("score", "nulls") and kind in table:
            raise row.error(f"{cells[start][1]} is there twice. Keep each length in a file of its own.")
        filled = {name: cell for name, cell in cells[start + 1 :] if cell or not name.startswith("column ")}
        table[kind] = Row(file, row.line, filled)
    if not {"score", "nulls"} <= table.keys() or not table["score"].values:
        raise UsageError(f"{file} needs the rows Tasks, Score and Nulls, as NVIDIA's scorer writes them.")
    return table


def _score(row: Row, task: str) -> float:
    if not _SCORE.fullmatch(cell := row.values[task]) or (score := float(cell.replace(",", "."))) > 100:
        raise row.error(f"the score of {task} is not a number from 0 to 100. Correct it, or drop its column.")
    return score


def _samples(row: Row, task: str) -> int:
    if not (found := _NULLS.fullmatch(row.values.get(task, ""))) or not 0 < int(found[1]) <= MAX_ROWS:
        raise row.error(f"Nulls of {task} is not a count of empty replies and samples. Write it as 0/500.")
    return int(found[1])


def _length(folder: Path, warnings: list[str]) -> int:
    if length := layout.named_length(folder):
        return length
    # Only whole powers of two: the 128k that ends a model's name is its window, and the 2507 its date.
    found = re.search(r"[-_](\d{4,7})$", folder.name)
    if not found or int(found[1]).bit_count() != 1:
        raise UsageError(
            f"The name of {folder} does not tell the length. Put summary.csv in LENGTH/pred, as 4096/pred."
        )
    warnings.append(f"The length is taken as {format_length(int(found[1]))}, from the name {folder.name}.")
    return int(found[1])
