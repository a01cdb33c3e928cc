"""Telling whose results a path holds."""

from collections.abc import Iterable
from pathlib import Path

from longrule import store
from longrule.core.errors import UsageError
from longrule.core.records import Manifest, Record
from longrule.interop import exports, kamradt, layout, lm_eval_logs, predictions
from longrule.interop.imported import Results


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
    if logs := lm_eval_logs.log_files(files):
        return lm_eval_logs.read_logs(logs, tasks_file)
    if not (found := predictions.prediction_files(files)):
        raise UsageError(_why_not(path, files))
    if root := exports.export_root(found):
        return exports.read_export(root, found, whole=root.resolve().is_relative_to(path.resolve()))
    return predictions.read_predictions(found, tasks_file)


def _why_not(path: Path, files: list[Path]) -> str:
    if any(layout.stem(file) in layout.SPLITS for file in files):
        return f"{path} holds prompts and no predictions. Run them with `longrule run MODEL --from {path}`."
    if path.name == "submission.csv" or (path / "submission.csv").is_file():
        return f"{path}: submission.csv has no references to score against. Name the folder with TASK.jsonl."
    if path.exists() and kamradt.result_files(path):
        return f"{path} holds a judge's scores, and no references. `longrule report {path}` draws them."
    what = f"has no {store.MANIFEST}" if path.is_dir() else "is not a folder"
    return (
        f"{path} {what}. Name the folder that `longrule run` wrote, NVIDIA's predictions (LENGTH/pred/TASK.jsonl), "
        "or what lm-eval wrote with --log_samples."
    )
