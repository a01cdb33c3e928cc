"""The chances of a wrong verdict that a search allows itself, and the promise that follows from them."""

from collections.abc import Sequence

_EACH = 0.1
_STRICT_PASSES, _STRICT_FAIL = 0.03, 0.02
_REFINING_SHARE = 0.2


def risks(length: int, candidates: Sequence[int], *, strict: bool, refine: int) -> tuple[float, float]:
    """Of a wrong pass, and of a wrong fail.

    Any wrong pass can lengthen the answer, so in a strict search the lengths divide that risk, with more
    for the costly ones. Only one wrong fail can shorten it, that of the longest length that should pass.
    """
    if not strict:
        return _EACH, _EACH
    if length not in candidates:
        return _STRICT_PASSES * _REFINING_SHARE / refine, _STRICT_FAIL * _REFINING_SHARE / refine
    kept = 1 - _REFINING_SHARE * (refine > 0)
    weight: float = length**0.5 / sum(each**0.5 for each in candidates)
    return kept * _STRICT_PASSES * weight, kept * _STRICT_FAIL


def guarantee(tolerance: float, *, strict: bool) -> str:
    points = f"{tolerance:g} point{'s' if tolerance != 1 else ''}"
    if strict:
        promise = (
            f"With at least {1 - _STRICT_PASSES - _STRICT_FAIL:.0%} confidence for the whole search, the answer "
            f"lies between the true effective lengths at {points} above and below the threshold."
        )
    else:
        promise = (
            f"A length {points} or more from the threshold has at most a {_EACH:.0%} chance of the wrong verdict, "
            f"and each end of an interval holds with {1 - _EACH:.0%} confidence."
        )
    return f"{promise} This excludes a length that runs out of samples, where the score alone decides."
