"""Twenty own questions asked ten times each, on simulated scores: intervals, and the advice on more questions.

Each question has its own chance of a right answer, from a Beta distribution. The lower `alike` is, the nearer
those lie to 0 or 1, and the less a repeat tells. The truth is the mean over all questions that could be asked.
"""

import sys
from itertools import product
from statistics import median

import numpy as np

from longrule.analysis.gate.planner import Gate
from longrule.analysis.gate.trial import Pair, PairedTrial
from longrule.analysis.intervals import estimate, paired_estimate
from longrule.analysis.observations import Observation, mean_score
from longrule.analysis.search import Search
from longrule.analysis.search.result import SearchResult
from longrule.analysis.settling import questions_to_find
from longrule.analysis.tally import CellTally

QUESTIONS, REPEATS, RUNS, TARGET = 20, 10, 2000, 94
rng = np.random.default_rng(0)


def chances(mean: float, alike: float, count: int = QUESTIONS) -> np.ndarray:
    return rng.beta(alike * mean, alike * (1 - mean), count)


def asked(chance: np.ndarray) -> np.ndarray:
    return (rng.random((REPEATS, len(chance))) < chance).astype(float)


def coverage(mean: float, alike: float) -> np.ndarray:
    """Of a score, of a paired loss of a fifth of it, and of the score if each repeat counted."""
    hits = np.zeros(3)
    for _ in range(RUNS):
        right = asked(chance := chances(mean, alike))
        cell = CellTally(right.size, dict(enumerate(right.ravel().tolist())), questions=QUESTIONS)
        score = mean_score([cell.observations().values()])
        change = paired_estimate([(asked(chance * (1 - chances(0.2, alike))) - right).mean(axis=0)])
        naive = estimate([right.ravel()])
        hits += (
            score.low <= 100 * mean <= score.high,
            change.low <= -0.2 * mean <= change.high,
            naive.low <= mean <= naive.high,
        )
    return 100 * hits / RUNS


def gated(pairs: list[Pair], most: int) -> PairedTrial:
    gate = Gate({4096: {"own_qa": most}})
    gate.advance(lambda draw: pairs[draw.number])
    return gate.trials[0]


def advice(harm: float) -> tuple[float, float]:
    """The medians of the further questions that an undecided gate asks for, and of those that it then takes."""
    said, taken = [], []
    for _ in range(100):
        chance = chances(0.85, 0.5, 3000)
        scores = asked(chance).mean(axis=0), asked(chance * (1 - harm)).mean(axis=0)
        pairs = [Pair(Observation(a, a, a), Observation(b, b, b)) for a, b in zip(*scores, strict=True)]
        if (trial := gated(pairs, QUESTIONS)).verdict == "undecided":
            said.append(trial.pairs_to_go())
            taken.append(gated(pairs, len(pairs)).pairs - QUESTIONS)
    return median(said), median(taken)


def searched(scores: dict[int, np.ndarray], threshold: float | None, most: int) -> SearchResult:
    search = Search(["own_qa"], scores, threshold=threshold, most_per_cell=most)
    while draw := search.next():
        search.add(draw, float(scores[draw.length][draw.number]))
    return search.result()


def search_advice(score: float, threshold: float | None) -> tuple[float, float]:
    """Likewise for a search whose shorter length scores 0.9."""
    said, taken = [], []
    for _ in range(60):
        chance = chances(0.9, 0.5, 1500)
        scores = {4096: asked(chance).mean(axis=0), 8192: asked(chance * score / 0.9).mean(axis=0)}
        found = searched(scores, threshold, QUESTIONS)
        if (row := found.lengths[1]).ran_out:
            said.append(questions_to_find(row.score, found.threshold, 1, QUESTIONS) or np.inf)
            taken.append(searched(scores, threshold, len(chance)).lengths[1].observations - QUESTIONS)
    return median(said), median(taken)


def main() -> bool:
    print(" mean  alike   score  paired  repeats as questions")
    rows = []
    for mean, alike in product((0.1, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99), (0.05, 0.5, 2, 20)):
        rows.append(coverage(mean, alike))
        print(f"{mean:5} {alike:6}", *(f"{share:7.1f}" for share in rows[-1]))
    least = np.min(rows, axis=0)
    print("least       ", *(f"{share:7.1f}" for share in least), f" (target {TARGET})")
    for harm in (0, 0.1, 0.2):
        print(
            "A gate, {:.0%} harm: asks for {:.0f} more questions, and takes {:.0f}".format(
                harm, *advice(harm)
            )
        )
    for score, threshold in product((0.9, 0.65), (80, None)):
        said, taken = search_advice(score, threshold)
        print(
            f"A search, {score:.0%} against {threshold or 'relative'}: asks for {said:.0f}, and takes {taken:.0f}"
        )
    return bool(least[:2].min() >= TARGET)


if __name__ == "__main__":
    sys.exit(not main())
