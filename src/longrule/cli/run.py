from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from longrule.cli import flags
from longrule.cli.config import Given
from longrule.cli.measuring import measure
from longrule.core.options import RunOptions


def run(
    model: str | None = None,
    /,
    *,
    from_dir: Annotated[Path | None, Parameter(name="--from")] = None,
    no_context: Annotated[bool, Parameter(show_default=False)] = False,
    config: flags.Config = None,
    json: flags.Json = False,
    output: flags.Output = None,
    prompts: flags.Prompts = None,
    data: flags.Data = None,
    loading: flags.Model = None,
    server: flags.Server = None,
    reasoning: flags.Reasoning = None,
    load: flags.Load = None,
    scale: flags.Scale = None,
    rules: flags.Rules = None,
) -> int:
    """Measure a model on a grid of tasks and lengths. Repeat the command to resume.

    Args:
        model: SCHEME:NAME, such as hf:HuggingFaceTB/SmolLM2-135M-Instruct.
        from_dir: Send this folder's prompt files, in NVIDIA's layout, unchanged; by default all their rows.
        no_context: Also ask the QA questions without their documents, to show how much of the score is memory.
    """
    groups = output, prompts, data, loading, server, reasoning, load, scale, rules
    given = Given(config, [RunOptions], *groups, model=model, no_context=no_context, from_dir=from_dir)
    return measure(given.model, given.options(RunOptions), as_json=json)
