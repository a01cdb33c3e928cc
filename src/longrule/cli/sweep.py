from longrule.cli import flags
from longrule.cli.measuring import measure
from longrule.core.options import RunOptions, SweepOptions


def sweep(
    model: str,
    /,
    *,
    json: flags.Json = False,
    output: flags.Output = None,
    varied: flags.Sweep = None,
    prompts: flags.Prompts = None,
    data: flags.Data = None,
    loading: flags.Model = None,
    server: flags.Server = None,
    reasoning: flags.Reasoning = None,
    load: flags.Load = None,
    rules: flags.Rules = None,
) -> int:
    """Vary one difficulty setting across lengths, and draw the curves.

    Args:
        model: SCHEME:NAME, such as hf:HuggingFaceTB/SmolLM2-135M-Instruct.
    """
    from longrule.api.sweep import as_run

    options = flags.merged(RunOptions, output, prompts, data, loading, server, reasoning, load, rules)
    return measure(model, *as_run(varied or SweepOptions(), options), as_json=json)
