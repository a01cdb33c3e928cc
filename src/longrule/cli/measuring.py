"""What the commands that run a grid share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from longrule.cli.console import print_summary
from longrule.core.options import RunOptions
from longrule.report.progress import ConsoleEvents

if TYPE_CHECKING:
    from longrule.tasks.suites import TaskSpec


def measure(
    model: str, options: RunOptions, specs: "Sequence[TaskSpec] | None" = None, *, as_json: bool
) -> int:
    from longrule.api import running

    if options.dry_run:
        with ConsoleEvents() as events:
            forecast = running.dry_run(model, options, events, specs)
        print(forecast.model_dump_json(indent=2) if as_json else forecast.by_length())
        for warning in forecast.warnings:
            events.warn(warning)
        return 0
    with ConsoleEvents() as events:
        summary = running.run(model, options, events, specs).summary
    return print_summary(summary, events, options, as_json=as_json)
