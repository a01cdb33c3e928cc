"""A baseline that is a run folder. It is only read."""

import shlex
from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from longrule import store
from longrule.core.errors import UsageError
from longrule.core.flag_words import flag_words
from longrule.core.options import PER_MODEL, RunOptions, TaskOptions
from longrule.core.records import Manifest
from longrule.core.samples import Key
from longrule.core.secrets import is_hidden
from longrule.experiments import kind_of
from longrule.runner.resume import covering

_PROBLEMS = [
    name for name in TaskOptions.model_fields if name not in ("samples", "lengths", "tokenizer", "prefix")
]


def read_baseline(folder: Path) -> Manifest:
    """Its grid holds the samples that it has, whichever command chose them."""
    manifest = store.read_manifest(folder)
    if manifest.has_foreign_prompts or kind_of(manifest).stored_as:
        raise UsageError(
            f"{folder} holds prompts that a gate cannot make more of. Name a folder that `longrule run` wrote "
            "without --from, or the baseline's model."
        )
    # The `run` that extends a gate's or a search's folder names only some lengths, and must not hide the others.
    chosen = manifest.model_copy(update={"grid": {}})
    grids = manifest.grid, manifest.gated, kind_of(chosen).drawn(chosen).grid
    return manifest.model_copy(update={"grid": reduce(covering, grids)})


def _changed(manifest: Manifest, names: Sequence[str]) -> dict[str, Any]:
    usual = RunOptions().model_dump(mode="json")
    return {
        name: value for name in names if (value := manifest.options.get(name, usual[name])) != usual[name]
    }


def same_problems(manifest: Manifest, given: Mapping[str, Any]) -> dict[str, Any]:
    """The baseline's tasks, lengths, seed and corpora are the defaults."""
    adopted = _changed(manifest, _PROBLEMS)
    adopted |= {
        "tasks": list(manifest.grid),
        "lengths": [n for n in manifest.lengths if n not in manifest.too_long],
    }
    if given.keys() & {"suite", "tasks", "qa", "tasks_file"}:
        kept = {
            change for change in adopted.get("set", ()) if change.partition(".")[0] in str(given.get("tasks"))
        }
        adopted = {name: value for name, value in adopted.items() if name not in ("suite", "tasks", "set")}
        adopted |= {"set": sorted(kept)} if kept else {}
    return adopted | dict(given)


def how_to_extend(folder: Path, manifest: Manifest, wanted: Sequence[Key]) -> str:
    samples = max(key.number for key in wanted) + 1
    lengths = sorted({key.length for key in wanted})
    model, values = manifest.protocol.model, _changed(manifest, _PROBLEMS)
    # --set is refused without its task.
    changed = [change.partition(".")[0] for change in values.get("set", ())]
    tasks = ",".join(dict.fromkeys([*(key.task for key in wanted), *changed]))
    if model.startswith(("loaded:", "function:")):
        return (
            f"The baseline needs more samples. Repeat its longrule.run with out={str(folder)!r}, tasks={tasks!r}, "
            f"lengths={lengths!r} and samples={samples}, and then this gate."
        )
    values |= _changed(manifest, [name for name in (*PER_MODEL, "judge") if name != "same_model"])
    values |= {"tasks": tasks, "lengths": lengths, "samples": samples, "out": folder}
    command = shlex.join(["longrule", "run", model, *flag_words(values)])
    fill = " Put your own values in place of those that are hidden." if is_hidden(command) else ""
    advice = "The baseline needs more samples. Add them with the baseline running, and repeat this command."
    return f"{advice}{fill}\n  {command}"
