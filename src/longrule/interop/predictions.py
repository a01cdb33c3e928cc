"""NVIDIA's prediction files: LENGTH/pred/TASK.jsonl, whole or in chunks."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from longrule.core.errors import UsageError
from longrule.core.lengths import format_length
from longrule.core.records import Record
from longrule.core.rows import Row, read_rows
from longrule.interop import fields, layout
from longrule.interop.imported import Import, Prediction, Replies, Results, missing
from longrule.interop.prompt_files import prompt_rows, read_about
from longrule.interop.task_file import known_tasks

TOOL = "NVIDIA's prediction files"
_CHUNK = re.compile(r"(.+)-([0-9]{1,6})")
_FULL = 0.9
"""NVIDIA's longest prompts come at least this close to their length."""


def prediction_files(files: Sequence[Path]) -> list[Path]:
    others = [file for file in files if layout.stem(file) not in (*layout.SPLITS, "records")]
    return [file for file in others if layout.folder_of(file).name == "pred"] or others


def prediction_rows(path: Path, warnings: list[str]) -> Iterator[Row]:
    if path.is_file() and not path.stat().st_size:
        return iter(())  # NVIDIA's script opens the file before the first reply
    return read_rows(
        path, lambda names: "outputs" in names, "pred and outputs", warnings.append, numbers_as_text=True
    )


def read_predictions(files: Sequence[Path], tasks_file: Path | None) -> Results:
    roots = [layout.root_of(layout.folder_of(file)) for file in files]
    layout.require_one(roots, "predictions")
    if tasks_file is None and (roots[0] / "synthetic.yaml").is_file():
        tasks_file = roots[0] / "synthetic.yaml"
    model = roots[0].parent if roots[0].name in ("synthetic", "pred") else roots[0]
    run = Import(TOOL, f"imported:{model.name}", known_tasks(tasks_file))
    folders: dict[int, Path] = {}
    for folder in dict.fromkeys(map(layout.folder_of, files)):
        cells = _by_task([file for file in files if layout.folder_of(file) == folder], run.specs)
        records = {task: _read_cell(run, task, chunks) for task, chunks in cells.items()}
        length = _length(run, folder, max(r.prompt_tokens for cell in records.values() for r in cell))
        layout.require_one([folders.setdefault(length, folder), folder], "predictions of one length")
        for task, cell in records.items():
            run.add(task, length, cell)
    return run.results()


def _by_task(files: Sequence[Path], known: Collection[str]) -> dict[str, list[Path]]:
    found: dict[str, list[tuple[int, Path]]] = {}
    for file in files:
        name = layout.stem(file)
        chunk = None if name in known else _CHUNK.fullmatch(name)
        found.setdefault(chunk[1] if chunk else name, []).append((int(chunk[2]) if chunk else -1, file))
    for task, chunks in found.items():
        numbers = sorted(number for number, _ in chunks)
        if numbers not in ([-1], list(range(len(numbers)))):
            raise UsageError(
                f"{files[0].parent} has {', '.join(file.name for _, file in sorted(chunks))}. Keep either "
                f"{task}.jsonl, or every chunk from {task}-0.jsonl on."
            )
    return {task: [file for _, file in sorted(chunks)] for task, chunks in found.items()}


def _read_cell(run: Import, task: str, chunks: Sequence[Path]) -> list[Record]:
    data = layout.folder_of(chunks[0]).parent / "data" / task
    prompts = next((file for file in sorted(data.glob("validation.jsonl*")) if file.is_file()), None)
    if prompts and (about := read_about(prompts)):
        run.describe(task, about, prompts)
    if task not in run.specs:
        raise layout.unknown_task(chunks[0], task, run.specs)
    replies: Replies = {}
    for file in chunks:
        for prediction in _predictions(run, file):
            run.keep(prediction, replies)
    planned = sum(1 for _ in prompt_rows(prompts)) if prompts else 1
    problem = missing(f"{chunks[0]} lacks predictions" + (f" for prompts of {prompts}." if prompts else "."))
    return [
        *replies.values(),
        *[Record(task="", length=0, index=0, problem=problem)] * (planned - len(replies)),
    ]


def _predictions(run: Import, path: Path) -> Iterator[Prediction]:
    rows = with_pred = 0
    for row in prediction_rows(path, run.warnings):
        values, others = row.values, row.values.get("others")
        rows, with_pred = rows + 1, with_pred + ("pred" in values)
        run.simulated |= isinstance(others, dict) and bool(others.get("simulated"))
        text, prefix = (fields.text_of(row, name, values.get(name)) for name in ("input", "answer_prefix"))
        cut = str(values.get("truncation")).lower() not in ("none", "false", "", "0", "-1", "0.0", "-1.0")
        yield Prediction(
            row,
            name=values.get("index"),
            prompt=text if text.endswith(prefix) else text + prefix,
            answers=fields.answers_of(row, values.get("outputs", values.get("output"))),
            reply=values.get("pred"),
            tokens=fields.count_of(row, "length", values.get("length")),
            cut="the row says that its prompt was truncated." if cut else None,
        )
    if rows and not with_pred:
        raise UsageError(
            f"{path} has no field pred, so it holds no replies. For prompts, use `longrule run MODEL --from`."
        )


def _length(run: Import, folder: Path, longest: int) -> int:
    if length := layout.named_length(folder):
        layout.check_stated_length(length, longest, folder)
        return length
    length = 1 << max(0, longest - 1).bit_length()
    if longest < _FULL * length:
        raise UsageError(
            f"Neither the name of {folder} nor its rows tell the length. Put the files in LENGTH/pred, as 4096/pred."
        )
    run.warnings.append(
        f"No folder names the length. The rows reach {longest:,} tokens, so it is taken as {format_length(length)}."
    )
    return length
