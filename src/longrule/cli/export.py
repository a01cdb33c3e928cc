from json import dumps
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from longrule.cli import flags
from longrule.cli.config import Given
from longrule.core.options import GenerateOptions
from longrule.core.text import printable
from longrule.reports.progress import ConsoleEvents


def export(
    path: Path,
    /,
    *,
    out: Path,
    with_prompts: Annotated[bool, Parameter(show_default=False)] = False,
    tasks_file: flags.TasksFile = None,
    json: flags.Json = False,
    hub: flags.Hub = None,
) -> int:
    """Write a run in NVIDIA's layout, with summary.csv and submission.csv.

    Args:
        path: A run folder, or anything else that `longrule score` reads.
        out: Replies go to OUT/LENGTH/pred/TASK.jsonl.
        with_prompts: Make each prompt again for the field `input`, which is otherwise empty.
    """
    from longrule.api import exporting

    given = Given(None, [], hub, tasks_file=tasks_file).options(GenerateOptions)
    with ConsoleEvents() as events:
        paths, complete = exporting.export(path, out, given, events, with_prompts=with_prompts)
    if json:
        print(dumps({"complete": complete, "files": [str(path) for path in paths]}, indent=2))
    else:
        print(printable(f"{len(paths):,} files written to {out}"))
    return 0 if complete else 1
