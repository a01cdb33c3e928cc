from pathlib import Path

from longrule.cli import flags
from longrule.cli.console import stdout
from longrule.core.options import RuleOptions
from longrule.reports.progress import ConsoleEvents


def compare(
    a: Path,
    b: Path,
    /,
    *,
    margin: flags.Margin = 2,
    tasks_file: flags.TasksFile = None,
    json: flags.Json = False,
    rules: flags.Rules = None,
) -> int:
    """Is B worse than A? A paired verdict at each length. A "worse" verdict exits with 3.

    Args:
        a: The folder of the baseline run. It sets the threshold for both.
        b: The folder of the run to judge, made with the same seed and tasks. --fail-under applies to it.
        margin: The fall in score, in points, that still counts as no worse.
    """
    from longrule.api import comparing
    from longrule.reports.terminal_comparison import render

    result = comparing.compare(a, b, margin, rules or RuleOptions(), tasks_file)
    if json:
        print(result.model_dump_json(indent=2))
    else:
        console = stdout()
        for part in render(result):
            console.print(part)
    events = ConsoleEvents()
    for warning in result.warnings:
        events.warn(warning)
    if result.unmet:
        events.warn(f"B: {result.unmet}")
    if result.worse:
        return 3
    return 1 if not result.complete else 3 if result.unmet else 0
