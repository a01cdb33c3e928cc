"""What a command has left to do, in tokens and dollars."""

from collections import Counter
from typing import Any

from pydantic import BaseModel

from longrule.analysis.summary import protocol_block
from longrule.core.errors import UsageError
from longrule.core.events import Events
from longrule.core.lengths import format_length
from longrule.core.records import Manifest
from longrule.core.text import format_dollars, format_tokens
from longrule.runner.plan import Plan
from longrule.runner.resume import Done

_ASK_ABOVE_DOLLARS = 10
_ASK_ABOVE_TOKENS = 1_000_000
"""For a vendor's model with no known price: $10 at $10 a million."""


class LengthForecast(BaseModel):
    length: int
    samples: int
    prompt_tokens: int
    reply_tokens: int
    cost: float | None

    def __str__(self) -> str:
        price = "" if self.cost is None else f", {format_dollars(self.cost)}"
        total = format_tokens(self.prompt_tokens + self.reply_tokens)
        return f"{format_length(self.length):>8}: {self.samples:,} samples, {total} tokens{price}"


class Forecast(BaseModel):
    """Upper bounds: prompts nearly reach theirs, and replies seldom do."""

    dry_run: bool = True
    samples: int
    done: int
    prompt_tokens: int
    reply_tokens: int
    cost: float | None
    lengths: list[LengthForecast]
    protocol: dict[str, Any]
    warnings: list[str]

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.reply_tokens

    def __str__(self) -> str:
        if not self.samples:
            return f"Nothing to run: all {self.done:,} samples are done."
        done = f" ({self.done:,} more are already done)" if self.done else ""
        lengths = ", ".join(format_length(row.length) for row in self.lengths if row.samples)
        simulated = " Simulated." if self.protocol["simulated"] else ""
        price = "" if self.cost is None else f", at most {format_dollars(self.cost)}"
        tokens = f"about {format_tokens(self.tokens)} tokens"
        return f"{self.samples:,} samples at {lengths}{done}: {tokens}{price}.{simulated}"

    def by_length(self) -> str:
        return "\n".join(map(str, [*self.lengths, self]))


def forecast(plan: Plan, asked: Manifest, done: Done) -> Forecast:
    left = Counter((key.task, key.length) for key in plan.order() if key not in done)
    rows = []
    for length in dict.fromkeys(length for _, length in plan.cells):
        cells = [(left[task, length], plan.most_tokens(task, length)) for task in plan.maker.specs]
        rows.append(
            LengthForecast(
                length=length,
                samples=sum(samples for samples, _ in cells),
                prompt_tokens=sum(samples * most.prompt for samples, most in cells),
                reply_tokens=sum(samples * most.reply for samples, most in cells),
                cost=sum(samples * plan.pricer(most) for samples, most in cells) if plan.pricer else None,
            )
        )
    unpriced = [f"No price is known for {plan.model}. Give one with --price."] * (
        plan.info.paid and not plan.pricer
    )
    return Forecast(
        samples=left.total(),
        done=len(plan.cells) * plan.options.samples - left.total(),
        prompt_tokens=sum(row.prompt_tokens for row in rows),
        reply_tokens=sum(row.reply_tokens for row in rows),
        cost=sum(row.cost or 0 for row in rows) if plan.pricer else None,
        lengths=rows,
        protocol=protocol_block(asked),
        warnings=[*asked.too_long.values(), *asked.warnings, *unpriced],
    )


def confirm_cost(plan: Plan, ahead: Forecast, events: Events) -> None:
    options = plan.options
    share = min(1, (options.max_tokens or ahead.tokens) / ahead.tokens)
    if ahead.cost is None:
        dear, question = (
            plan.info.paid and share * ahead.tokens > _ASK_ABOVE_TOKENS,
            "The price of this run is not known.",
        )
    else:
        cost = min(share * ahead.cost, options.max_cost or ahead.cost)
        dear, question = cost > _ASK_ABOVE_DOLLARS, f"This run may cost {format_dollars(cost)}."
    if dear and not options.yes and not events.confirm(question):
        raise UsageError(
            f"{question} Nothing was sent. Pass --yes to agree, or set --max-cost or --max-tokens."
        )
