from pathlib import Path

from longrule.cli import flags
from longrule.cli.console import print_summary
from longrule.core.options import RuleOptions
from longrule.report.progress import ConsoleEvents


def score(path: Path, /, *, json: flags.Json = False, rules: flags.Rules = None) -> int:
    """Score a run folder.

    Args:
        path: The folder that `longrule run` wrote, finished or not.
    """
    from longrule.api import running

    rules = rules or RuleOptions()
    return print_summary(running.score(path, rules).summary, ConsoleEvents(), rules, as_json=json)
