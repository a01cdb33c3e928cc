"""The chances of a wrong verdict that a search allows itself, and the promise that follows from them."""

from collections.abc import Sequence

from longrule.analysis.search.estimate import Goal

_EACH = 0.1
_STRICT_PASSES, _STRICT_FAIL = 0.03, 0.02
_REFINING_SHARE = 0.2


def risks(length: int, candidates: Sequence[int], goal: Goal, refine: int) -> tuple[float, float]:
    """Of a wrong pass, and of a wrong fail.

    Any wrong pass can lengthen the answer, so in a strict search the lengths divide that risk, with more
    for the costly ones. Only one wrong fail can shorten it, that of the longest length that should pass,
    unless a fail settles the longer lengths too.
    """
    if not goal.strict:
        return _EACH, _EACH
    if goal.only_longest:
        return _STRICT_PASSES + _STRICT_FAIL, _STRICT_PASSES + _STRICT_FAIL
    if length not in candidates:
        return _STRICT_PASSES * _REFINING_SHARE / refine, _STRICT_FAIL * _REFINING_SHARE / refine
    kept = 1 - _REFINING_SHARE * (refine > 0)
    weight: float = length**0.5 / sum(each**0.5 for each in candidates)
    return kept * _STRICT_PASSES * weight, kept * _STRICT_FAIL * (weight if goal.monotone else 1)


def guarantee(goal: Goal) -> str:
    points = f"{100 * goal.tolerance:g} point{'s' if goal.tolerance != 0.01 else ''}"
    if goal.strict and goal.only_longest:
        risk = _STRICT_PASSES + _STRICT_FAIL
        promise = f"If it is {points} or more from the threshold, the verdict is wrong at most {risk:.0%} of the time."
    elif goal.strict:
        promise = (
            f"With at least {1 - _STRICT_PASSES - _STRICT_FAIL:.0%} confidence for the whole search, the answer "
            f"lies between the true effective lengths at {points} above and below the threshold."
        )
    else:
        promise = (
            f"A length {points} or more from the threshold has at most a {_EACH:.0%} chance of the wrong verdict, "
            f"and each end of an interval holds with {1 - _EACH:.0%} confidence."
        )
    if goal.monotone:
        promise += " It is assumed that scores do not recover with length."
    return f"{promise} This excludes a length that runs out of samples, where the score alone decides."
