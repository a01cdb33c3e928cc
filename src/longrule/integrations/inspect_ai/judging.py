"""Which replies are scored, and how scores add up. Nothing here needs Inspect."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean


def count_fault(counted: int, expected: int, *, padded: bool) -> str | None:
    """Why the server's count of the prompt's tokens forbids a score. `padded`: it counts a whole batch's width."""
    allowed = 32 + 0.02 * expected
    # Servers cut at a power of two, where an honest count that is short has no reason to lie.
    at_a_usual_limit = counted >= 500 and abs(counted - 2 ** round(math.log2(counted))) <= 4
    if counted < expected - (8 if at_a_usual_limit else allowed):
        return (
            "The server read fewer tokens than were sent. Raise its context length and turn its truncation off, "
            "or name the model's own tokenizer."
        )
    if counted > expected + allowed and not padded:
        return (
            "The server read more tokens than were sent, so the length is wrong. Name the model's own tokenizer "
            "and send no system message. `longrule run` can also measure a model whose tokenizer is not public."
        )
    return None


def table(
    scores: Iterable[tuple[str, int, float]], tasks: Sequence[str], lengths: Sequence[int]
) -> dict[str, float]:
    """Avg, each length and each cell. A mean that lacks one of its parts is NaN, as it would be of easier work."""
    found: dict[tuple[str, int], list[float]] = defaultdict(list)
    for task, length, score in scores:
        found[task, length].append(score)
    cells = {(task, length): fmean(found[task, length] or [math.nan]) for length in lengths for task in tasks}
    means = {str(length): fmean(cells[task, length] for task in tasks) for length in lengths}
    named = {f"{task}@{length}": score for (task, length), score in cells.items()}
    return {"avg": fmean(means.values()), **means, **named}
