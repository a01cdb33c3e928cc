"""Tests of a mean that stay valid however often one looks at them.

A gambler starts with 1 and bets that the mean is above some value. If it is not, no bet is favourable,
and the chance that the wealth ever reaches 1 / risk is at most that risk (Ville's inequality).
A second gambler bets that the mean is below.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

ABOVE, BELOW = 0, 1
_SIGNS = np.array([[1.0], [-1.0]])
_MOST_AT_STAKE = 0.95
_LOSS_AVERSION = 0.5
"""A rare large loss costs more than its variance suggests, so stakes shrink with the worst case."""
_USUAL_GAP, _GAP_DOUBT = 0.035, 0.5
"""Most samples go to gaps of about this size, give or take this much in the logarithm."""
_LOG_CEILING = 300.0
"""The product of two wealths must not overflow."""


class Round(NamedTuple):
    """One batch. Only `values` depends on its draws."""

    values: Floats
    """A column for each draw: the least that it may be for ABOVE, and the most for BELOW.

    The two differ where a draw was lost. Its true value lies between, and the true values' average is unbiased.
    """
    lowest: float
    highest: float
    variance: float
    """A guess. It sizes the bets, so a poor one costs samples but not validity."""


class Bets:
    """Each gambler splits the money between stakes that suit `gaps`, the likely distances to the truth."""

    def __init__(self, nulls: Floats, gaps: Floats) -> None:
        """`nulls` has a row of values to bet against for ABOVE, and one for BELOW."""
        self._nulls, self._gaps = nulls, gaps
        self._split = np.full((2, len(gaps), 1), 1 / len(gaps))
        self._rounds: list[Round] = []
        self._logs = np.zeros((*nulls.shape, len(gaps)))
        self.wealth: Floats = np.ones(nulls.shape)

    def favour(self, below: float) -> None:
        """Before the first round, move the money toward the usual gap above, and this gap below."""
        assert not self._rounds
        expected = np.clip([[_USUAL_GAP], [below]], max(_USUAL_GAP, self._gaps[0]), self._gaps[-1])
        weights = np.exp(-0.5 * (np.log(self._gaps / expected) / _GAP_DOUBT) ** 2)
        self._split = (weights / weights.sum(axis=1, keepdims=True))[..., None]

    def play(self, played: Round) -> None:
        self._rounds.append(played)
        extremes = np.array([[played.lowest], [played.highest]])
        stakes = _stakes(self._gaps / played.variance, (_SIGNS * (self._nulls - extremes))[..., None])
        edges = _SIGNS[..., None] * (played.values[:, None] - self._nulls[..., None])
        self._logs += np.log1p(stakes[..., None] * edges[:, :, None]).sum(axis=-1)
        self.wealth = self._total(self._logs)

    def bounds(self, risks: tuple[float, float], span: tuple[float, float] = (0, 1)) -> tuple[float, float]:
        """The means in `span` that the same bets have not ruled out. Wealth is monotone in the null, so bisect."""
        sizes = [played.values.shape[1] for played in self._rounds]
        values = np.concatenate([played.values for played in self._rounds], axis=1)
        columns = np.repeat([played[1:] for played in self._rounds], sizes, axis=0).T
        extremes, wanted = columns[:2], self._gaps[:, None] / columns[2]
        out = np.array(span, dtype=float)[:, None]
        kept = out[::-1]
        for _ in range(14):
            nulls = (out + kept) / 2
            stakes = _stakes(wanted, (_SIGNS * (nulls - extremes))[:, None])
            logs = np.log1p(stakes * (_SIGNS * (values - nulls))[:, None]).sum(axis=-1)
            ruled_out = self._total(logs[:, None]) * np.array(risks)[:, None] >= 1
            out, kept = np.where(ruled_out, nulls, out), np.where(ruled_out, kept, nulls)
        return float(out[ABOVE, 0]), float(out[BELOW, 0])

    def _total(self, logs: Floats) -> Floats:
        total: Floats = (np.exp(np.minimum(logs, _LOG_CEILING)) @ self._split)[..., 0]
        return total


def _stakes(wanted: Floats, worst_loss: Floats) -> Floats:
    """No draw may bankrupt a gambler."""
    loss = np.maximum(worst_loss, 0)
    stakes: Floats = 1 / np.maximum(1 / wanted + _LOSS_AVERSION * loss, loss / _MOST_AT_STAKE)
    return stakes
