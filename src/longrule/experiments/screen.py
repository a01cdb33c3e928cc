"""`gate --quick`: a few prompts a length, spread over the tasks."""

from collections import Counter
from collections.abc import Sequence
from typing import ClassVar

from longrule.experiments.base import NO_FILES
from longrule.experiments.grid import Grid
from longrule.interop.task_file import choose_tasks
from longrule.prompts.source import SampleSource
from longrule.tasks.suites import TaskSpec


class Screen(Grid):
    """Only its plan is used: it keeps no folder, and scores nothing."""

    usual_samples = 8
    refused: ClassVar[dict[tuple[str, ...], str]] = NO_FILES | {
        (
            "workers",
            "ray",
            "shard",
            "batch",
            "no_context",
            "reply_room",
            "rule",
            "threshold",
            "fail_under",
            "judge",
        ): (
            "--quick compares the first tokens of a few replies, in this process, and scores none. Drop {flag}."
        ),
        (
            "reasoning",
        ): "--quick compares a reply's first tokens, which thinking would fill. Use --no-reasoning.",
    }

    @property
    def prompts(self) -> int:
        """At each length, over all the tasks."""
        return self.options.asked_samples or self.usual_samples

    def tasks(self) -> Sequence[TaskSpec]:
        """One of each family first: RULER's first eight tasks are all needles."""
        specs, before = choose_tasks(self.options), Counter[str]()
        turns = {}
        for spec in specs:
            turns[spec.name] = before[spec.family]
            before[spec.family] += 1
        return sorted(specs, key=lambda spec: turns[spec.name])[: self.prompts]

    def samples(self, source: SampleSource, task: str, length: int, ready: Sequence[str]) -> int:
        names = list(source.specs)
        share = len(range(names.index(task), self.prompts, len(names)))
        return source.count(task, length, share if self.options.asked_samples else None, share)
