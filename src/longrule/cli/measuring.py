"""What the commands that measure a model share: their flags, and the call of the run loop."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from longrule.cli import flags
from longrule.cli.config import Given
from longrule.cli.console import print_summary
from longrule.core.options import Options, RunOptions
from longrule.reports.progress import ConsoleEvents

if TYPE_CHECKING:
    from longrule.experiments import Experiment


@dataclass
class _Flags:
    config: flags.Config = None
    json: flags.Json = False
    output: flags.Output = None
    prompts: flags.Prompts = None
    data: flags.Data = None
    loading: flags.ModelFlags = None
    server: flags.Server = None
    reasoning: flags.Reasoning = None
    load: flags.LoadFlags = None
    scale: flags.Scale = None
    rules: flags.Rules = None


Flags = Annotated[_Flags | None, Parameter(name="*")]
ModelName = Annotated[
    str | None, Parameter(help="SCHEME:NAME, such as hf:HuggingFaceTB/SmolLM2-135M-Instruct.")
]


def measure(kind: "type[Experiment]", shared: Flags, own: Options | None = None, **typed: Any) -> int:
    from longrule.api import running

    shared = shared or _Flags()
    groups = [group for group in vars(shared).values() if isinstance(group, Options)]
    given = Given(shared.config, [RunOptions, kind.settings_type], own, *groups, **typed)
    model, options = given.model, given.options(RunOptions)
    experiment = kind(options, given.options(kind.settings_type))
    if options.dry_run:
        with ConsoleEvents() as events:
            forecast = running.dry_run(experiment, model, events)
        print(forecast.model_dump_json(indent=2) if shared.json else forecast.in_full())
        for warning in forecast.warnings:
            events.warn(warning)
        return 0
    with ConsoleEvents() as events:
        summary = running.run(experiment, model, events).summary
    return print_summary(summary, events, options, as_json=shared.json)
