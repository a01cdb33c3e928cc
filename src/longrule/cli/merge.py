from pathlib import Path

from longrule.cli import flags
from longrule.cli.console import print_summary
from longrule.core.options import RuleOptions
from longrule.reports.progress import ConsoleEvents


def merge(
    *folders: Path, out: Path, no_report: bool = False, json: flags.Json = False, rules: flags.Rules = None
) -> int:
    """Join the shards of a run into one folder, and score it.

    Args:
        folders: The shards' folders, or the folder that holds them.
        out: The folder of the whole run. Merging into it again adds only what it lacks.
        no_report: Do not write report.html.
    """
    from longrule.api import merging, running

    rules, events = rules or RuleOptions(), ConsoleEvents()
    merging.merge(folders, out)
    result = running.score(out, rules)
    if not no_report:
        running.leave_report(result, out, events)
    return print_summary(result.summary, events, rules, as_json=json)
