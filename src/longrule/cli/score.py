from pathlib import Path

from longrule.cli import flags
from longrule.cli.console import print_summary
from longrule.core.options import RuleOptions
from longrule.reports.progress import ConsoleEvents


def score(
    path: Path,
    /,
    *,
    tasks_file: flags.TasksFile = None,
    json: flags.Json = False,
    verbose: flags.Verbose = False,
    judging: flags.Judging = None,
    rules: flags.Rules = None,
) -> int:
    """Score a run folder, or another tool's predictions.

    Args:
        path: The folder that `longrule run` wrote, finished or not; or NVIDIA's, lm-eval's or kvpress's results.
    """
    from longrule.api import running
    from longrule.api.judging import judge_folder

    if judging:
        with ConsoleEvents() as events:
            judge_folder(path, judging, events)
    rules = rules or RuleOptions()
    return print_summary(
        running.score(path, rules, tasks_file).summary, ConsoleEvents(), rules, as_json=json, verbose=verbose
    )
