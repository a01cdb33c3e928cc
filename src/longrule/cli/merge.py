from pathlib import Path

from longrule.cli import flags
from longrule.cli.console import print_summary
from longrule.core.options import RuleOptions
from longrule.reports.progress import ConsoleEvents


def merge(
    *folders: Path,
    out: Path,
    same_model: bool = False,
    no_report: bool = False,
    json: flags.Json = False,
    verbose: flags.Verbose = False,
    rules: flags.Rules = None,
) -> int:
    """Join the shards of a run into one folder, and score it.

    Args:
        folders: The shards' folders, or the folder that holds them.
        out: The folder of the whole run. Merging into it again adds only what it lacks.
        same_model: Join them although their labels or their servers differ. The result says so.
        no_report: Do not write report.html.
    """
    from longrule.api import merging, running

    rules, events = rules or RuleOptions(), ConsoleEvents()
    merging.merge(folders, out, same_model=same_model)
    result = running.score(out, rules)
    if not no_report:
        running.leave_report(result, out, events)
    return print_summary(result.summary, events, rules, as_json=json, verbose=verbose)
