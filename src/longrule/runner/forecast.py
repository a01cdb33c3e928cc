"""What a command has left to do, in tokens and dollars."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field

from longrule.analysis.summary import protocol_block
from longrule.core.errors import UsageError
from longrule.core.events import Events
from longrule.core.lengths import format_length
from longrule.core.samples import NO_CONTEXT
from longrule.core.text import counted, format_dollars, format_tokens
from longrule.runner.limits import Budget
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
        return f"{format_length(self.length):>8}: {counted(self.samples, 'sample')}, {total} tokens{price}"


class Forecast(BaseModel):
    """Upper bounds: prompts nearly reach theirs, and replies seldom do."""

    dry_run: bool = True
    samples: int
    done: int
    batched: int = 0
    """Sent already, in batches."""
    prompt_tokens: int
    reply_tokens: int
    cost: float | None
    judge_tokens: int = 0
    judge_cost: float | None = None
    """It is part of `cost`."""
    lengths: list[LengthForecast]
    protocol: dict[str, Any]
    warnings: list[str]

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.reply_tokens

    def __str__(self) -> str:
        if self.batched and not self.samples:
            return f"Nothing to send: {self.batched:,} samples are in batches, and {self.done:,} are done."
        if not self.samples:
            return f"Nothing to run: all {self.done:,} samples are done."
        done = f" ({self.done:,} more are already done)" if self.done else ""
        done += f" ({self.batched:,} more are in batches)" if self.batched else ""
        left = [row.length for row in self.lengths if row.samples]
        lengths = ", ".join(format_length(length) for length in left if length != NO_CONTEXT)
        places = [f"at {lengths}"] if lengths else []
        if NO_CONTEXT in left:
            places.append("without documents")
        simulated = " Simulated." if self.protocol["simulated"] else ""
        price = "" if self.cost is None else f", at most {format_dollars(self.cost)}"
        tokens = f"about {format_tokens(self.tokens)} tokens"
        return f"{counted(self.samples, 'sample')} {' and '.join(places)}{done}: {tokens}{price}.{simulated}"

    def in_full(self) -> str:
        """What a dry run prints."""
        price = "" if self.judge_cost is None else f", {format_dollars(self.judge_cost)}"
        judge = [f"   judge: {format_tokens(self.judge_tokens)} tokens{price}"] if self.judge_tokens else []
        return "\n".join(map(str, [*self.lengths, *judge, self]))


class JointForecast(Forecast):
    """Of several models. The cost is of those that have a price."""

    models: dict[str, Forecast]
    failed: dict[str, str]
    """Why, by label."""
    guess: bool = Field(exclude=True)
    """Searches may take more."""

    def in_full(self) -> str:
        if not (self.samples or self.judge_tokens or self.guess):
            return str(self)

        def amount(part: Forecast) -> str:
            price = "" if part.cost is None else f", {format_dollars(part.cost)}"
            samples = "" if self.guess else f"{counted(part.samples, 'sample')}, "
            return f"{samples}{format_tokens(part.tokens)} tokens{price}"

        lines = [f"  {label}: {amount(part)}" for label, part in self.models.items()]
        unpriced = self.cost is not None and any(part.cost is None for part in self.models.values())
        total = f"In all, {'usually under' if self.guess else 'at most'} {amount(self)}"
        total += " for those with a price." if unpriced else "."
        return "\n".join([*lines, f"{total} Simulated." if self.protocol["simulated"] else total])


def joined(parts: Sequence[Forecast]) -> Forecast:
    """The sum. Its protocol has what is the same in all."""

    def total(each: Sequence[Forecast | LengthForecast]) -> dict[str, Any]:
        costs = [part.cost for part in each if part.cost is not None]
        counts = ("samples", "prompt_tokens", "reply_tokens")
        sums = {name: sum(getattr(part, name) for part in each) for name in counts}
        return sums | {"cost": sum(costs) if costs else None}

    rows = [row for part in parts for row in part.lengths]
    same = {
        name: value if all(part.protocol[name] == value for part in parts) else None
        for name, value in parts[0].protocol.items()
    }
    return Forecast(
        **total(parts),
        done=sum(part.done for part in parts),
        batched=sum(part.batched for part in parts),
        lengths=[
            LengthForecast(length=n, **total([row for row in rows if row.length == n]))
            for n in sorted({row.length for row in rows})
        ],
        protocol=same | {"simulated": any(part.protocol["simulated"] for part in parts)},
        warnings=list(dict.fromkeys(text for part in parts for text in part.warnings)),
    )


def forecast(plan: Plan, done: Done) -> Forecast:
    wanted = {cell: plan.wanted(*cell) for cell in plan.cells}
    priced = all(quota.price is not None for quota in plan.cells.values())
    rows = []
    for length in dict.fromkeys(length for _, length in plan.cells):
        cells = [
            (done.lacking(*cell, wanted[cell]), quota)
            for cell, quota in plan.cells.items()
            if cell[1] == length
        ]
        rows.append(
            LengthForecast(
                length=length,
                samples=sum(samples for samples, _ in cells),
                prompt_tokens=sum(samples * quota.most.prompt for samples, quota in cells),
                reply_tokens=sum(samples * quota.most.reply for samples, quota in cells),
                cost=sum(samples * (quota.price or 0) for samples, quota in cells) if priced else None,
            )
        )
    samples = sum(row.samples for row in rows)
    batched = sum(wanted.get(key[:2], 0) >> key.number & 1 for key in done.batched)
    return Forecast(
        samples=samples,
        done=sum(map(int.bit_count, wanted.values())) - samples - batched,
        batched=batched,
        prompt_tokens=sum(row.prompt_tokens for row in rows),
        reply_tokens=sum(row.reply_tokens for row in rows),
        cost=sum(row.cost or 0 for row in rows) if priced else None,
        lengths=rows,
        protocol=protocol_block(plan.asked),
        warnings=[*plan.asked.too_long.values(), *plan.asked.warnings],
    )


def confirm_cost(ahead: Forecast, budget: Budget, events: Events, *, paid: bool) -> bool:
    """Returns whether the user has agreed to a dear run."""
    share = min(1, (budget.tokens or ahead.tokens) / ahead.tokens)
    if ahead.cost is None:
        dear, question = (
            paid and share * ahead.tokens > _ASK_ABOVE_TOKENS,
            "The price of this run is not known.",
        )
    else:
        cost = min(share * ahead.cost, budget.dollars or ahead.cost)
        dear, question = cost > _ASK_ABOVE_DOLLARS, f"This run may cost {format_dollars(cost)}."
    if dear and not budget.agreed and not events.confirm(question):
        raise UsageError(
            f"{question} No sample was sent. Pass --yes to agree, or set --max-cost or --max-tokens."
        )
    return dear or budget.agreed
