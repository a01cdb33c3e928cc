"""Results, on standard output."""

import sys
from typing import TYPE_CHECKING

from rich.console import Console

from longrule.core.events import Events
from longrule.core.options import RuleOptions

if TYPE_CHECKING:
    from longrule.analysis.result import Summary


def stdout() -> Console:
    # A file has no width to fit.
    return Console(width=None if sys.stdout.isatty() else 200, highlight=False, markup=False, emoji=False)


def print_summary(summary: "Summary", events: Events, rules: RuleOptions, *, as_json: bool) -> int:
    """Returns the exit code."""
    from longrule.analysis.gates import unmet
    from longrule.reports.terminal import render

    if as_json:
        print(summary.model_dump_json(indent=2))
    else:
        console = stdout()
        for part in render(summary, console.width):
            console.print(part)
    for warning in summary.warnings:
        events.warn(warning)
    if reason := unmet(summary, rules):
        events.warn(reason)
    if summary.shard_complete:
        return 0  # a job array must see success, so that the merge that depends on it starts
    return 1 if not summary.complete else 3 if reason else 0
