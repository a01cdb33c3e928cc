"""Tokens, cost and latency."""

from array import array
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from longrule.analysis.result import Usage
from longrule.core.records import Manifest, Record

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
        # A cache hit says nothing of the time that it takes to read the prompt.
        if record.first_token_seconds is not None and (record.cached_tokens or 0) < record.prompt_tokens / 2:
            self.first_token.append(record.first_token_seconds)
        self.concurrency = max(self.concurrency, record.in_flight)


def _percentile(parts: Sequence["array[float]"], share: float) -> float | None:
    # NumPy 1 widens the result and NumPy 2 does not, which would round a tie in two ways.
    return round(float(np.float32(np.percentile(np.concatenate(parts), share))), 4) if any(parts) else None


def usage_by_length(tallies: Mapping[tuple[str, int], UsageTally]) -> list[Usage]:
    lengths = sorted({length for _, length in tallies})
    rows = (_usage(length, [each for (_, at), each in tallies.items() if at == length]) for length in lengths)
    return [row for row in rows if row.replies]


def total_cost(usage: Sequence[Usage], manifest: Manifest) -> float | None:
    costs = [row.cost for row in usage if row.cost is not None]
    return sum(costs) + sum(session.setup_cost for session in manifest.sessions) if costs else None


def _usage(length: int, tallies: Sequence[UsageTally]) -> Usage:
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
