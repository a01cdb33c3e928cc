from pathlib import Path

from longrule.cli import flags
from longrule.cli.console import ConsoleEvents, print_summary
from longrule.core.options import RunOptions


def run(
    model: str,
    /,
    *,
    out: Path | None = None,
    dry_run: bool = False,
    json: flags.Json = False,
    prompts: flags.Prompts = None,
    data: flags.Data = None,
    loading: flags.Model = None,
    rules: flags.Rules = None,
) -> int:
    """Measure a model on a grid of tasks and lengths. Repeat the command to resume.

    Args:
        model: SCHEME:NAME, such as hf:HuggingFaceTB/SmolLM2-135M-Instruct.
        out: The run folder. Default: runs/MODEL.
        dry_run: Print the token count and stop.
    """
    from longrule.api import running

    options = flags.merged(RunOptions, prompts, data, loading, rules)
    folder = out or running.default_folder(model)
    if dry_run:
        with ConsoleEvents() as events:
            forecast = running.dry_run(model, options, folder, events)
        print(forecast.model_dump_json(indent=2) if json else forecast)
        for warning in forecast.warnings:
            events.warn(warning)
        return 0
    with ConsoleEvents() as events:
        summary = running.run(model, options, folder, events)
    return print_summary(summary, events, as_json=json)
