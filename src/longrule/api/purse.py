"""One budget for several models that take turns."""

import time
from collections.abc import Sequence
from typing import Any

from longrule.runner.forecast import Forecast
from longrule.runner.limits import Budget, Limits


class Purse:
    def __init__(self, budget: Budget, started: float) -> None:
        self.budget, self._started = budget, started
        self.turns: list[Limits] = []

    def share(self, waiting: Sequence[Forecast], part: float = 1) -> dict[str, Any]:
        """The limits of the first model, as options. The models share what is left of `part` of the budget.

        Dollars and tokens go by need, so each gets about the same share of its samples. Speeds are not known
        beforehand, so time goes equally. A limit of 0 would be none.
        """
        own, budget = waiting[0], self.budget
        limits: dict[str, Any] = {"max_cost": None, "max_tokens": None, "max_time": None}
        if budget.dollars and own.cost:
            left = part * budget.dollars - sum(turn.cost for turn in self.turns)
            limits["max_cost"] = max(1e-9, left * own.cost / sum(each.cost or 0 for each in waiting))
        if budget.tokens and own.tokens:
            left = part * budget.tokens - sum(turn.tokens for turn in self.turns)
            limits["max_tokens"] = max(1, int(left * own.tokens / sum(each.tokens for each in waiting)))
        if budget.seconds and own.samples:
            left = part * budget.seconds - (time.monotonic() - self._started)
            limits["max_time"] = max(1e-3, round(left / sum(each.samples > 0 for each in waiting), 3))
        return limits
