"""NVIDIA's prediction files: LENGTH/pred/TASK.jsonl, whole or in chunks."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from longrule.core.errors import UsageError
from longrule.core.lengths import format_length
from longrule.core.records import Record
from longrule.core.seeds import digest
from longrule.core.shapes import at
from longrule.interop import fields, layout
from longrule.interop.imported import Import, Prediction, Replies, Results, absent
from longrule.interop.prompt_files import prompt_place, prompt_rows, read_about
from longrule.interop.task_file import known_tasks
from longrule.readers.rows import Row

TOOL = "NVIDIA's prediction files"
_CHUNK = re.compile(r"(.+)-([0-9]{1,6})")
_FULL = 0.9
"""NVIDIA's longest prompts come at least this close to their length."""


def is_prompts(file: Path) -> bool:
    """By its place in the layout."""
    folder = layout.folder_of(file)
    return layout.stem(file) in layout.SPLITS or (folder.name == "data" and bool(layout.named_length(folder)))


def prediction_files(files: Sequence[Path]) -> list[Path]:
    others = [file for file in files if layout.stem(file) not in (*layout.SPLITS, "records")]
    folders = {file: layout.folder_of(file) for file in others}
    if not any(folder.name == "pred" for folder in folders.values()):
        return [file for file in others if not is_prompts(file)] or others
    return [
        file for file, folder in folders.items() if folder.name == "pred" or layout.is_flat(folder, "pred")
    ]


def prediction_rows(path: Path, warnings: list[str]) -> Iterator[Row]:
    if path.is_file() and not path.stat().st_size:
        return iter(())  # NVIDIA's script opens the file before the first reply
    return fields.jsonl_rows(path, "outputs", "pred and outputs", warnings.append)


def read_predictions(path: Path, files: Sequence[Path], tasks_file: Path | None) -> Results:
    """`files` are those under `path`."""
    roots = [layout.root_of(layout.folder_of(file)) for file in files]
    layout.require_one(roots, "predictions")
    if tasks_file is None and (roots[0] / "synthetic.yaml").is_file():
        tasks_file = roots[0] / "synthetic.yaml"
    names = {name for stem in map(layout.stem, files) for name in (stem, stem.rpartition("-")[0])}
    run = Import(TOOL, f"imported:{layout.model_name(roots[0])}", known_tasks(tasks_file, names))
    folders: dict[int, Path] = {}
    answered: set[tuple[str, int]] = set()
    for folder in dict.fromkeys(map(layout.folder_of, files)):
        cells = _by_task([file for file in files if layout.folder_of(file) == folder], run.specs)
        prompts = _prompts_beside(folder)
        stated: dict[Path, list[int]] = {}
        records = {
            task: _read_cell(run, task, each, prompts.get(task), stated) for task, each in cells.items()
        }
        length = _length(run, folder, max(max(sizes, default=0) for sizes in stated.values()))
        layout.require_one([folders.setdefault(length, folder), folder], "predictions of one length")
        for task, cell in records.items():
            for file in cells[task]:
                layout.check_stated_length(length, stated[file], file, qa=run.specs[task].family == "qa")
            run.add(task, length, cell)
            answered.add((task, length))
    if path.is_dir():  # whoever names one file asks only for its task
        for length, folder in [*folders.items(), *_lengths_under(path, roots[0])]:
            for task, file in _prompts_beside(folder).items():
                if (task, length) not in answered:
                    answered.add((task, length))
                    run.add(task, length, _unanswered(run, task, file))
    return run.results()


def _lengths_under(path: Path, root: Path) -> list[tuple[int, Path]]:
    homes = dict.fromkeys(prompt_place(file)[1] for file in layout.files_under(path) if is_prompts(file))
    return [(n, home) for home in homes if (n := layout.named_length(home)) and layout.root_of(home) == root]


def _prompts_beside(folder: Path) -> dict[str, Path]:
    data = (folder.parent if folder.name in ("pred", "data") else folder) / "data"
    places = {file: prompt_place(file) for file in (layout.files_under(data) if data.is_dir() else [])}
    # NVIDIA's scripts run the split `validation`, so it comes last and wins.
    ordered = sorted(places, key=lambda file: layout.stem(file) == "validation")
    return {places[file][0]: file for file in ordered if places[file][1] == data}


def _describe(run: Import, task: str, prompts: Path | None, source: Path) -> None:
    if prompts and (about := read_about(prompts)):
        run.describe(task, about, prompts)
    if task not in run.specs:
        raise layout.unknown_task(source, task, run.specs)


def _unanswered(run: Import, task: str, prompts: Path) -> list[Record]:
    _describe(run, task, prompts, prompts)
    count = sum(1 for _ in prompt_rows(prompts)) if prompts.stat().st_size else 0
    return absent(count or 1, f"{prompts} has no file of predictions. Finish the run, or move it away.")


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


def _read_cell(
    run: Import, task: str, chunks: Sequence[Path], prompts: Path | None, stated: dict[Path, list[int]]
) -> list[Record]:
    """Adds the `length` of each file's rows to `stated`."""
    _describe(run, task, prompts, chunks[0])
    replies: Replies = {}
    for file in chunks:
        stated[file] = []
        for prediction in _predictions(run, file):
            run.keep(prediction, replies)
            stated[file].append(prediction.tokens)
    records = list(replies.values())
    if prompts:
        planned = max(1, len({digest(repr(row.values)) for row in prompt_rows(prompts)}))
        return records + absent(
            planned - len(records), f"{chunks[0]} lacks predictions for prompts of {prompts}."
        )
    for file in chunks:
        if not stated[file]:
            # Chunks are of one size.
            records += absent(
                max(1, *(len(stated[chunk]) for chunk in chunks)),
                f"{file} is empty, so an unknown number of predictions is missing. Finish the run.",
            )
    return records


def _predictions(run: Import, path: Path) -> Iterator[Prediction]:
    rows = with_pred = 0
    for row in prediction_rows(path, run.warnings):
        values, others = row.values, row.values.get("others")
        rows, with_pred = rows + 1, with_pred + ("pred" in values)
        run.simulated |= bool(at(others, "simulated"))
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
            prefix=prefix,
            stripped=isinstance(others, dict) and "longrule" in others,
        )
    if rows and not with_pred:
        raise UsageError(
            f"{path} has no field pred, so it holds no replies. For prompts, use `longrule run MODEL --from`."
        )


def _length(run: Import, folder: Path, longest: int) -> int:
    if length := layout.named_length(folder):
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
