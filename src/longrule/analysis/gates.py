"""`--fail-under`: a bar for the user's CI."""

from longrule.analysis.ranking.result import Place
from longrule.analysis.result import Summary
from longrule.core.lengths import format_length
from longrule.core.options import RuleOptions


def is_score(bar: float) -> bool:
    """Any other bar is a length."""
    return bar <= 100


def unmet(summary: Summary | Place, options: RuleOptions) -> str | None:
    """Why the result is under the bar, if it is. A figure that cannot be told does not clear it."""
    reasons = []
    for bar in options.fail_under or ():
        if is_score(bar):
            least, most = summary.avg_range or (summary.avg, summary.avg)
            if least is None or least < bar:
                found = "has no value" if least is None else f"is {least:.2f}"
                if least != most:
                    found += f" to {most:.2f}, by what the unscored samples would have scored"
                reasons.append(f"Avg {found}, and --fail-under asks for {bar:g}.")
        elif (length := summary.effective_length) is None or length < bar:
            found = "cannot be told" if length is None else f"is {format_length(length) if length else 0}"
            if length is None and (most := summary.effective_range[1]) is not None and most < bar:
                found = f"is under {format_length(int(bar))}"
            found = f"was tested only up to {format_length(length)}" if length and summary.at_least else found
            reasons.append(
                f"The effective length {found}, and --fail-under asks for {format_length(int(bar))}."
            )
    return " ".join(reasons) or None
