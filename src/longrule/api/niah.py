"""`niah`: a run whose tasks are the depths of the heatmap."""

import math
from typing import Any

from longrule.core.errors import UsageError
from longrule.core.options import NeedleOptions, RunOptions
from longrule.tasks.suites import TaskSpec

_DEFAULT_REPEATS = 3


def depths(options: NeedleOptions) -> list[float]:
    if options.depths:
        return sorted(set(options.depths))
    even = [100 * step / (options.depth_steps - 1) for step in range(options.depth_steps)]
    if options.spacing == "sigmoid":
        # Dense at both ends, as in Greg Kamradt's test.
        even = [0, *(100 / (1 + math.exp(-0.1 * (depth - 50))) for depth in even[1:-1]), 100]
    return sorted({round(depth, 3) for depth in even})


def as_run(needles: NeedleOptions, options: RunOptions) -> tuple[RunOptions, list[TaskSpec]]:
    if options.tasks or options.set or options.no_context or options.suite != "ruler":
        raise UsageError(
            "niah has one task of its own. Drop --suite, --tasks, --set and --no-context, or use `longrule run`."
        )
    if needles.needle and needles.needles != 1:
        raise UsageError(
            "--needles counts random needles. Drop it, and repeat --needle for each of your own."
        )
    settings: dict[str, Any] = {
        "num_needle_v": needles.needles,
        "texts": needles.needle or (),
        "question": needles.question or "",
        "answers": tuple(dict.fromkeys(answer.strip() for answer in needles.answer or ())),
    }
    specs = [
        TaskSpec(f"depth_{depth:g}", "needle_at_depth", {"depth": depth, **settings})
        for depth in depths(needles)
    ]
    given = options.samples if "samples" in options.model_fields_set else _DEFAULT_REPEATS
    return options.model_copy(update={"suite": "niah", "samples": needles.repeats or given}), specs
