"""`--tasks-file`: NVIDIA's synthetic.yaml."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from longrule.core.errors import UsageError, unknown
from longrule.core.options import DataOptions, PromptOptions
from longrule.corpora import Corpora
from longrule.readers.settings import Setting, read_settings
from longrule.tasks.datasets.suites import dataset_of, select_rows
from longrule.tasks.suites import TaskSpec, named_tasks, narrow, select

_NAME = re.compile(r"\w[\w-]{0,99}")
"""It becomes a file's name, and `--set` splits at a dot."""


def no_corpora() -> Corpora:
    """For a task that is asked only about itself."""
    return Corpora(DataOptions(corpus="builtin"))


def choose_tasks(options: PromptOptions) -> list[TaskSpec]:
    if options.tasks_file is None:
        if dataset := dataset_of(options):
            return select_rows(dataset, options.tasks, options.set)
        return select(options.suite, options.tasks, options.set)
    if options.suite != "ruler":
        raise UsageError("--tasks-file takes the place of a suite. Drop --suite and --qa.")
    return narrow(read_task_file(options.tasks_file, options.tasks or None), options.tasks, options.set)


def known_tasks(tasks_file: Path | None, needed: Collection[str]) -> dict[str, TaskSpec]:
    """What the name of a file of prompts or predictions may stand for."""
    return named_tasks() | (read_task_file(tasks_file, needed) if tasks_file else {})


def read_task_file(path: Path, needed: Collection[str] | None = None) -> dict[str, TaskSpec]:
    """A fork's file has families of its own, so only a `needed` entry is refused. None needs them all."""
    if not (settings := read_settings(path)):
        raise UsageError(f"{path} has no tasks. Write each as NAME: {{task: FAMILY, args: {{...}}}}.")
    specs = {}
    for setting in settings:
        try:
            specs[setting.name] = _spec(setting)
        except UsageError as error:
            if needed is None or setting.name in needed:
                raise setting.error(str(error)) from None
    return specs


def _spec(setting: Setting) -> TaskSpec:
    name, entry = setting.name, setting.value
    if not _NAME.fullmatch(name):
        raise UsageError(f"{name!r} cannot name a task. Use up to 100 letters, digits, _ and -.")
    shape = f"Write it as {name}: {{task: FAMILY, args: {{SETTING: VALUE}}}}."
    if not isinstance(entry, dict) or not isinstance(entry.get("task"), str):
        raise UsageError(f"{name} names no family. {shape}")
    for key in entry.keys() - {"task", "args"}:
        raise unknown(f"key of {name} named", str(key), ("task", "args"))
    if not isinstance(given := entry.get("args") or {}, dict):
        raise UsageError(f"The args of {name} have no names. {shape}")
    args = _in_our_words(given)
    # Only a change wins over the rule that ties the vocabulary to the length.
    fixed = {key: args[key] for key in args.keys() & {"vocab_size"}}
    spec = TaskSpec(name, entry["task"], args, f"from {setting.path.name}", fixed)
    ours, usual = spec.task(no_corpora()).settings, named_tasks().get(name)
    if usual is None or usual.family != spec.family:
        return spec
    theirs = usual.task(no_corpora()).settings
    return replace(usual, changed={key: value for key, value in ours if value != getattr(theirs, key)})


def _in_our_words(given: dict[Any, Any]) -> dict[str, Any]:
    args = {str(key): value for key, value in given.items()}
    if args.get("type_haystack") == "repeat":
        args["type_haystack"] = "noise"
    if args.get("vocab_size") == -1:
        del args["vocab_size"]
    return args
