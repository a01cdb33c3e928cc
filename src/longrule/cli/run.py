from pathlib import Path

from longrule.cli import flags
from longrule.cli.console import ConsoleEvents, print_summary
from longrule.core.options import RunOptions


def run(
    model: str,
    /,
    *,
    out: Path | None = None,
    label: str | None = None,
    dry_run: bool = False,
    json: flags.Json = False,
    prompts: flags.Prompts = None,
    data: flags.Data = None,
    loading: flags.Model = None,
    server: flags.Server = None,
    reasoning: flags.Reasoning = None,
    load: flags.Load = None,
    rules: flags.Rules = None,
) -> int:
    """Measure a model on a grid of tasks and lengths. Repeat the command to resume.

    Args:
        model: SCHEME:NAME, such as hf:HuggingFaceTB/SmolLM2-135M-Instruct.
        out: The run folder. Default: runs/MODEL.
        label: A name for the run, in results and in its default folder.
        dry_run: Print the tokens and the price by length, and stop.
    """
    from longrule.api import running

    options = flags.merged(RunOptions, prompts, data, loading, server, reasoning, load, rules, label=label)
    folder = out or running.default_folder(model, label)
    if dry_run:
        with ConsoleEvents() as events:
            forecast = running.dry_run(model, options, folder, events)
        print(forecast.model_dump_json(indent=2) if json else forecast.by_length())
        for warning in forecast.warnings:
            events.warn(warning)
        return 0
    with ConsoleEvents() as events:
        summary = running.run(model, options, folder, events).summary
    return print_summary(summary, events, as_json=json)
