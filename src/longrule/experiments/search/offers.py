"""What a search may cost, and what a few budgets would buy, before anything is known of the model."""

import numpy as np
from pydantic import BaseModel

from longrule.analysis.search.betting import Floats
from longrule.analysis.search.estimate import Goal, tokens_needed
from longrule.core.options import RunOptions
from longrule.core.text import format_dollars, format_tokens
from longrule.experiments.adaptive import guess
from longrule.runner.forecast import Forecast
from longrule.runner.plan import Plan

_GUESSED_SAMPLES = 36
"""In `make bench-find`, 90% of searches cost less than a grid of so many samples; with --strict, twice that."""
_PROMPTS = (16, 64, 256, 1024)
"""Budgets, in prompts of the longest length."""
_TOLERANCES = (1, 2, 3, 5)


class Offer(BaseModel):
    tokens: int
    cost: float | None
    settles: dict[str, float]
    """By tolerance, the chance of a certified answer for a model like those of RULER's leaderboard."""


class Guess(Forecast):
    budgets: list[Offer]

    def __str__(self) -> str:
        price = "" if self.cost is None else f" ({format_dollars(self.cost)})"
        return (
            f"A search usually takes under {format_tokens(self.tokens)} tokens{price}, and more if a length is close "
            "to the threshold. --max-tokens and --max-cost bound it."
        )

    def in_full(self) -> str:
        rows = [["budget", *(f"--tolerance {each}" for each in self.budgets[0].settles)]]
        for offer in self.budgets:
            price = "" if offer.cost is None else f" ({format_dollars(offer.cost)})"
            rows.append(
                [format_tokens(offer.tokens) + price, *(f"{chance:.0%}" for chance in offer.settles.values())]
            )
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = ("  ".join(map(str.rjust, row, widths)) for row in rows)
        title = "Any budget buys a best guess with a range. The chance of a certified answer:"
        return "\n".join([str(self), "", title, *table])


def _needed(plan: Plan, goal: Goal, tasks: int, most: int) -> Floats:
    tokens = tokens_needed(plan.lengths, goal, tasks, most)
    if not plan.asked.questions:
        return tokens
    # No budget certifies what needs more questions than there are.
    enough = tokens >= tokens_needed(plan.lengths, goal, tasks, 2 * most)
    return np.where(enough, tokens * max(map(plan.repeats, plan.asked.questions)), np.inf)


def search_forecast(plan: Plan, goal: Goal, options: RunOptions) -> Guess:
    usual = guess(plan, _GUESSED_SAMPLES * (2 if goal.strict else 1))
    dollars = None if usual.cost is None else usual.cost / usual.tokens
    budgets = {prompts * plan.lengths[-1] for prompts in _PROMPTS}
    if own := options.max_tokens or (dollars and options.max_cost and round(options.max_cost / dollars)):
        budgets = {int(own), *(tokens for tokens in budgets if not 0.8 < tokens / own < 1.25)}
    tasks = len(plan.asked.grid)
    most = tasks * min(quota.samples for quota in plan.cells.values())
    needs = {
        f"{points:g}": _needed(plan, goal._replace(tolerance=points / 100), tasks, most)
        for points in sorted({*_TOLERANCES, round(100 * goal.tolerance, 6)})
    }
    offers = [
        Offer(
            tokens=tokens,
            cost=None if dollars is None else dollars * tokens,
            settles={name: round(float(np.mean(need <= tokens)) * 20) / 20 for name, need in needs.items()},
        )
        for tokens in sorted(budgets)
    ]
    return Guess(**dict(usual), budgets=offers)
