"""What the commands that measure a model share: their flags, and the call of the run loop."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, Parameter

from longrule.cli import flags
from longrule.cli.config import Given
from longrule.cli.console import STRAY_WORDS, print_ranking, print_summary, print_waiting
from longrule.core import registry
from longrule.core.errors import UsageError
from longrule.core.options import Options, RunOptions
from longrule.reports.progress import ConsoleEvents

if TYPE_CHECKING:
    from longrule.experiments import Experiment
    from longrule.runner.forecast import Forecast


@dataclass
class _Flags:
    config: flags.Config = None
    json: flags.Json = False
    verbose: flags.Verbose = False
    output: flags.Output = None
    prompts: flags.Prompts = None
    data: flags.Data = None
    loading: flags.ModelFlags = None
    server: flags.Server = None
    reasoning: flags.Reasoning = None
    load: flags.LoadFlags = None
    scale: flags.Scale = None
    judging: flags.JudgeFlags = None
    rules: flags.Rules = None


Flags = Annotated[_Flags | None, Parameter(name="*")]
ModelName = Annotated[
    str, Parameter(name="model", help="SCHEME:NAME, such as hf:HuggingFaceTB/SmolLM2-135M-Instruct.")
]
ModelNames = Annotated[
    str,
    Parameter(
        name="model",
        help="SCHEME:NAME, such as hf:HuggingFaceTB/SmolLM2-135M-Instruct. Several are ranked in one table; "
        'quote one with its own options, as "vllm:NAME --base-url URL --label fp8".',
    ),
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
    entries = list(map(_entry, models))
    for name in (entry["model"] for entry in entries[1:]):
        # The rest of an unquoted header may be a key, which must not go to the hub as a model's name.
        plain = name.partition(":")[0] in registry.names("backends") or (
            len(name) < 255 and Path(name).exists()
        )
        if not plain and ("header" in given.values(RunOptions) or not {"/", ":"} & set(name)):
            raise UsageError(f"{STRAY_WORDS} Write a further model as SCHEME:NAME.")
    return given, given.entries(entries)


def measure(
    kind: "type[Experiment]", models: Sequence[str], shared: Flags, own: Options | None = None, **typed: Any
) -> int:
    from longrule.api import running
    from longrule.api.entrants import combined, entrants

    given, entries = gather(models, kind.settings_type, shared, own, **typed)
    values, settings = given.values(RunOptions), given.options(kind.settings_type)
    as_json, verbose = bool(shared and shared.json), bool(shared and shared.verbose)
    events = ConsoleEvents()
    if len(entries) > 1 or (given.lists_models and not models and not kind.stored_as):
        from longrule.api.several import Contest

        field = entrants(entries, values)
        with events:
            contest = Contest(kind, settings, field, events)
            ranking = None if field[0].options.dry_run else contest.run()
        if ranking and (waiting := sum(summary.waiting for summary in ranking.models)):
            return print_waiting(ranking, waiting, events, as_json=as_json)
        if ranking:
            return print_ranking(ranking, events, field[0].options, as_json=as_json, verbose=verbose)
        _print_forecast(ahead := contest.forecast(), events, as_json=as_json)
        return 1 if ahead.failed else 0
    model, options = entries[0]["model"], RunOptions.parse(**combined(values, entries[0]))
    experiment = kind(options, settings)
    if options.dry_run:
        with events:
            forecast = running.dry_run(experiment, model, events)
        _print_forecast(forecast, events, as_json=as_json)
        return 0
    with events:
        summary = running.run(experiment, model, events).summary
    if summary.waiting:
        return print_waiting(summary, summary.waiting, events, as_json=as_json)
    return print_summary(summary, events, options, as_json=as_json, verbose=verbose)


def _print_forecast(forecast: "Forecast", events: ConsoleEvents, *, as_json: bool) -> None:
    print(forecast.model_dump_json(indent=2) if as_json else forecast.in_full())
    for warning in forecast.warnings:
        events.warn(warning)
