"""A run in NVIDIA's layout, and back. What that layout has no place for goes to longrule.json."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from pydantic import BaseModel, ValidationError

from longrule import scoring
from longrule.core.backend import Reply
from longrule.core.errors import UsageError, first_flaw
from longrule.core.files import replacing, write_text, writing
from longrule.core.records import Manifest, Record
from longrule.core.samples import NO_CONTEXT, Key
from longrule.core.text import csv_text, storable
from longrule.interop import fields, layout
from longrule.interop.imported import NamedRecord, Results, given_id, missing
from longrule.interop.predictions import prediction_rows
from longrule.readers.json_values import read_json
from longrule.readers.rows import Row
from longrule.scoring.answer import Asked, read_reply
from longrule.scoring.markers import Markers, with_known
from longrule.store.redaction import redact, redact_records

SIDECAR = "longrule.json"
_IN_THE_ROW = {"task", "length", "index", "answers", "reply"}
Cells = dict[str, list[Record]]


class Sidecar(BaseModel):
    manifest: Manifest
    records: list[Record]
    """Attempts without a score, which NVIDIA's scorer would count as wrong; and questions without context."""


def _path(folder: Path, task: str, length: int) -> Path:
    if re.search(r"[/\\\x00]|^\.", task):
        raise UsageError(f"The task {task!r} cannot name a file. Run it under another name.")
    return folder / str(length) / "pred" / f"{task}.jsonl"


def write_export(
    manifest: Manifest, records: Iterable[Record], folder: Path, prompt: Callable[[Record], str]
) -> list[Path]:
    scored, aside = _sorted_out(manifest, records)
    _clear(folder)
    # First, so that an export that was cut short reads as an incomplete run.
    sidecar = Sidecar(manifest=manifest, records=aside)
    write_text(folder / SIDECAR, sidecar.model_dump_json(indent=1, exclude_defaults=True) + "\n")
    paths = [folder / SIDECAR]
    for length, cells in scored.items():
        for task, cell in cells.items():
            paths.append(_path(folder, task, length))
            with replacing(paths[-1]) as file:
                for record in cell:
                    file.write(json.dumps(_row(manifest, record, prompt(record))).encode() + b"\n")
        for name, table in (("summary.csv", _summary), ("submission.csv", _submission)):
            paths.append(paths[-1].with_name(name))
            write_text(paths[-1], csv_text(table(manifest, cells)))
    return paths


def _sorted_out(manifest: Manifest, records: Iterable[Record]) -> tuple[dict[int, Cells], list[Record]]:
    """The first scored record of each sample of the grid, by length and task; and those for the sidecar."""
    first: dict[Key, Record] = {}
    aside = []
    for record in records:
        # A search may have left samples beyond the grid, which it chose by their scores.
        planned = manifest.grid.get(record.task, {}).get(record.length, 0)
        counts = record.index < planned and record.length not in manifest.too_long and record.key not in first
        if record.length == NO_CONTEXT or (counts and record.problem):
            aside.append(record)
        elif counts:
            first[record.key] = record
    places = {task: place for place, task in enumerate(manifest.grid)}
    scored: dict[int, Cells] = {}
    for key in sorted(first, key=lambda key: (key.length, places[key.task], key.number)):
        scored.setdefault(key.length, {}).setdefault(key.task, []).append(first[key])
    if not scored:
        raise UsageError("The run has no scored sample to export. `longrule score` says why.")
    return scored, aside


def _clear(folder: Path) -> None:
    """Only an earlier export may be replaced, and none of its files may stay."""
    if not (folder / SIDECAR).is_file():
        if taken := next(folder.glob("*/pred/*"), None):
            raise UsageError(
                f"{taken.parent} already holds files that are not an export. Choose another --out."
            )
        return
    for task, row in _read_sidecar(folder).manifest.grid.items():
        for path in (_path(folder, task, length) for length in row):
            for old in (path, path.with_name("summary.csv"), path.with_name("submission.csv")):
                with writing(old):
                    old.unlink(missing_ok=True)


def _id(record: Record) -> int | str:
    given = record.given_id if isinstance(record, NamedRecord) else None
    return record.index if given is None else given


def _row(manifest: Manifest, record: Record, prompt: str) -> dict[str, Any]:
    rest = record.model_dump(mode="json", exclude=_IN_THE_ROW, exclude_defaults=True)
    if _id(record) != record.index:
        rest["index"] = record.index
    budget = 0 if manifest.imported else manifest.protocol.tasks[record.task].reply_budget
    return {
        "index": _id(record),
        "pred": record.reply,
        "input": prompt,
        "outputs": record.answers,
        "others": {"id": _id(record), "simulated": manifest.protocol.simulated, "longrule": rest},
        "truncation": -1,
        "length": record.prompt_tokens + budget,
    }


def _summary(manifest: Manifest, cells: Cells) -> Iterator[Sequence[object]]:
    def score(task: str) -> float:
        metric = manifest.protocol.tasks[task].metric
        return round(100 * fmean(scoring.of_record(metric, r) for r in cells[task]), 2)

    yield range(len(cells) + 1)
    yield ["Tasks", *cells]
    yield ["Score", *map(score, cells)]
    yield ["Nulls", *(f"{sum(not _cleaned(r.reply) for r in cell)}/{len(cell)}" for cell in cells.values())]
    if manifest.protocol.simulated:
        yield ["Source", *["SIMULATED"] * len(cells)]


def _submission(manifest: Manifest, cells: Cells) -> Iterator[Sequence[object]]:
    simulated = manifest.protocol.simulated
    yield ["Task", "ID", "Prediction", *["Source"] * simulated]
    for task, cell in cells.items():
        yield from ([task, _id(r), _cleaned(r.reply), *["SIMULATED"] * simulated] for r in cell)


def _cleaned(reply: str) -> str:
    return re.sub(r"[\x00-\x1f]", "\n", reply).strip()


def _read_sidecar(folder: Path) -> Sidecar:
    try:
        return Sidecar.model_validate(read_json(folder / SIDECAR))
    except ValidationError as error:
        raise UsageError(
            f"{folder / SIDECAR} is damaged ({first_flaw(error)}). Export the run again."
        ) from None


def export_root(files: Sequence[Path]) -> Path | None:
    roots = [layout.root_of(layout.folder_of(file)) for file in files]
    layout.require_one(roots, "predictions")
    return roots[0] if (roots[0] / SIDECAR).is_file() else None


def read_export(root: Path, files: Sequence[Path], *, whole: bool) -> Results:
    """The replies and references are those of the rows. Unless `whole`, the run is only that of these files."""
    sidecar = _read_sidecar(root)
    records = list(redact_records(sidecar.records, sidecar.manifest.options))
    manifest, markers = redact(sidecar.manifest), with_known(sidecar.manifest.markers)
    grid: dict[str, dict[int, int]] = {}
    seen: dict[Key, Record] = {}
    for file in files:
        task, length = layout.stem(file), layout.named_length(layout.folder_of(file)) or 0
        if not (planned := manifest.grid.get(task, {}).get(length)):
            raise UsageError(
                f"{file} is not of the run that {root / SIDECAR} describes. Move one of them away."
            )
        grid.setdefault(task, {})[length] = planned
        for row in prediction_rows(file, manifest.warnings):
            record = _record(row, task, length, planned, markers)
            if seen.setdefault(record.key, record) != record:
                raise row.error(f"an earlier row has sample {_id(record)} too, and they differ. Keep one.")
    records += seen.values()
    if not whole:
        grid = {task: grid[task] for task in manifest.grid if task in grid}
        manifest = manifest.model_copy(
            update={"grid": grid, "no_context": {}, "too_long": {}, "finding": None}
        )
    return Results(manifest, records)


def _record(row: Row, task: str, length: int, planned: int, markers: Markers) -> Record:
    values = row.values
    given = {
        "task": task,
        "length": length,
        "given_id": given_id(values.get("index")),
        "answers": fields.answers_of(row, values.get("outputs")),
        "reply": storable(fields.text_of(row, "pred", values.get("pred"))),
    }
    try:
        record = NamedRecord.model_validate(
            {"index": values.get("index")} | values["others"]["longrule"] | given
        )
    except (ValidationError, KeyError, TypeError):
        record = None
    if record is None or record.index >= planned:
        raise row.error(
            f"the row is not as it was exported. To score other replies, remove {SIDECAR} from the export."
        )
    asked = Asked(str(values.get("input")), markers=markers)
    if values.get("pred") is None:
        record.problem = missing(f"{row.path}, line {row.line} has no prediction.")
    elif (answer := read_reply(Reply(record.reply), asked)).text != record.reply:
        answer.write_to(record)  # someone has put another reply in the row
    return record
