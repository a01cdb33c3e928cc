from json import dumps

from rich import box
from rich.table import Table

from longrule.cli import flags
from longrule.cli.console import stdout
from longrule.core.options import DataOptions, PromptOptions


def tasks(*, suite: str = "ruler", json: flags.Json = False) -> int:
    """List the tasks and their settings.

    Args:
        suite: ruler, hard, recall, quick, mrcr or graphwalks.
    """
    from longrule.corpora import Corpora
    from longrule.interop.task_file import choose_tasks

    corpora = Corpora(DataOptions())
    listed = [(spec, spec.task(corpora)) for spec in choose_tasks(PromptOptions(suite=suite))]
    if json:
        rows = [
            {
                "task": spec.name,
                "family": spec.family,
                "category": task.category,
                "about": spec.about,
                "metric": task.metric,
                "chance": task.chance,
                "reply_budget": task.reply_budget,
                "settings": task.settings.model_dump(mode="json"),
            }
            for spec, task in listed
        ]
        print(dumps({"tasks": rows}, indent=2))
        return 0
    table = Table("task", "category", "asks for", "settings (change with --set)", box=box.SIMPLE_HEAD)
    table.columns[0].no_wrap = table.columns[1].no_wrap = True
    for spec, task in listed:
        settings = " ".join(f"{name}={value}" for name, value in task.settings if value is not None)
        chance = "" if task.chance is None else f" (chance {task.chance:.1f})"
        table.add_row(spec.name, task.category, spec.about + chance, settings)
    stdout().print(table)
    return 0
