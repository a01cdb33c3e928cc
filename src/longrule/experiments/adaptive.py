"""What experiments share that choose their samples by the scores so far."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from longrule.experiments.base import Experiment
from longrule.prompts.source import SampleSource
from longrule.runner.forecast import Forecast, forecast
from longrule.runner.limits import Budget
from longrule.runner.model import Model
from longrule.runner.plan import Plan
from longrule.runner.resume import Done

_MOST_GUESSES, _LEAST_CEILING = 3, 10


class AdaptiveExperiment(Experiment):
    """In its plan, a cell's samples are the most haystacks that it may draw."""

    adaptive = True

    def samples(self, source: SampleSource, task: str, length: int, ready: Sequence[str]) -> int:
        # A question that came up twice would count as two observations.
        limits = (
            max(1, limit // source.questions(name, length))
            for name in ready
            if (limit := source.limit(name, length))
        )
        return min([self.options.asked_samples or self.usual_samples, *limits])

    def plan(self, model: Model, source: SampleSource, folder: Path) -> Plan:
        plan = super().plan(model, source, folder)
        return replace(plan, asked_samples=self.options.asked_samples if source.share == 1 else None)

    def budget(self, model: Model, ahead: Forecast) -> Budget:
        """The user agrees to a guess, and a close call can cost many times that."""
        budget = super().budget(model, ahead)
        if budget.dollars or budget.tokens or not (ahead.cost or model.info.paid):
            return budget
        if ahead.cost:
            return budget._replace(dollars=math.ceil(max(_LEAST_CEILING, _MOST_GUESSES * ahead.cost)))
        return budget._replace(tokens=_MOST_GUESSES * ahead.tokens)


def guess(plan: Plan, samples: int) -> Forecast:
    """Of a grid with so many draws a cell."""
    cells = {
        cell: quota._replace(samples=round(min(quota.samples, samples) * plan.repeats(cell[0])))
        for cell, quota in plan.cells.items()
    }
    return forecast(replace(plan, cells=cells), Done())
