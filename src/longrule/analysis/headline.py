"""RULER's headline figures, from one score a length."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from longrule.analysis.intervals import Estimate

# Llama-2-7B at 4K, from Hsieh et al. 2024. The categories are published apart, and do not recombine.
THRESHOLDS = {
    "chat": {"all": 85.6, "retrieval": 96.9, "tracing": 89.7, "aggregation": 84.8, "qa": 49.7},
    "base": {"all": 79.4, "retrieval": 90.9, "tracing": 58.8, "aggregation": 73.1, "qa": 48.6},
}
RELATIVE_SHARE = 0.85


def averages(scores: Sequence[float]) -> tuple[float, float, float]:
    """Avg, wAvg (inc) and wAvg (dec) of scores in order of length."""
    weights = range(1, len(scores) + 1)

    def weighted(values: Sequence[float]) -> float:
        return sum(weight * value for weight, value in zip(weights, values, strict=True)) / sum(weights)

    return sum(scores) / len(scores), weighted(scores), weighted(scores[::-1])


def above(score: float, threshold: float) -> bool:
    """A tie fails, whichever way the floating-point sum fell."""
    return score > threshold + 1e-9


@dataclass(frozen=True)
class Effective:
    length: int | None
    """0 if no length passes; None if it cannot be told."""
    shortest: int
    longest: int | None
    at_least: bool = False


def effective_length(
    curve: Mapping[int, Estimate | None], threshold: Estimate, *, sure: int = 0
) -> Effective:
    """The longest length above the threshold, even if a shorter one fails.

    A length without a score may pass, so one beyond the longest that does leaves the answer open.
    `sure` is a length that passes by definition, as the shortest does under the relative rule.
    """
    scored = {length: score for length, score in curve.items() if score is not None}
    passes = max((n for n, score in scored.items() if above(score.mean, threshold.mean)), default=0)
    shortest = max((n for n, score in scored.items() if above(score.low, threshold.high)), default=0)
    longest = max(
        (n for n, score in curve.items() if not score or above(score.high, threshold.low)), default=0
    )
    open_ended = any(length > passes for length in curve.keys() - scored.keys()) or not scored
    return Effective(
        length=None if open_ended else passes,
        shortest=max(shortest, sure),
        longest=None if longest == max(curve, default=0) else max(longest, sure),
        at_least=not open_ended and passes == max(curve),
    )
