from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from longrule.cli.measuring import Flags, ModelNames, measure


def run(
    *models: ModelNames,
    from_dir: Annotated[Path | None, Parameter(name="--from")] = None,
    no_context: Annotated[bool, Parameter(show_default=False)] = False,
    shared: Flags = None,
) -> int:
    """Measure a model on a grid of tasks and lengths. Repeat the command to resume.

    Args:
        from_dir: Send this folder's prompt files, in NVIDIA's layout, unchanged; by default all their rows.
        no_context: Also ask the QA questions without their documents, to show how much of the score is memory.
    """
    from longrule.experiments.grid import Grid

    return measure(Grid, models, shared, no_context=no_context, from_dir=from_dir)
