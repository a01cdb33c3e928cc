from longrule.cli import flags
from longrule.cli.config import Given
from longrule.cli.measuring import measure
from longrule.core.options import NeedleOptions, RunOptions


def niah(
    model: str | None = None,
    /,
    *,
    config: flags.Config = None,
    json: flags.Json = False,
    output: flags.Output = None,
    needles: flags.Needles = None,
    prompts: flags.Prompts = None,
    data: flags.Data = None,
    loading: flags.Model = None,
    server: flags.Server = None,
    reasoning: flags.Reasoning = None,
    load: flags.Load = None,
    scale: flags.Scale = None,
    rules: flags.Rules = None,
) -> int:
    """Draw the needle-in-a-haystack heatmap of length by depth.

    Args:
        model: SCHEME:NAME, such as hf:HuggingFaceTB/SmolLM2-135M-Instruct.
    """
    from longrule.api.niah import as_run

    groups = needles, output, prompts, data, loading, server, reasoning, load, scale, rules
    given = Given(config, [RunOptions, NeedleOptions], *groups, model=model)
    return measure(
        given.model, *as_run(given.options(NeedleOptions), given.options(RunOptions)), as_json=json
    )
