"""How many more observations would settle what is open, if they behave as those so far did."""

import math
from collections.abc import Callable, Mapping
from functools import partial

from longrule.analysis.headline import RELATIVE_SHARE, above
from longrule.analysis.observations import Score
from longrule.analysis.result import Summary
from longrule.analysis.tally import Tallies, score_of
from longrule.core.lengths import format_length
from longrule.core.records import Finding, Manifest
from longrule.core.text import counted

_MOST = 10_000
"""More than this many more is no practical advice."""
_EVIDENCE = math.log(40)


def rounded_up(count: float) -> int:
    """To two figures."""
    step: int = 10 ** max(0, len(str(math.ceil(count))) - 2)
    return math.ceil(count / step) * step


def fewest_more(have: int, decides: Callable[[float], bool]) -> int | None:
    """`decides` is given how many times as many there would be. None if no practical number does."""
    if not decides(1 + _MOST / have):
        return None
    too_few, enough = 0, _MOST
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if decides(1 + middle / have) else (middle, enough)
    return rounded_up(enough)


def questions_advice(have: int, needs: Mapping[int, int | None]) -> list[str]:
    """`needs` has the further questions that each open length needs."""
    if not needs:
        return []
    amounts = [f"{format_length(n)} about {more:,} more" for n, more in needs.items() if more]
    where = ", ".join(map(format_length, needs))
    text = f"With {counted(have, 'question')}, it cannot be told whether {where} would pass, and repeats will not help."
    if amounts:
        text += f" If new questions score alike, {', '.join(amounts).replace(' about', ' needs about', 1)}."
    if close := [format_length(n) for n, more in needs.items() if not more]:
        text += f" No practical number would settle {', '.join(close)}: the score is too near the threshold."
    return [text]


def more_questions(manifest: Manifest, cells: Tallies, summary: Summary) -> list[str]:
    """For the lengths that the range of a finished run's effective length leaves open."""
    tasks, (shortest, longest) = list(manifest.grid), summary.effective_range
    if not (
        summary.complete and summary.effective_length is not None and manifest.questions.keys() >= {*tasks}
    ):
        return []
    first = manifest.lengths[0]
    have = min(len(cells[task, first].observations()) for task in tasks)
    if have < min(manifest.questions.values()):
        return []  # the file has more, or they share haystacks

    def settles(length: int, times: float) -> bool:
        score, base = score_of(cells, tasks, length, times), score_of(cells, tasks, first, times)
        assert score and base
        fixed = Score.exactly(summary.threshold or 0)
        threshold = base.times(RELATIVE_SHARE) if summary.rule == "relative" else fixed
        return above(score.low, threshold.high) or not above(score.high, threshold.low)

    needs = {
        length: fewest_more(have, partial(settles, length))
        for length in manifest.lengths
        if shortest < length and (longest is None or length <= longest) and not settles(length, 1)
    }
    return questions_advice(have, needs)


def more_questions_to_find(manifest: Manifest, found: Finding) -> list[str]:
    """For the lengths at which a search has asked every question."""
    have = sum(manifest.questions.get(task, 0) for task in found.tasks)
    needs = {
        row.length: questions_to_find(row.score or 0, found.threshold or 0, found.tolerance, have)
        for row in found.lengths
        if row.ran_out and row.observations == have and row.length > found.effective_range[0]
    }
    return questions_advice(have, needs)


def questions_to_find(score: float, threshold: float, tolerance: float, have: int) -> int | None:
    """In points. The logarithm of a gambler's wealth grows by about the Kullback-Leibler divergence a draw."""
    null = threshold - tolerance if score > threshold else threshold + tolerance
    p, q = (min(max(value / 100, 0.001), 0.999) for value in (score, null))
    gain = p * math.log(p / q) + (1 - p) * math.log((1 - p) / (1 - q))
    if gain * (have + _MOST) <= _EVIDENCE:
        return None
    return rounded_up(max(_EVIDENCE / gain - have, have / 2))
