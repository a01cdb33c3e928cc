"""How often the planner of `gate` is right and what it spends: on simulated scores, then on real outcomes."""

import argparse
import gzip
import json
import sys
from typing import NamedTuple

import numpy as np
from find import ANSWERS, CONCURRENCY, LENGTHS, REFERENCE, TASKS, read, task_means

from longrule.analysis.gate.planner import Gate, next_round
from longrule.analysis.gate.trial import Pair
from longrule.analysis.observations import Observation

MARGIN, TOLERANCE, MOST = 2, 1, 2000
LLAMA_8B = np.array([95.5, 93.8, 91.6, 87.4, 84.7, 77.0])
"""Llama 3.1 8B, from RULER's leaderboard."""
HARMED = [TASKS.index(f"niah_multikey_{number}") for number in (1, 2, 3)]


class Case(NamedTuple):
    flips: float
    """The share of samples whose score changes, as often up as down."""
    harm: tuple[float, ...] = (0,) * 6
    """In points, by length."""
    target: float = float("inf")
    """Millions of the variant's tokens."""
    edge: bool = False
    whole: bool = False
    """A flip of one answer of several counts for less, so more of them flip."""


def at_the_top(points):
    return 0, 0, 0, 0, points / 2, points


CASES = {
    "identical replies": Case(0, target=40),
    "1% flips": Case(0.01, target=55),
    "3% flips": Case(0.03, target=90),
    "5% flips": Case(0.05, target=125),
    "harm of 3": Case(0.03, at_the_top(3), 185),
    "harm of 5": Case(0.03, at_the_top(5), 65),
    "harm of 15": Case(0.03, at_the_top(15), 17),
    "harm of 5 at 16K only": Case(0.03, (0, 0, 5, 0, 0, 0), 90),
    "3% whole flips": Case(0.03, whole=True),
    "5% whole flips": Case(0.05, whole=True),
    "edge: harm of 1 at every length": Case(0.03, (1,) * 6, edge=True),
    "edge: harm of 3 at 128K only": Case(0.03, (0, 0, 0, 0, 0, 3), edge=True),
}


def simulated(case, means, rng):
    """Both models' scores, by length, task and sample. A problem keeps its luck at every length."""
    parts = np.array([ANSWERS[task] for task in TASKS])[:, None]
    luck, second, redrawn, harmed = rng.random((4, len(TASKS), MOST))
    for row, harm in zip(means, case.harm, strict=True):
        # A score is the mean of `parts` answers: a whole number of them, with the rest by luck.
        baseline, other = (np.floor(row[:, None] * parts + each) / parts for each in (luck, second))
        changes = (baseline - other) ** 2 if case.whole else baseline != other
        variant = np.where(redrawn < case.flips / np.mean(changes), other, baseline)
        variant[HARMED] *= harmed[HARMED] >= harm / 100 * len(TASKS) / row[HARMED].sum()
        yield baseline, variant


def run(scores, tasks, seed, *, fail_fast=True):
    """The gate and the variant's tokens, with every request paid for that was sent."""
    most = {length: dict.fromkeys(tasks, both[0].shape[1]) for length, both in scores.items()}
    gate, fetched = Gate(most, margin=MARGIN, tolerance=TOLERANCE, seed=seed), {}
    while not (fail_fast and gate.verdict == "worse"):
        trials = [trial for trial in gate.trials if trial.is_open]
        if not (draws := next_round(trials, CONCURRENCY, lambda draw: draw not in fetched)):
            break
        for draw in draws:
            a, b = (each[tasks.index(draw.task), draw.number] for each in scores[draw.length])
            fetched[draw] = Pair(Observation(a, a, a), Observation(b, b, b))
        gate.advance(fetched.get)
    return gate, sum(draw.length for draw in fetched)


def measure(title, seeds):
    case, profiles = CASES[title], np.array([scores for _, scores in read("per-task.csv", TASKS)])
    verdicts, tokens, seeds = [], [], max(1, seeds // 3 if case.whole else seeds)
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        means = task_means(LLAMA_8B, "published", rng.choice(profiles, 2), rng)
        while case.harm[-1] / 100 * len(TASKS) > means[-1, HARMED].sum():  # too little to lose
            means = task_means(LLAMA_8B, "published", rng.choice(profiles, 2), rng)
        gate, spent = run(dict(zip(LENGTHS, simulated(case, means, rng), strict=True)), TASKS, seed)
        verdicts.append(gate.verdict)
        tokens.append(spent / 1e6)
    truth = "worse" if max(case.harm) > MARGIN else "no worse"
    right, open_ = (100 * verdicts.count(verdict) / seeds for verdict in (truth, "undecided"))
    false = 100 - right - open_
    met = (false <= 3.5 if case.edge else right >= 97) and np.mean(tokens) <= case.target
    target = f"{case.target}M" if case.target < float("inf") else ""
    cells = (
        title + " (MISSED)" * (not met),
        seeds,
        f"{right:.1f}%",
        f"{false:.1f}%",
        f"{np.mean(tokens):.1f}M",
        target,
    )
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    return met


def replay(shuffles):
    """Each real variant against its model's baseline, beside what all 500 samples of each task say."""
    with gzip.open(REFERENCE / "paired-outcomes.json.gz") as file:
        runs = json.load(file)
    print(
        "\n| Baseline | Variant | Length | All 500 | Gate | Pairs | Shuffled orders that agree |\n"
        + "|---" * 7
        + "|"
    )
    agree = True
    for model in dict.fromkeys(name.split()[0] for name in runs):
        names = [name for name in runs if name.startswith(model)]
        base = next((name for name in names if "no_press" in name), names[0])
        for name in (name for name in names if name != base):
            tasks = list(next(iter(runs[base].values())))
            scores = {
                int(n): tuple(np.array([runs[each][n][task] for task in tasks]) for each in (base, name))
                for n in runs[name]
            }
            orders = [
                np.arange(500),
                *(np.random.default_rng(seed).permutation(500) for seed in range(shuffles)),
            ]
            gates = [
                run(
                    {n: (a[:, order], b[:, order]) for n, (a, b) in scores.items()},
                    tasks,
                    seed,
                    fail_fast=False,
                )[0]
                for seed, order in enumerate(orders)
            ]
            for first, *others in zip(*(gate.trials for gate in gates), strict=True):
                a, b = scores[first.length]
                whole = 100 * float((b - a).mean())
                truth = (
                    None if abs(whole + MARGIN) < TOLERANCE else "worse" if whole < -MARGIN else "no worse"
                )
                agree &= truth in (None, first.verdict)
                share = (
                    f"{np.mean([each.verdict == truth for each in others]):.0%}" if truth else "in tolerance"
                )
                cells = (
                    base,
                    name.split()[1],
                    first.length,
                    f"{whole:+.2f}",
                    first.verdict,
                    first.pairs,
                    share,
                )
                print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    return agree


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=300, help="runs of each case")
    parser.add_argument("--cases", nargs="+", choices=[*CASES, "replay"], default=[*CASES, "replay"])
    options = parser.parse_args()
    print("| Case | Runs | Right | False | Mean tokens | Target |\n" + "|---" * 6 + "|")
    met = [measure(title, options.seeds) for title in options.cases if title in CASES]
    if "replay" in options.cases:
        met.append(replay(max(1, options.seeds // 15)))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
