from longrule.cli import flags
from longrule.cli.config import Given
from longrule.cli.console import print_summary
from longrule.core.options import RunOptions, SearchOptions
from longrule.report.progress import ConsoleEvents


def find(
    model: str | None = None,
    /,
    *,
    config: flags.Config = None,
    json: flags.Json = False,
    output: flags.Output = None,
    search: flags.Search = None,
    prompts: flags.Prompts = None,
    data: flags.Data = None,
    loading: flags.Model = None,
    server: flags.Server = None,
    reasoning: flags.Reasoning = None,
    load: flags.Load = None,
    scale: flags.Scale = None,
    rules: flags.Rules = None,
) -> int:
    """Find the effective length with as few tokens as possible.

    Here --samples is the most that one task and length may get, by default 500.

    Args:
        model: SCHEME:NAME, such as hf:HuggingFaceTB/SmolLM2-135M-Instruct.
    """
    from longrule.api import finding

    groups = search, output, prompts, data, loading, server, reasoning, load, scale, rules
    given = Given(config, [RunOptions, SearchOptions], *groups, model=model)
    model, options, settings = given.model, given.options(RunOptions), given.options(SearchOptions)
    if options.dry_run:
        with ConsoleEvents() as events:
            guess = finding.dry_run(model, options, settings, events)
        print(guess.model_dump_json(indent=2) if json else finding.describe_guess(guess))
        for warning in guess.warnings:
            events.warn(warning)
        return 0
    with ConsoleEvents() as events:
        summary = finding.find(model, options, settings, events).summary
    return print_summary(summary, events, options, as_json=json)
