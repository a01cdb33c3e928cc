"""Our options, from lm-eval's --metadata, into which it merges --model_args."""

from collections.abc import Mapping
from typing import Any

from longrule.core.options import GenerateOptions
from longrule.integrations.lm_eval.checks import Refusal
from longrule.integrations.problems import parse_options
from longrule.tasks.suites import named_tasks, select

SPELLING = """--metadata '{"longrule": {"NAME": VALUE}}'"""
_MODEL_ARGUMENTS = {"tokenizer", "revision", "trust_remote_code", "seed"}
_CHOOSING_TASKS = ("suite", "tasks", "tasks_file", "qa")


def read_options(task: str, metadata: Mapping[str, Any]) -> GenerateOptions:
    given = metadata.get("longrule", {})
    if not isinstance(given, dict):
        raise Refusal(f'"longrule" must hold an object of options, as in {SPELLING}.')
    if stray := sorted(metadata.keys() & GenerateOptions.model_fields.keys() - _MODEL_ARGUMENTS):
        raise Refusal(f'{stray[0]} would be ignored. Put it under "longrule", as in {SPELLING}.')
    if chosen := [name for name in _CHOOSING_TASKS if name in given]:
        raise Refusal(
            f"Drop {chosen[0]}, and choose with --tasks: longrule, longrule_hard, longrule_vt and so on."
        )
    inherited = {
        "lengths": metadata.get("max_seq_lengths"),  # as lm-eval's own RULER takes them
        "trust_remote_code": metadata.get("trust_remote_code", False),
    }
    options = parse_options({**inherited, **given, "tasks": [task]})
    # Every task gets the same metadata, so each keeps only its own changes.
    select("ruler", list(named_tasks()), options.set)
    own = tuple(change for change in options.set or () if change.startswith(f"{task}."))
    return options.model_copy(update={"set": own or None})
