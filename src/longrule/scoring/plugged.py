"""A metric from another package, named by an entry point in `longrule.metrics`."""

from collections.abc import Callable, Sequence

from longrule.core import registry
from longrule.core.errors import LongruleError, UsageError, first_line


def load(metric: str) -> Callable[[str, tuple[str, ...]], float]:
    if metric not in registry.names("metrics"):
        raise UsageError(
            f"The metric {metric!r} is not installed. Install the package of the task that uses it, and repeat "
            "the command: scores are worked out from the stored replies. If the task is yours, name its scoring "
            "function with an entry point in longrule.metrics, and set the task's `metric` to that name."
        )
    function: Callable[[str, tuple[str, ...]], float] = registry.load("metrics", metric)
    return function


def score(metric: str, reply: str, answers: Sequence[str]) -> float:
    function = load(metric)
    # Thinking that was cut off leaves a blank, which no metric may credit.
    if not reply.strip():
        return 0.0
    try:
        value = float(function(reply, tuple(answers)))
    except Exception as error:  # another package's code can fail in any way
        raise LongruleError(
            f"The metric {metric!r} failed on the reply {reply[:80]!r}: {first_line(error)}. "
            "Have it return a number from 0 to 1 for any text."
        ) from error
    if not 0 <= value <= 1:
        raise LongruleError(
            f"The metric {metric!r} gave {value:g} for the reply {reply[:80]!r}. Have it return from 0 to 1."
        )
    return value
