"""RULER's headline figures, from one score a length."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from longrule.analysis.observations import Score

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
    fails_at: tuple[int, ...] = ()
    """Shorter lengths that fail."""
    depends_on_unscored: tuple[int, ...] = ()
    """Lengths that pass or fail by what their unscored samples would have scored, or the threshold's."""

    def fields(self) -> dict[str, Any]:
        """As a result names them."""
        return {
            "effective_length": self.length,
            "effective_range": (self.shortest, self.longest),
            "at_least": self.at_least,
            "fails_at": list(self.fails_at),
            "depends_on_unscored": list(self.depends_on_unscored),
        }


UNTOLD = Effective(None, 0, None)


def effective_length(curve: Mapping[int, Score | None], threshold: Score, *, sure: int = 0) -> Effective:
    """The longest length above the threshold, even if a shorter one fails.

    A length without a score may pass, as may one whose unscored samples could lift it. Either leaves the answer
    open if it lies beyond the longest that passes. `sure` is a length that passes by definition, as the shortest
    does under the relative rule.
    """
    scored = {length: score for length, score in curve.items() if score is not None}
    passing = {n for n, score in scored.items() if n == sure or above(score.least, threshold.most)}
    failing = {n for n, score in scored.items() if n != sure and not above(score.most, threshold.least)}
    passes = max(passing, default=0)
    shortest = max((n for n, score in scored.items() if above(score.low, threshold.high)), default=0)
    longest = max(
        (n for n, score in curve.items() if not score or above(score.high, threshold.low)), default=0
    )
    open_ended = any(length > passes for length in curve.keys() - failing) or not scored
    return Effective(
        length=None if open_ended else passes,
        shortest=max(shortest, sure),
        longest=None if longest == max(curve, default=0) else max(longest, sure),
        at_least=not open_ended and passes == max(curve),
        fails_at=tuple(sorted(n for n in failing if n < passes)),
        depends_on_unscored=tuple(sorted(scored.keys() - passing - failing)),
    )
