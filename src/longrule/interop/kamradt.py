"""The result files of Greg Kamradt's needle test: one JSON object a cell, scored by a judge."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from longrule.core.errors import UsageError
from longrule.core.lengths import MAX_LENGTH
from longrule.interop import layout
from longrule.readers.rows import Row, json_rows
from longrule.readers.text import read_start, read_text

MAX_CELLS = 40_000
"""Lengths times depths, for one model. His own grid has 1,225."""
_JSON = re.compile(r"\.json(\.gz)?$", re.IGNORECASE)
_SNIFFED_BYTES = 2**16


@dataclass(frozen=True)
class Judged:
    model: str
    length: int
    depth: float
    needle: str
    score: float | None


def scale_of(cells: Iterable[Judged]) -> tuple[int, int]:
    """The files do not state it. His judge gives 1 to 10, and forks give 0 to 1, to 10 or to 100."""
    scores = [cell.score for cell in cells if cell.score is not None] or [1]
    if max(scores) > 10:
        return 0, 100
    if min(scores) >= 1:
        return 1, 10
    return (0, 1) if 0 < max(scores) <= 1 else (0, 10)


def result_files(path: Path) -> list[Path]:
    """Every JSON file of the folders in which one is a result, so that a broken one is not passed over."""
    files = layout.files_under(path, _JSON)
    folders: set[Path] = set()
    for file in files:
        if file.parent not in folders and '"depth_percent"' in read_start(file, _SNIFFED_BYTES)[0]:
            folders.add(file.parent)
    return [file for file in files if file.parent in folders]


def read_judged(files: list[Path]) -> dict[str, list[Judged]]:
    """By model."""
    models: dict[str, list[Judged]] = {}
    folders: dict[str, dict[Path, list[Judged]]] = {}
    for file in files:
        rows = list(json_rows(read_text(file), file, lambda names: "depth_percent" in names))
        if not rows:
            raise UsageError(f"{file} is empty. Run that cell again, or move the file away.")
        for cell in map(_judged, rows):
            models.setdefault(cell.model, []).append(cell)
            folders.setdefault(cell.model, {}).setdefault(file.parent, []).append(cell)
    for model, cells in models.items():
        # A folder of failures fits any scale, so only one that reaches 10 or 1 and stops there shows its own.
        tops = {
            top: folder
            for folder, held in folders[model].items()
            if (top := scale_of(held)[1]) == 100 or any(cell.score == top for cell in held)
        }
        if tops:
            layout.require_one(tops.values(), f"scores of {model} on different scales")
        if len({cell.length for cell in cells}) * len({cell.depth for cell in cells}) > MAX_CELLS:
            raise UsageError(
                f"The grid of {model} has over {MAX_CELLS:,} cells. Report on a part of the files."
            )
    return models


def _judged(row: Row) -> Judged:
    values = row.values
    # His GPT-4 files name no model, and have another name for the length.
    length = "token_limit" if "token_limit" in values and "context_length" not in values else "context_length"
    return Judged(
        model=str(values.get("model") or layout.folder_of(row.path).name),
        length=round(_number(row, length, 1, MAX_LENGTH)),
        depth=_number(row, "depth_percent", 0, 100),
        needle=str(values.get("needle") or "").strip(),
        score=None if values.get("score") is None else _number(row, "score", 0, 100),
    )


def _number(row: Row, name: str, least: int, most: int) -> float:
    value: Any = row.values.get(name)
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not least <= number <= most:
        raise row.error(
            f"{name} must be a number from {least} to {most:,}. Correct it, or move the file away."
        )
    return number
