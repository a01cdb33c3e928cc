from longrule.cli import flags
from longrule.cli.config import Given
from longrule.cli.measuring import measure
from longrule.core.options import RunOptions, SweepOptions


def sweep(
    model: str | None = None,
    /,
    *,
    config: flags.Config = None,
    json: flags.Json = False,
    output: flags.Output = None,
    varied: flags.Sweep = None,
    prompts: flags.Prompts = None,
    data: flags.Data = None,
    loading: flags.Model = None,
    server: flags.Server = None,
    reasoning: flags.Reasoning = None,
    load: flags.Load = None,
    scale: flags.Scale = None,
    rules: flags.Rules = None,
) -> int:
    """Vary one difficulty setting across lengths, and draw the curves.

    Args:
        model: SCHEME:NAME, such as hf:HuggingFaceTB/SmolLM2-135M-Instruct.
    """
    from longrule.api.sweep import as_run

    groups = varied, output, prompts, data, loading, server, reasoning, load, scale, rules
    given = Given(config, [RunOptions, SweepOptions], *groups, model=model)
    return measure(given.model, *as_run(given.options(SweepOptions), given.options(RunOptions)), as_json=json)
