"""A best guess in words."""

from collections.abc import Sequence

from longrule.core.lengths import format_length
from longrule.core.records import Estimate

NOT_REACHED = "not reached"


def _roughly(tokens: int) -> str:
    if tokens < 1024:
        return str(round(tokens, -1))
    return f"{tokens / 1024:.2g}K" if tokens < 10 * 1024 else f"{tokens / 1024:.0f}K"


def guessed(estimate: Estimate, lengths: Sequence[int]) -> str:
    """As: about 40K (26K to 61K)."""
    under, longest = f"under {format_length(lengths[0])}", lengths[-1]

    def place(tokens: int) -> str:
        return under if not tokens else format_length(tokens) if tokens in lengths else _roughly(tokens)

    if estimate.length == longest:
        middle = f"{place(longest)} or more"
    else:
        middle = f"about {place(estimate.length)}" if estimate.length else under
    if estimate.low == longest or estimate.high == 0:
        return middle
    high = f"over {place(longest)}" if estimate.high is None else place(estimate.high)
    return f"{middle} ({place(estimate.low)} to {high})"
