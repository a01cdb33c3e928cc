"""How often the 95% intervals hold the true value, and how often a verdict is false, by simulation.

It fails unless every kind of interval covers at least 93% of the time, averaged over its scenarios.
"""

import itertools
import sys
from typing import NamedTuple

import numpy as np

from longrule.analysis.comparison.verdicts import difference, verdict
from longrule.analysis.intervals import estimate

SAMPLES = (5, 25, 100)
TARGET = 93
# How many answers a sample has, for RULER's 13 tasks in order. More than one gives partial credit.
ANSWERS = (1, 1, 1, 1, 1, 1, 4, 4, 5, 10, 3, 1, 1)
# Shaped like published results: a strong model at 4K, a mid-sized one at 128K, and a very small one.
PROFILES = (
    (100, 100, 100, 100, 100, 100, 99.5, 100, 99, 99.5, 95, 90, 67),
    (100, 95, 97, 77, 68, 50, 76, 87, 81, 27, 90, 54, 42),
    (99, 95, 90, 50, 5, 1, 70, 50, 20, 3, 50, 15, 20),
)
CELL_SCORES = (1, 20, 50, 65, 80, 90, 95, 98, 99.5)
FLIP_RATES = (0.005, 0.03, 0.1, 0.3)
TOGETHER = 0.5
"""The share of samples whose answers are all found or all lost, as when a model loses the thread."""


class Row(NamedTuple):
    """In percent, or points. The false verdicts are the mean over the scenarios, then the worst."""

    kind: str
    samples: int
    coverage: float
    worst: float
    width: float
    false_worse: tuple[float, float] | None
    false_no_worse: tuple[float, float] | None


def draw(rng, tasks, trials, samples):
    """Scores by trial, task and sample. A task is its true score and its number of answers."""
    chance, answers = (np.array(part)[:, None] for part in zip(*tasks, strict=True))
    shape = (trials, len(tasks), samples)
    apart = rng.binomial(answers, chance / 100, shape) / answers
    return np.where(rng.random(shape) < TOGETHER, rng.random(shape) < chance / 100, apart)


def outcome(truth, intervals):
    _, low, high = np.array(intervals).T
    return [100 * np.mean((low <= truth) & (truth <= high)), np.mean(high - low)]


def unpaired(rng, suites, trials, samples):
    for tasks in suites:
        intervals = [100 * np.array(estimate(run)) for run in draw(rng, tasks, trials, samples)]
        yield outcome(np.mean([score for score, _ in tasks]), intervals)


def paired(rng, suites, trials, samples):
    """B draws a share of A's samples afresh: as well as A (noise), half as well, or always wrong."""
    for tasks, rate, skill in itertools.product(suites, FLIP_RATES, (1, 0.5, 0)):
        a = draw(rng, tasks, trials, samples)
        afresh = draw(rng, [(skill * score, answers) for score, answers in tasks], trials, samples)
        changes = np.where(rng.random(a.shape) < rate, afresh - a, 0)
        truth = rate * (skill - 1) * np.mean([score for score, _ in tasks])
        intervals = [difference(run, lengths=1) for run in changes]
        # With the margin at the true fall, any verdict is false: the hardest case for both.
        verdicts = np.array([verdict(interval, -truth) for interval in intervals])
        yield outcome(truth, intervals) + [100 * np.mean(verdicts == name) for name in ("worse", "no worse")]


def simulate(trials, seed=0):
    """`trials` for each paired scenario of 13 tasks. The cheaper scenarios get more."""
    rng = np.random.default_rng(seed)
    suites = [list(zip(profile, ANSWERS, strict=True)) for profile in PROFILES]
    cells = [[task] for task in itertools.product(CELL_SCORES, (1, 4, 10))]
    kinds = {
        "cell": (unpaired, cells, 3),
        "length": (unpaired, suites, 6),
        "paired, 1 task": (paired, [[(99, 1)], [(65, 1)], [(85, 5)]], 2),
        "paired, 13 tasks": (paired, suites, 1),
    }
    for (kind, (scenarios, tasks, times)), samples in itertools.product(kinds.items(), SAMPLES):
        covered, width, *false = np.array(list(scenarios(rng, tasks, times * trials, samples))).T
        rates = [(rate.mean(), rate.max()) for rate in false] or [None, None]
        yield Row(kind, samples, covered.mean(), covered.min(), width.mean(), *rates)


def main():
    print('| Interval | Samples | Covers | Worst case | Mean width | False "worse" | False "no worse" |')
    print("|---" * 7 + "|")
    rows = list(simulate(trials=200))
    for kind, samples, coverage, worst, width, *false in rows:
        rates = " | ".join(f"{rate[0]:.1f}% ({rate[1]:.1f}%)" if rate else "" for rate in false)
        print(f"| {kind} | {samples} | {coverage:.1f}% | {worst:.1f}% | {width:.1f} | {rates} |")
    return int(any(row.coverage < TARGET for row in rows))


if __name__ == "__main__":
    sys.exit(main())
