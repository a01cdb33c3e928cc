"""Results, on standard output."""

import sys
from typing import TYPE_CHECKING

from rich.console import Console

from longrule.core.events import Events
from longrule.core.options import RuleOptions

if TYPE_CHECKING:
    from longrule.analysis.ranking.result import Ranking
    from longrule.analysis.result import Summary

STRAY_WORDS = "The command has words that belong to no option. Put quotes around a value with spaces."
"""They are not repeated, as they may be the rest of an unquoted header with a key."""


def stdout() -> Console:
    # A file has no width to fit.
    return Console(width=None if sys.stdout.isatty() else 200, highlight=False, markup=False, emoji=False)


def print_summary(
    summary: "Summary", events: Events, rules: RuleOptions, *, as_json: bool, verbose: bool
) -> int:
    """Returns the exit code."""
    from longrule.analysis.gates import unmet
    from longrule.reports.terminal import render

    if as_json:
        print(summary.model_dump_json(indent=2))
    else:
        console = stdout()
        for part in render(summary, console.width, verbose=verbose):
            console.print(part)
    for warning in summary.warnings:
        if verbose or warning not in summary.caveats:
            events.warn(warning)
    if reason := unmet(summary, rules):
        events.warn(reason)
    if summary.shard_complete:
        return 0  # a job array must see success, so that the merge that depends on it starts
    return 1 if not summary.complete else 3 if reason else 0


def print_waiting(result: "Summary | Ranking", samples: int, events: Events, *, as_json: bool) -> int:
    """No table, which might pass for the result. Returns the exit code."""
    from longrule.analysis.notes import still_waiting

    text = still_waiting(samples)
    for warning in result.warnings:
        if as_json or warning != text:
            events.warn(warning)
    print(result.model_dump_json(indent=2) if as_json else text)
    return 4


def print_ranking(
    ranking: "Ranking", events: Events, rules: RuleOptions, *, as_json: bool, verbose: bool
) -> int:
    """Returns the exit code."""
    from longrule.analysis.gates import unmet
    from longrule.reports.ranking import render

    reasons = [f"{place.label}: {reason}" for place in ranking.ranking if (reason := unmet(place, rules))]
    if as_json:
        print(ranking.model_dump_json(indent=2))
    else:
        console = stdout()
        for part in render(ranking, verbose=verbose):
            console.print(part)
    standing = () if verbose else tuple(caveat for model in ranking.models for caveat in model.caveats)
    for warning in (*ranking.warnings, *reasons):
        if not warning.endswith(standing):
            events.warn(warning)
    return 1 if not ranking.complete else 3 if reasons else 0
