"""What a capped `find` tells: its best guess against the true crossing, on simulated scores.

It drives the real planner, and fails if a target is missed at 8M tokens.
"""

import argparse
import math
import sys

import numpy as np
from find import LENGTHS, TASKS, THRESHOLD, Mode, Model, cases, run, task_means

from longrule.analysis.search.ease import EASE
from longrule.analysis.search.estimate import Goal, tokens_needed

CAPS = (2e6, 8e6, 32e6)
TARGET_CAP, MOST_APART, LEAST_COVERED = 8e6, 2.6, 80


def straight_crossing(curve):
    """Between two lengths, the score is taken to be linear in the logarithm of the length."""
    last = max((place for place, score in enumerate(curve) if score > THRESHOLD), default=None)
    if last is None or last == len(curve) - 1:
        return 0 if last is None else math.inf
    return LENGTHS[last] * 2 ** ((curve[last] - THRESHOLD) / (curve[last] - curve[last + 1]))


def drawn(mode, seeds, parity=None):
    for place, (_, curve, seed, model) in enumerate(cases(mode, seeds)):
        if parity in (None, place // seeds % 2):
            yield seed, model, straight_crossing(curve)


def shaped(shape, seeds):
    """Curves with a formula, whose crossing may lie anywhere between two lengths."""
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        crossing, top, floor = 2 ** rng.uniform(12.2, 17.5), rng.uniform(90, 99), rng.uniform(0, 70)
        ratios = np.array(LENGTHS) / crossing
        if shape == "cliff":
            curve = np.where(ratios < 1, top, floor)
        elif shape == "logistic":
            odds = (top - THRESHOLD) / (THRESHOLD - floor)
            curve = floor + (top - floor) / (1 + odds * ratios ** rng.uniform(0.7, 3))
        else:
            curve = top - (top - THRESHOLD) * ratios ** rng.uniform(0.4, 2)
        model = Model(task_means(curve.clip(0.5), "random", None, rng), False, EASE, rng)
        yield seed, model, crossing if crossing < LENGTHS[-1] else math.inf


CURVES = {
    "published, tuned on": lambda seeds: drawn(Mode(), seeds, 0),
    "published, held out": lambda seeds: drawn(Mode(), seeds, 1),
    "random": lambda seeds: drawn(Mode("falling", "random"), 10 * seeds),
    "dips, held out": lambda seeds: drawn(Mode("dipping", "random"), 10 * seeds),
    "cliffs": lambda seeds: shaped("cliff", 20 * seeds),
    "power laws": lambda seeds: shaped("power", 20 * seeds),
    "logistic, held out": lambda seeds: shaped("logistic", 20 * seeds),
}


def measure(title, cap, seeds):
    rows = []
    for seed, model, truth in CURVES[title](seeds):
        result = run(model, Mode(), seed, cap).search.result()
        low, high = (
            result.estimate.low,
            result.estimate.high or (0 if result.estimate.high == 0 else math.inf),
        )
        # An open end counts as one doubling past the lengths that were tested.
        apart = min(max(high, LENGTHS[0]), 2 * LENGTHS[-1]) / max(low, LENGTHS[0] / 2)
        rows.append((low <= truth <= high, apart, result.effective_length is not None))
    covered, apart, settled = np.array(rows).T
    # The guess assumes a falling curve. The dips show what it is worth where that is false.
    aimed = cap == TARGET_CAP and not title.startswith("dips")
    met = not aimed or (100 * covered.mean() >= LEAST_COVERED and np.median(apart) <= MOST_APART)
    cells = [title + " (MISSED)" * (not met), f"{cap / 1e6:g}M", f"{len(rows):,}", f"{covered.mean():.0%}"]
    print("| " + " | ".join([*cells, f"{np.median(apart):.2f}", f"{settled.mean():.0%}"]) + " |", flush=True)
    return met


def settling(seeds):
    """The same search, stopped at the cap and run to its end."""
    ratios = []
    for (seed, model, _), (_, again, _) in zip(drawn(Mode(), seeds), drawn(Mode(), seeds), strict=True):
        capped = run(model, Mode(), seed, TARGET_CAP)
        told = capped.search.result().estimate.tokens_to_settle
        if told and (more := run(again, Mode(), seed).tokens - capped.tokens) > 0:
            ratios.append(more / told)
    low, middle, high = np.quantile(ratios, [0.1, 0.5, 0.9])
    print(
        f"\nSettling took a median of {middle:.2f} times what was told; 80% took {low:.2f} to {high:.1f} times."
    )


def promises(seeds):
    """What `find --dry-run` says that a budget buys, beside what the published curves get."""
    print("\n| Tolerance | Budget | Promised | Settled |\n" + "|---" * 4 + "|")
    for points in (1, 3):
        needs = tokens_needed(LENGTHS, Goal(THRESHOLD / 100, points / 100), len(TASKS), 500 * len(TASKS))
        took = np.array(
            [run(model, Mode(tolerance=points), seed).tokens for seed, model, _ in drawn(Mode(), seeds)]
        )
        for cap in (8e6, 32e6, 128e6):
            print(f"| {points} | {cap / 1e6:g}M | {np.mean(needs <= cap):.0%} | {np.mean(took <= cap):.0%} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20, help="runs for each published curve")
    seeds = parser.parse_args().seeds
    print("| Curves | Cap | Runs | Range holds the crossing | Ends apart | Settled |\n" + "|---" * 6 + "|")
    met = [
        measure(title, cap, seeds)
        for title in CURVES
        for cap in (CAPS if title == "published, held out" else [TARGET_CAP])
    ]
    settling(seeds // 4)
    promises(seeds // 4)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
