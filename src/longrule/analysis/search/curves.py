"""The model behind every guess: a curve's log-odds take a random walk, one step for each doubling of the length.

No verdict depends on it. Its constants were chosen on every second curve of RULER's leaderboard.
"""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from longrule.analysis.search.betting import Floats
from longrule.core.seeds import Rng

MODEL = "a falling random walk in log-odds"

_CURVES = 1000
_EDGES = np.sin(np.linspace(0, math.pi / 2, 321)) ** 2
"""Spaced so that a score's error spans as many states at any level."""
_SCORES = (_EDGES[1:] + _EDGES[:-1]) / 2
_ODDS, _EDGE_ODDS = (np.log(each / (1 - each)) for each in (_SCORES, _EDGES[1:-1]))
_START = ((0.9, 2.7, 0.45), (0.1, 1.0, 1.5))
"""The weight, centre and scale of logistic laws for the log-odds at the shortest length."""
_STEPS = ((0.8, 0.35, 0.02), (0.19, 1.5, 0.02), (0.01, 1.0, 1.0))
"""The weight, mean fall and mean rise of a step: a decline, a collapse, and anything else."""
_SUDDEN = ((0.1, 0.3), (0.1, 0.8))
"""Falls between two lengths, and the share of curves that cross anywhere between them, as at a cliff."""


class Seen(NamedTuple):
    """The mean at one length. The least and the most differ by what its lost samples may have scored."""

    least: float
    most: float
    worth: float
    """As much evidence as so many right-or-wrong samples."""


def _masses(below: Floats) -> Floats:
    return np.diff(below, prepend=0, append=1)


@lru_cache(maxsize=16)
def _step(doublings: float) -> Floats:
    """The chance of each next score, in a row for each present one."""
    change, below = _EDGE_ODDS - _ODDS[:, None], np.zeros((len(_ODDS), len(_EDGE_ODDS)))
    for weight, usual_fall, usual_rise in _STEPS:
        fall, rise = usual_fall * doublings, usual_rise * math.sqrt(doublings)
        tail = np.exp(-np.abs(change) / np.where(change < 0, fall, rise)) / (fall + rise)
        below += weight * np.where(change < 0, fall * tail, 1 - rise * tail)
    return np.maximum(_masses(below), 1e-30)


def _likelihood(seen: Seen | None) -> Floats:
    if seen is None:
        return np.ones(len(_SCORES))
    mean = _SCORES.clip(seen.least, seen.most).clip(1e-6, 1 - 1e-6)
    distance = mean * np.log(mean / _SCORES) + (1 - mean) * np.log((1 - mean) / (1 - _SCORES))
    weights: Floats = np.exp(-seen.worth * (distance - distance.min()))
    return weights


def _uniform(*purpose: str | int) -> Floats:
    return (Rng("curves", *purpose).permutation(_CURVES) + 0.5) / _CURVES


def likely_curves(lengths: Sequence[int], seen: Mapping[int, Seen]) -> Floats:
    """Equally likely curves, a row each, given what was seen. The same evidence gives the same curves."""
    steps = [_step(doublings) for doublings in np.diff(np.log2(lengths)).tolist()]
    start = sum(weight / (1 + np.exp((centre - _EDGE_ODDS) / scale)) for weight, centre, scale in _START)
    filtered = [_masses(np.asarray(start)) * _likelihood(seen.get(lengths[0]))]
    for step, length in zip(steps, lengths[1:], strict=True):
        filtered.append(filtered[-1] / filtered[-1].sum() @ step * _likelihood(seen.get(length)))
    states = np.zeros((len(lengths), _CURVES), dtype=int)
    for place in reversed(range(len(lengths))):
        onward = steps[place].T[states[place + 1]] if place < len(steps) else 1
        totals = np.atleast_2d(filtered[place] * onward).cumsum(axis=1)
        states[place] = (totals < _uniform(place)[:, None] * totals[:, -1:]).sum(axis=1)
    curves: Floats = _SCORES[states.T]
    return curves


def crossings(lengths: Sequence[int], curves: Floats, thresholds: Floats) -> Floats:
    """Where each curve is last above its threshold: 0 if nowhere, and infinite if at the longest length."""
    margins = curves - thresholds[:, None]
    found = np.where(margins[:, -1] > 0, math.inf, 0)
    # The shape between two lengths is not seen, so a straight line is only the middle guess.
    shape = _uniform("shape")
    bend, sudden = (shape / (1 - shape)) ** 0.3, _uniform("sudden")
    for place in reversed(range(len(lengths) - 1)):
        here = (found == 0) & (margins[:, place] > 0)
        before, after = margins[here, place], margins[here, place + 1]
        cliff = sudden[here] < np.interp(before - after, *_SUDDEN)
        way = np.where(cliff, shape[here], (before / (before - after)) ** bend[here])
        found[here] = lengths[place] * (lengths[place + 1] / lengths[place]) ** way
    return found
