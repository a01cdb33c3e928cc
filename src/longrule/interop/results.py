"""Telling whose results a path holds."""

from collections.abc import Iterable
from pathlib import Path

from longrule import store
from longrule.core.errors import UsageError
from longrule.core.records import Manifest, Record
from longrule.interop import exports, kamradt, kvpress, layout, lm_eval_logs, predictions, stated
from longrule.interop.imported import Results
from longrule.tasks.suites import named_tasks


def holds_replies(path: Path) -> bool:
    """Or else is for `open_results` to refuse."""
    return (
        store.is_run(path)
        or not path.exists()
        or bool(predictions.prediction_files(layout.files_under(path)))
    )


def open_results(path: Path, tasks_file: Path | None = None) -> tuple[Manifest, Iterable[Record]]:
    """Of a run folder, another tool or `longrule export`. Nothing is written."""
    if store.is_run(path):
        return store.read_manifest(path), store.read_records(path)
    return _read_files(path, tasks_file)


def _read_files(path: Path, tasks_file: Path | None = None) -> Results:
    files = layout.files_under(path) if path.exists() else []
    if read := lm_eval_logs.log_files(files):
        results, names = (
            lm_eval_logs.read_logs(read, tasks_file),
            "samples_TASK_TIME.jsonl, or be scored apart",
        )
    elif read := predictions.prediction_files(files):
        results, names = _read_predictions(path, read, tasks_file), "LENGTH/pred/TASK.jsonl"
    elif path.exists() and (read := kvpress.prediction_files(path)):
        results, names = kvpress.read_predictions(read, tasks_file), "predictions.csv, or be scored apart"
    elif path.exists() and (read := stated.summary_files(path)):
        results, names = stated.read_summaries(read, tasks_file), "LENGTH/pred/summary.csv"
    else:
        raise UsageError(_why_not(path, files))
    others = layout.unread(path, set(read), {*named_tasks(), *results.manifest.grid})
    folders = {file.parent for file in read}
    others += [
        f for f in (*kvpress.prediction_files(path), *stated.summary_files(path)) if f.parent not in folders
    ]
    results.manifest.warnings += layout.name_unread(
        [f for f in others if not predictions.is_prompts(f)], names
    )
    return results


def _read_predictions(path: Path, files: list[Path], tasks_file: Path | None) -> Results:
    if root := exports.export_root(files):
        return exports.read_export(root, files, whole=root.resolve().is_relative_to(path.resolve()))
    return predictions.read_predictions(path, files, tasks_file)


def _why_not(path: Path, files: list[Path]) -> str:
    if any(layout.stem(file) in layout.SPLITS for file in files):
        return f"{path} holds prompts and no predictions. Run them with `longrule run MODEL --from {path}`."
    if path.name == "submission.csv" or (path / "submission.csv").is_file():
        return f"{path}: submission.csv has no references to score against. Name the folder with TASK.jsonl."
    if path.exists() and kamradt.result_files(path):
        return f"{path} holds a judge's scores, and no references. `longrule report {path}` draws them."
    store.refuse_several(path)
    what = f"has no {store.MANIFEST}" if path.is_dir() else "is not a folder"
    return (
        f"{path} {what}. Name the folder that `longrule run` wrote, NVIDIA's predictions (LENGTH/pred/TASK.jsonl) "
        "or summary.csv, kvpress's predictions.csv, or what lm-eval wrote with --log_samples."
    )
