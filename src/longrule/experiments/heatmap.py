"""`niah`: a run whose tasks are the depths of the heatmap."""

import math
from collections.abc import Iterable, Sequence

from longrule.analysis.depths import heatmap
from longrule.analysis.summary import Run
from longrule.core.errors import UsageError
from longrule.core.options import NeedleOptions, RuleOptions
from longrule.core.records import Manifest, Record
from longrule.experiments.base import OWN_TASKS
from longrule.experiments.grid import Grid
from longrule.prompts.source import SampleSource
from longrule.tasks.suites import TaskSpec


def depths(options: NeedleOptions) -> list[float]:
    if options.depths:
        return sorted(set(options.depths))
    even = [100 * step / (options.depth_steps - 1) for step in range(options.depth_steps)]
    if options.spacing == "sigmoid":
        # Dense at both ends, as in Greg Kamradt's test.
        even = [0, *(100 / (1 + math.exp(-0.1 * (depth - 50))) for depth in even[1:-1]), 100]
    return sorted({round(depth, 3) for depth in even})


class NeedleGrid(Grid):
    stored_as = "niah"
    settings_type = NeedleOptions
    refused = OWN_TASKS | {
        ("suite", "tasks", "set", "no_context"): (
            "niah has one task of its own. Drop --suite, --tasks, --set and --no-context, or use `longrule run`."
        )
    }
    usual_samples = 3
    short_lengths = (1024, 2048)
    settings: NeedleOptions

    def tasks(self) -> list[TaskSpec]:
        needles = self.settings
        if needles.needle and needles.needles != 1:
            raise UsageError(
                "--needles counts random needles. Drop it, and repeat --needle for each of your own."
            )
        shared = {
            "num_needle_v": needles.needles,
            "texts": needles.needle or (),
            "question": needles.question or "",
            "answers": tuple(dict.fromkeys(answer.strip() for answer in needles.answer or ())),
        }
        return [
            TaskSpec(f"depth_{depth:g}", "needle_at_depth", {"depth": depth, **shared})
            for depth in depths(needles)
        ]

    def samples(self, source: SampleSource, task: str, length: int, ready: Sequence[str]) -> int:
        return self.settings.repeats or super().samples(source, task, length, ready)

    @classmethod
    def summarise(cls, manifest: Manifest, records: Iterable[Record], rules: RuleOptions) -> Run:
        run = super().summarise(manifest, records, rules)
        run.summary.heatmap, run.summary.depths = heatmap(manifest, run.cells), []
        return run
