"""What kvpress's evaluation writes: predictions.csv and config.yaml, in a folder for each length and press."""

import ast
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from longrule.core.errors import UsageError
from longrule.core.lengths import format_length
from longrule.interop import fields, layout
from longrule.interop.imported import Import, Prediction, Replies, Results
from longrule.interop.task_file import known_tasks
from longrule.readers.rows import Row, read_rows
from longrule.readers.settings import read_settings

TOOL = "kvpress"
_FILE = re.compile(r"^predictions\b.*\.csv(\.gz)?$", re.IGNORECASE)
_COLUMNS = ("answer", "predicted_answer", "task")
_FOLDER = re.compile(
    r"(?P<dataset>.+?)__(?P<data_dir>\d+)__(?P<model>.+?)__(?P<press_name>.+?)__(\d+\.\d+)(.*)"
)
_INCIDENTAL = ("data_dir", "device", "output_dir", "log_level", "fraction", "max_context_length")
_ITEM = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|\d++"""
_LIST = re.compile(rf"\[(?:\s*+(?:{_ITEM})\s*+,?)*+\s*\]")


class _Setup(NamedTuple):
    length: int
    limit: int | None
    """kvpress cuts longer contexts."""
    method: dict[str, Any]
    """What the lengths of one curve have in common."""


def prediction_files(path: Path) -> list[Path]:
    return layout.files_under(path, _FILE)


def read_predictions(files: Sequence[Path], tasks_file: Path | None) -> Results:
    setups = {file: _setup(layout.folder_of(file)) for file in files}
    method = setups[files[0]].method
    for file, setup in setups.items():
        if names := [n for n in method | setup.method if method.get(n) != setup.method.get(n)]:
            raise UsageError(
                f"{files[0].parent} and {file.parent} differ in {names[0]}, so they must not mix. Name one, or a "
                "folder with the lengths of one press. `longrule report A B` compares two."
            )
    notes: list[str] = []
    rows = {file: _by_task(file, notes) for file in files}
    known = known_tasks(tasks_file, {task for tasks in rows.values() for task in tasks})
    model = method.get("model") or layout.root_of(layout.folder_of(files[0])).name
    run = Import(TOOL, f"imported:{model}", known, warnings=notes)
    sources: dict[int, Path] = {}
    for file, setup in setups.items():
        what = f"predictions at {format_length(setup.length)}"
        layout.require_one([sources.setdefault(setup.length, file), file], what)
        for task, cell in rows[file].items():
            if task not in known:
                raise layout.unknown_task(file, task, known)
            replies: Replies = {}
            for row in cell:
                run.keep(_prediction(row, setup), replies)
            run.add(task, setup.length, replies.values())
    if method.get("query_aware") or method.get("compress_questions"):
        run.warnings.append("The press saw each question before it compressed the context.")
    results = run.results()
    if press := method.get("press_name"):
        results.manifest.label = f"{press} ratio={method.get('compression_ratio') or 0}"
    return results


def _setup(folder: Path) -> _Setup:
    config = folder / "config.yaml"
    given = {each.name: each.value for each in read_settings(config)} if config.is_file() else {}
    given = _from_name(folder) | given if "data_dir" not in given else given
    length = layout.named_length(Path(str(given.get("data_dir")))) or layout.named_length(folder)
    if not length:
        raise UsageError(
            f"Neither the name of {folder} nor a config.yaml in it gives a length of RULER. Keep kvpress's "
            "config.yaml beside predictions.csv, or name the folder after the length, as 4096."
        )
    limit = given.get("max_context_length")
    method = {name: value for name, value in given.items() if name not in _INCIDENTAL}
    return _Setup(length, limit if isinstance(limit, int) else None, method)


def _from_name(folder: Path) -> dict[str, Any]:
    # A repeated run goes into a numbered folder inside the first.
    if not (found := _FOLDER.fullmatch(folder.parent.name if folder.name.isdigit() else folder.name)):
        return {}
    limit = re.search(r"max_context(\d{1,12})", found[6])
    return found.groupdict() | {
        "model": found["model"].replace("--", "/"),
        "compression_ratio": float(found[5]),
        "max_context_length": limit and int(limit[1]),
        "query_aware": "query_aware" in found[6] or "compressed_questions" in found[6],
    }


def _column(name: str) -> str:
    return "_".join(name.lower().split())


def _by_task(file: Path, notes: list[str]) -> dict[str, list[Row]]:
    def is_header(names: Sequence[str]) -> bool:
        return set(_COLUMNS) <= set(map(_column, names))

    found: dict[str, list[Row]] = {}
    for read in read_rows(file, is_header, "answer, predicted_answer and task", notes.append):
        row = Row(file, read.line, {_column(name): value for name, value in read.values.items()})
        if not (task := fields.text_of(row, "task", row.values.get("task")).strip()):
            raise row.error("the row names no task. Copy the file again if it was cut short.")
        found.setdefault(task, []).append(row)
    if not found:
        raise UsageError(f"{file} has no rows. Run the evaluation again, or move the file away.")
    return found


def _prediction(row: Row, setup: _Setup) -> Prediction:
    question, prefix = (fields.text_of(row, n, row.values.get(n)) for n in ("question", "answer_prefix"))
    answers = fields.answers_of(row, _references(row), "answer")
    cut = None
    if setup.limit and setup.limit < setup.length:
        cut = f"kvpress cuts contexts to max_context_length, which was {setup.limit:,}. Run it without that."
    return Prediction(
        row,
        name=None,
        prompt=question + prefix,
        answers=answers,
        reply=row.values.get("predicted_answer"),
        tokens=0,
        cut=cut,
        prefix=prefix,
        # The file has no contexts, and some tasks always ask the same question.
        identity=repr((question.strip(), answers)) if question.strip() else "",
    )


def _references(row: Row) -> Any:
    """NumPy prints ['a' 'b'], which Python would read as the one string "ab"."""
    cell = row.values.get("answer")
    if not isinstance(cell, str):
        return cell
    if _LIST.fullmatch(cell.strip()):
        with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
            return [item if item.isdigit() else ast.literal_eval(item) for item in re.findall(_ITEM, cell)]
    raise row.error("answer is not a whole list. Write it as ['a', 'b'].")
