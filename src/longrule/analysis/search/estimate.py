"""A best guess at where the score crosses the threshold, and at what a certified answer would cost."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from longrule.analysis.headline import RELATIVE_SHARE
from longrule.analysis.search.betting import Floats
from longrule.analysis.search.curves import MODEL, Seen, crossings, likely_curves
from longrule.core.records import GUESS_CONFIDENCE, Estimate

_RANGE = (0.5 - GUESS_CONFIDENCE / 2, 0.5, 0.5 + GUESS_CONFIDENCE / 2)
_EVIDENCE = 2.6
"""A length usually takes this times p(1 - p) / gap² draws. It is fitted to `make bench-budget`."""
_LUCK, _CLIMB = 2.0, 35
"""The most that luck changes the cost by, and prompts of the longest length that go to settled lengths."""
_STRICT, _RELATIVE = 2.0, 2.2
"""What each multiplies the tokens by, in `make bench-find`."""


class Goal(NamedTuple):
    """What a search must certify. Scores are 0 to 1, and a threshold of None is the relative rule."""

    threshold: float | None
    tolerance: float
    strict: bool = False
    monotone: bool = False
    only_longest: bool = False

    def thresholds(self, curves: Floats) -> Floats:
        return (
            RELATIVE_SHARE * curves[:, 0] if self.threshold is None else np.full(len(curves), self.threshold)
        )


def best_guess(
    lengths: Sequence[int],
    seen: Mapping[int, Seen],
    goal: Goal,
    certified: tuple[float, float] = (0, math.inf),
) -> tuple[Estimate, Floats]:
    """With the curves that it rests on. It stays between the `certified` lengths."""
    curves = likely_curves(lengths, seen)
    places = np.quantile(crossings(lengths, curves, goal.thresholds(curves)), _RANGE, method="nearest")
    places = places.clip(*certified)
    low, length, high = (round(min(place, lengths[-1])) for place in places.tolist())
    return Estimate(
        length=length, low=low, high=None if math.isinf(places[-1]) else high, model=MODEL
    ), curves


def draws_to_settle(curves: Floats, goal: Goal, least: int, most: int) -> Floats:
    """For each curve and length, from the start. `least` and `most` bound the draws of one length."""
    margins = curves - goal.thresholds(curves)[:, None]
    spread = np.maximum(curves * (1 - curves), 0.1)
    draws = _EVIDENCE * spread / (np.abs(margins) + goal.tolerance) ** 2
    draws *= (_STRICT if goal.strict else 1) * (_RELATIVE if goal.threshold is None else 1)
    places = np.arange(curves.shape[1])
    last_pass = np.where(margins > 0, places, -1).max(axis=1, keepdims=True)
    if goal.only_longest:
        return np.where(places == places[-1], draws.clip(least, most), 0)
    needed = (places >= last_pass) & ~(goal.monotone & (places > last_pass + 1))
    return np.where(needed, draws.clip(least, most), least * (places < last_pass))


def tokens_needed(lengths: Sequence[int], goal: Goal, least: int, most: int) -> Floats:
    """By each of many likely models, before any sample. Luck makes one search dearer than another."""
    tokens = draws_to_settle(likely_curves(lengths, {}), goal, least, most) @ np.array(lengths)
    luck = np.resize(np.geomspace(1 / _LUCK, _LUCK, 7), len(tokens))
    needed: Floats = tokens * luck + _CLIMB * (not goal.only_longest) * lengths[-1]
    return needed
