"""Tokens, cost and latency."""

from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from longrule.analysis.result import Usage
from longrule.core.records import Record

_SUMMED = ("prompt_tokens", "counted_tokens", "cached_tokens", "output_tokens", "thinking_tokens")


@dataclass
class UsageTally:
    sums: Counter[str] = field(default_factory=Counter)
    cost: float | None = None
    seconds: "array[float]" = field(default_factory=lambda: array("f"))
    first_token: "array[float]" = field(default_factory=lambda: array("f"))
    concurrency: int = 0

    def add(self, record: Record) -> None:
        if record.problem and record.finish is None:
            return  # no reply came
        for name in _SUMMED:
            self.sums[name] += getattr(record, name) or 0
        self.sums["replies"] += 1
        self.sums["unchecked"] += record.counted_tokens is None
        if record.cost is not None:
            self.cost = (self.cost or 0) + record.cost
        if record.seconds is not None:
            self.seconds.append(record.seconds)
        if record.first_token_seconds is not None:
            self.first_token.append(record.first_token_seconds)
        self.concurrency = max(self.concurrency, record.in_flight)


def _percentile(parts: Sequence["array[float]"], share: float) -> float | None:
    return round(float(np.percentile(np.concatenate(parts), share)), 4) if any(parts) else None


def usage_of(length: int, tallies: Sequence[UsageTally]) -> Usage:
    sums = sum((each.sums for each in tallies), Counter[str]())
    costs = [each.cost for each in tallies if each.cost is not None]
    seconds = [each.seconds for each in tallies]
    return Usage(
        length=length,
        replies=sums["replies"],
        prompt_tokens=sums["prompt_tokens"],
        counted_tokens=None if sums["unchecked"] else sums["counted_tokens"],
        unchecked=sums["unchecked"],
        cached_tokens=sums["cached_tokens"],
        output_tokens=sums["output_tokens"],
        thinking_tokens=sums["thinking_tokens"],
        cost=sum(costs) if costs else None,
        seconds_median=_percentile(seconds, 50),
        seconds_p95=_percentile(seconds, 95),
        first_token_median=_percentile([each.first_token for each in tallies], 50),
        concurrency=max((each.concurrency for each in tallies), default=0),
    )
