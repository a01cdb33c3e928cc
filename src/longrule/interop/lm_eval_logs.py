"""The samples that lm-eval logs with `--log_samples`: samples_TASK_TIME.jsonl, beside results_TIME.json."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from longrule.core.errors import UsageError
from longrule.core.lengths import MAX_LENGTH, format_length
from longrule.core.records import Problem, Record
from longrule.core.shapes import at
from longrule.interop import fields, layout
from longrule.interop.imported import Import, Prediction, Replies, Results, absent
from longrule.interop.prompt_files import About
from longrule.interop.task_file import known_tasks
from longrule.readers.json_values import read_json
from longrule.readers.rows import MAX_ROWS, Row

TOOL = "lm-eval"
_FILE = re.compile(r"samples_(.+?)(?:_(\d{4}-\d\d-\d\dT[\d.-]+))?")
_OURS = "longrule_"
_CHAT_MODELS = ("local-chat-completions", "openai-chat-completions")
_BY_LENGTH = (
    "max_length",
    "max_model_len",
    "batch_size",
    "device",
    "gpu_memory_utilization",
    "num_concurrent",
)
"""The model's arguments that people change from length to length, and that leave it the same model."""
_NAMES = {
    "ruler_vt": "vt",
    "ruler_cwe": "cwe",
    "ruler_fwe": "fwe",
    "ruler_qa_squad": "qa_1",
    "ruler_qa_hotpot": "qa_2",
}
_STRIPPED = (
    "lm-eval ran with think_end_token and logged only what follows the thinking. Thinking that was cut off "
    "cannot be told from an answer there, and may earn credit."
)


def log_files(files: Sequence[Path]) -> list[Path]:
    return [file for file in files if _FILE.fullmatch(layout.stem(file))]


def read_logs(files: Sequence[Path], tasks_file: Path | None) -> Results:
    tasks = {file: _task(_parts(file)[0]) for file in files}
    home = Path(os.path.commonpath([layout.folder_of(file) for file in files]))
    run = Import(TOOL, f"imported:{home.name}", known_tasks(tasks_file, set(tasks.values())))
    setups: dict[Path, object] = {}
    sources: dict[tuple[str, int], Path] = {}
    models, skipped = set(), []
    for file, task in tasks.items():
        name, time = _parts(file)
        about = _results(file.with_name(f"results_{time}.json"))
        if name.startswith(_OURS):
            run.describe(task, _our_settings(about, name, file), file)
        elif task not in run.specs:
            skipped.append(name)
            continue
        models.add(str(about.get("model_name") or ""))
        found = _by_length(run, file, about)
        setups.setdefault(file.parent, _setup(file.parent, about, found))
        first = next(iter(setups))
        layout.require_one(
            [first, *(f for f in setups if setups[f] != setups[first])],
            "lm-eval samples of different set-ups",
        )
        for length, replies in found.items():
            what = f"replies to {task} at {format_length(length)}"
            layout.require_one([sources.setdefault((task, length), file), file], what)
            records = _of_length(replies, length, file, qa=run.specs[task].family == "qa")
            # A log that was cut short lacks its last rows.
            lost = _lost(about, name, file, found) if length == list(found)[-1] else []
            run.add(task, length, records + lost)
    if not sources:
        raise UsageError(f"{files[0].parent} has no samples of a RULER task. Run lm-eval with --tasks ruler.")
    if len(named := sorted(models - {""})) > 1:
        raise UsageError(f"{files[0].parent} has samples of {' and '.join(named)}. Give each its own folder.")
    run.model = f"imported:{named[0]}" if named else run.model
    run.warnings += _notes(skipped, {_parts(file)[0] for file in sources.values()})
    return run.results()


def _task(name: str) -> str:
    return _NAMES.get(name, name).removeprefix(_OURS)


def _setup(folder: Path, results: dict[str, Any], lengths: Iterable[int]) -> object:
    """Equal for the folders of one curve. Without a results file, their paths may differ only in the length."""
    if model := results.get("model_name"):
        args = {name: str(value) for name, value in _model_args(results).items() if name not in _BY_LENGTH}
        return model, args, results.get("chat_template_sha"), at(results, "config", "gen_kwargs")
    names = [name for length in lengths for name in (str(length), format_length(length))]
    return re.sub(
        rf"(?<!\d)(?:{'|'.join(map(re.escape, names))})(?!\d)", "", str(folder), flags=re.IGNORECASE
    )


def _parts(file: Path) -> tuple[str, str | None]:
    found = _FILE.fullmatch(layout.stem(file))
    assert found is not None
    return found[1], found[2]


def _results(path: Path) -> dict[str, Any]:
    about = read_json(path) if path.is_file() else None
    return about if isinstance(about, dict) else {}


def _model_args(results: dict[str, Any]) -> dict[str, Any]:
    given = at(results, "config", "model_args")
    return given if isinstance(given, dict) else dict(re.findall(r"(\w+)=([^,]*)", str(given)))


def _window(results: dict[str, Any]) -> Any:
    """lm-eval cuts only what it sends as tokens, whatever its max_length says."""
    usual = at(results, "config", "model") not in _CHAT_MODELS
    as_text = str(_model_args(results).get("tokenized_requests", usual)).strip().lower() == "false"
    return None if as_text else results.get("max_length")


def _of_length(replies: Replies, length: int, file: Path, *, qa: bool) -> list[Record]:
    """One file holds every length, so a wrong one is left unscored and the others still count."""
    records = list(replies.values())
    if fault := layout.length_fault(length, (record.prompt_tokens for record in records), qa=qa):
        why = "lm-eval makes shorter prompts when its corpus runs out. Use `longrule run` for this length."
        for record in records:
            record.problem = Problem(cause="rejected", message=f"{file}: {fault} {why}")
    return records


def _lost(results: dict[str, Any], name: str, file: Path, found: dict[int, Replies]) -> list[Record]:
    planned, held = at(results, "n-samples", name, "effective"), sum(map(len, found.values()))
    if not isinstance(planned, int) or planned > MAX_ROWS:
        return []
    return absent(planned - held, f"{file} has {held:,} of the {planned:,} samples that ran. Copy it again.")


def _our_settings(results: dict[str, Any], name: str, file: Path) -> About:
    """Our lm-eval tasks log them, and the name alone would not show a changed setting or corpus."""
    try:
        protocol = results["configs"][name]["metadata"]["longrule"]
        return About.model_validate(protocol | {"task": protocol["tasks"][name.removeprefix(_OURS)]})
    except (LookupError, TypeError, ValidationError):
        raise UsageError(
            f"The settings of {file} are unknown. Put the results_TIME.json of the same run beside it."
        ) from None


def _by_length(run: Import, path: Path, results: dict[str, Any]) -> dict[int, Replies]:
    window, stripped = _window(results), bool(_model_args(results).get("think_end_token"))
    if stripped and _STRIPPED not in run.warnings:
        run.warnings.append(_STRIPPED)
    found: dict[int, Replies] = {}
    for row in fields.jsonl_rows(path, "doc", "doc and filtered_resps", run.warnings.append):
        doc = row.values.get("doc")
        length = fields.count_of(row, "max_length", at(doc, "max_length"))
        if not isinstance(doc, dict) or not 0 < length <= MAX_LENGTH:
            raise row.error(
                "there is no doc with a max_length. Use the file as lm-eval's RULER tasks log it."
            )
        run.keep(_prediction(row, doc, length, window, stripped), found.setdefault(length, {}))
    return found


def _prediction(row: Row, doc: dict[str, Any], length: int, window: Any, stripped: bool) -> Prediction:
    tokens = fields.count_of(row, "length", doc.get("length"))
    cut = None
    if isinstance(window, int) and (tokens or length) > window:
        cut = f"lm-eval cuts prompts to its max_length, which was {window:,}. Raise that in --model_args."
    prompt = at(row.values, "arguments", "gen_args_0", "arg_0")
    return Prediction(
        row,
        name=row.values.get("doc_id"),
        prompt=prompt if isinstance(prompt, str) else fields.text_of(row, "input", doc.get("input")),
        answers=fields.answers_of(row, doc.get("outputs")),
        reply=row.values.get("filtered_resps", row.values.get("resps")) or None,
        tokens=tokens,
        cut=cut,
        stripped=stripped,
    )


def _notes(skipped: Sequence[str], names: set[str]) -> Iterator[str]:
    if skipped:
        yield f"Left out, as they are not RULER's tasks: {', '.join(dict.fromkeys(skipped))}."
    if any(name.startswith("ruler_qa") for name in names):
        yield "QA is scored as RULER does, by any reference. lm-eval takes the share of references, which is lower."
