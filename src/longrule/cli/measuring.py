"""What the commands that measure a model share: their flags, and the call of the run loop."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, Parameter

from longrule.cli import flags
from longrule.cli.config import Given
from longrule.cli.console import print_summary
from longrule.core.errors import UsageError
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


def _own_flags(*, shared: Flags = None) -> None:
    """Never called: its signature parses the flags that come with one model."""


def _groups(shared: Flags) -> list[Options]:
    return [group for group in vars(shared or _Flags()).values() if isinstance(group, Options)]


def _entry(text: str) -> dict[str, Any]:
    """`"vllm:NAME --base-url URL --label fp8"` is a model with options of its own."""
    model, dashes, rest = text.partition(" --")
    if not dashes:
        return {"model": text}
    try:
        app = App(
            default_command=_own_flags,
            default_parameter=Parameter(negative=()),
            help_flags=(),
            version_flags=(),
        )
        bound = app.parse_args(shlex.split("--" + rest), print_error=False, exit_on_error=False)[1]
    except ValueError as error:
        raise UsageError(f"The options of {model} cannot be read: {error}. Check their quotes.") from None
    own = bound.arguments["shared"]
    if own.json or own.config:
        raise UsageError("--json and --config hold for all the models. Give them outside the quotes.")
    values = {
        name: value for group in _groups(own) for name, value in group.model_dump(exclude_unset=True).items()
    }
    return {"model": model.strip(), **values}


def gather(
    models: Sequence[str], kind: type[Options], shared: Flags, own: Options | None, **typed: Any
) -> tuple[Given, list[dict[str, Any]]]:
    """The options that hold for all, and each model with its own."""
    given = Given(shared.config if shared else None, [RunOptions, kind], own, *_groups(shared), **typed)
    return given, given.entries(list(map(_entry, models)))


def measure(kind: "type[Experiment]", shared: Flags, own: Options | None = None, **typed: Any) -> int:
    from longrule.api import running

    shared = shared or _Flags()
    given = Given(shared.config, [RunOptions, kind.settings_type], own, *_groups(shared), **typed)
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
