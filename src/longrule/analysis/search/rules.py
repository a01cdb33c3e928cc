"""What a length is tested against: a fixed threshold, or a share of the shortest length's score."""

import numpy as np

from longrule.analysis.headline import RELATIVE_SHARE
from longrule.analysis.search.betting import ABOVE, BELOW, Bets, Floats
from longrule.analysis.search.trial import Trial

_BASE_SCORES = np.linspace(0, 1, 401)
_FLOOR, _FLOOR_EVIDENCE = 0.1, 10
_ALONE = 0.03
"""Of the money, for each bet on one length alone. In a product, one side's losses can swamp the other's gains."""


def _gaps(tolerance: float) -> Floats:
    """From the width of the undecided zone, where the samples go, to a collapse."""
    smallest = max(2 * tolerance, 0.01)
    return np.geomspace(smallest, max(0.24, 2 * smallest), 7)


class FixedRule:
    base = None
    is_baseless = False

    def __init__(self, threshold: float, tolerance: float) -> None:
        self.threshold = threshold
        self.bars = threshold, threshold
        self._nulls = np.array([[threshold - tolerance], [threshold + tolerance]])
        self._gaps = _gaps(tolerance)

    def bets(self) -> Bets:
        return Bets(self._nulls, self._gaps)

    def evidence(self, trial: Trial) -> tuple[float, float]:
        """The wealth won by betting on a pass, and on a fail."""
        return float(trial.bets.wealth[ABOVE, 0]), float(trial.bets.wealth[BELOW, 0])


class RelativeRule:
    """The base's true score is unknown, so a verdict must hold for every value that it could have.

    For each, the wealth won at the length multiplies that won against this value of the base. The values
    are cut into steps, and each factor takes the end of the step that is worse for it.
    """

    def __init__(self, base: Trial, tolerance: float) -> None:
        self.base = base
        thresholds = RELATIVE_SHARE * _BASE_SCORES
        self._nulls = np.array([thresholds[1:] - tolerance, thresholds[:-1] + tolerance])
        self._gaps = _gaps(tolerance)

    @staticmethod
    def base_bets(tolerance: float) -> Bets:
        # The base is cheap and gets more samples, so it can rule out smaller gaps.
        return Bets(np.array([_BASE_SCORES[1:], _BASE_SCORES[:-1]]), _gaps(tolerance) / 2)

    @property
    def is_baseless(self) -> bool:
        """Near 0, a share of the base's score tells nothing, and would take nearly every sample to test."""
        under_the_floor = self.base.bets.wealth[BELOW, _BASE_SCORES.searchsorted(_FLOOR)] >= _FLOOR_EVIDENCE
        return self.base.outcome == "unmeasured" or bool(under_the_floor)

    @property
    def threshold(self) -> float:
        return RELATIVE_SHARE * (self.base.guess.mean if self.base.score is None else self.base.score)

    @property
    def bars(self) -> tuple[float, float]:
        """The threshold for a pass, and for a fail, whatever the base's lost samples would have scored."""
        return RELATIVE_SHARE * self.base.most, RELATIVE_SHARE * self.base.least

    def bets(self) -> Bets:
        return Bets(self._nulls, self._gaps)

    def evidence(self, trial: Trial) -> tuple[float, float]:
        own, base = trial.bets.wealth, self.base.bets.wealth
        least = ((1 - 3 * _ALONE) * own * base[::-1] + _ALONE * (own + base.sum(axis=0))).min(axis=1)
        return float(least[ABOVE]), float(least[BELOW])
