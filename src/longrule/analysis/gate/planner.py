"""One variant against the baseline: which pairs to fetch next. That sets the cost, and never a verdict."""

import heapq
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from itertools import islice

from longrule.analysis.gate.result import Verdict, overall
from longrule.analysis.gate.trial import Lookup, PairedTrial
from longrule.analysis.search.trial import Draw

RISK = 0.025
"""Of a wrong "worse" at any length, and of a wrong "safe up to"."""
_SUSPECT = 8
"""A length that looks worse gets so many times its share, since it may settle the verdict."""
_FIRST_STOCK = 16
_ROUNDS = 8
"""A round fetches this fraction of the pairs that are still expected."""


class Gate:
    def __init__(
        self,
        most: Mapping[int, dict[str, int]],
        *,
        margin: float = 2,
        tolerance: float = 1,
        seed: int = 0,
        finite: Container[int] = (),
    ) -> None:
        """`most` has the number of draws that there are, by length and task. `finite` lengths have no others.

        Any wrong "worse" fails the variant, so the lengths divide that risk, with more for the costly ones.
        "Safe up to" needs every shorter length to pass, so its risk needs no dividing.
        """
        total = sum(most)
        self.trials = [
            PairedTrial(
                n, most[n], margin / 100, tolerance / 100, (RISK, RISK * n / total), seed, finite=n in finite
            )
            for n in sorted(most)
        ]

    @property
    def verdict(self) -> Verdict:
        return overall([trial.verdict for trial in self.trials])

    def advance(self, lookup: Lookup) -> None:
        for trial in self.trials:
            trial.advance(lookup)


def next_round(trials: Sequence[PairedTrial], slots: int, lacks: Callable[[Draw], bool]) -> list[Draw]:
    """Draws that some model `lacks`: enough to keep the slots busy, and few enough to stop soon."""
    size = max(slots, min((trial.pairs_to_go() for trial in trials), default=0) / _ROUNDS)
    return [draw for _, draw in islice(heapq.merge(*(_paced(trial, lacks) for trial in trials)), int(size))]


def _paced(trial: PairedTrial, lacks: Callable[[Draw], bool]) -> Iterator[tuple[float, Draw]]:
    """Lengths get pairs in proportion to their size, so harm at the top shows first."""
    urge = trial.length * (_SUSPECT if trial.looks_worse else 1)
    wanted = islice(enumerate(trial.ahead(), trial.pairs + 1), int(trial.pairs_to_go()))
    return ((place / urge, draw) for place, draw in wanted if lacks(draw))


def stock(trial: PairedTrial, *, growth: float = 2) -> list[Draw]:
    """What a baseline should answer ahead, if it is dear to load. It grows in steps, as early guesses are poor."""
    likely = min(1.3 * trial.pairs_to_go(), growth * max(trial.pairs, _FIRST_STOCK))
    return list(
        islice(trial.ahead(), int(max(likely, trial.pairs / 2)) + len(trial.batch) + 2 * len(trial.tasks))
    )
