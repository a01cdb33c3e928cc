"""The data sets' tasks by name. They make no prompts, so they are no families of the registry."""

from collections.abc import Iterable, Sequence

from longrule.core.errors import UsageError
from longrule.core.options import PromptOptions
from longrule.tasks.base import AnyTask
from longrule.tasks.datasets.graphwalks import GraphWalks
from longrule.tasks.datasets.mrcr import Mrcr
from longrule.tasks.suites import DATASETS, TaskSpec, named_tasks, narrow


class DatasetSpec(TaskSpec):
    def load(self) -> type[AnyTask]:
        return Mrcr if self.family == "mrcr" else GraphWalks


_TASKS: dict[str, TaskSpec] = {
    spec.name: spec
    for spec in (
        *(
            DatasetSpec(f"mrcr_{n}", "mrcr", {}, f"the i-th of {n} like pieces of writing in a conversation")
            for n in (2, 4, 8)
        ),
        DatasetSpec("bfs", "graphwalks", {}, "the nodes at one depth from a node"),
        DatasetSpec("parents", "graphwalks", {}, "the nodes that have an edge to a node"),
    )
}
_SUITES = {"mrcr": ("mrcr_8",), "graphwalks": ("bfs", "parents")}


def dataset_named(tasks: Iterable[str]) -> str | None:
    """A plugin's task keeps its name."""
    return next((_TASKS[name].family for name in tasks if name in _TASKS and name not in named_tasks()), None)


def dataset_of(options: PromptOptions) -> str | None:
    """The data set that the options ask for, if any."""
    if options.suite in DATASETS:
        return options.suite
    return None if options.tasks_file or options.suite == "own" else dataset_named(options.tasks or ())


def select_rows(
    dataset: str, names: Sequence[str] | None = None, changes: Sequence[str] | None = None
) -> list[TaskSpec]:
    specs = {name: spec for name, spec in _TASKS.items() if spec.family == dataset}
    for name in set(names or ()) & ({*_TASKS, *named_tasks()} - specs.keys()):
        raise UsageError(
            f"{DATASETS[dataset]} has lengths and a metric of its own, so {name} cannot share its run. "
            f"Run it alone: its tasks are {', '.join(specs)}."
        )
    return narrow(specs, names or _SUITES[dataset], changes)
