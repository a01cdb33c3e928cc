"""How often the planner of `find` is right and what it saves, on simulated scores.

It replays the published curves, then random ones, and fails if a target is missed.
"""

import argparse
import csv
import heapq
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from longrule.analysis.headline import RELATIVE_SHARE, above
from longrule.analysis.search import Search
from longrule.analysis.search.ease import EASE
from longrule.core.lengths import STANDARD_LENGTHS as LENGTHS

REFERENCE = Path(__file__).resolve().parents[2] / "shared" / "reference"
THRESHOLD, CONCURRENCY = 85.6, 16
# How many answers a sample of each task has. More than one gives partial credit.
ANSWERS = {f"niah_{kind}_{number}": 1 for kind in ("single", "multikey") for number in (1, 2, 3)}
ANSWERS |= {"niah_multivalue": 4, "niah_multiquery": 4, "vt": 5, "cwe": 10, "fwe": 3, "qa_1": 1, "qa_2": 1}
TASKS = list(ANSWERS)
FULL_PROTOCOL = 500 * len(TASKS) * sum(LENGTHS)
ANSWER_CORRELATION = 0.3
"""Between the answers of one sample: a model that loses one is likelier to lose the others."""
HAYSTACK_CORRELATION, CACHED_PRICE = 0.1, 0.1


class Mode(NamedTuple):
    curves: str = "published"
    profile: str = "published"
    sharing: bool = False
    strict: bool = False
    relative: bool = False
    monotone: bool = False
    up_to: bool = False
    tolerance: float = 1
    write_price: float = 1
    """Of a shared haystack, the first time."""
    paired: bool = False
    lost: float = 0
    """The share of the wrong replies that get no score."""
    scale: float = 1
    """Multiplies the seeds: more near a target, and fewer for a slow mode."""
    right: float = 97
    """The targets: percent of all runs, percent on the worst curve, and the median saving."""
    worst: float = 0
    saving: float = 0
    millions: float = float("inf")
    """The most tokens, for the median curve."""


SHARED = {"monotone": True, "sharing": True, "write_price": 1.25}
MODES = {
    "default": Mode(worst=90, saving=55),
    "equally weak": Mode(profile="equal", scale=0.05),
    "sharing": Mode(sharing=True, scale=0.5, saving=80),
    "strict": Mode(strict=True, scale=0.05, saving=28),
    "monotone": Mode(monotone=True, scale=0.5, millions=26),
    "monotone, sharing": Mode(**SHARED, scale=0.5, millions=21),
    "monotone, sharing, tolerance 3": Mode(**SHARED, tolerance=3, scale=0.5, millions=9),
    "up to 128K": Mode(up_to=True, scale=0.05),
    "random": Mode("falling", "random"),
    "random, monotone": Mode("falling", "random", monotone=True, scale=3, millions=26),
    "random, monotone, sharing": Mode("falling", "random", **SHARED, millions=21),
    "random, monotone, sharing, tolerance 3": Mode("falling", "random", **SHARED, tolerance=3, millions=9),
    "paired, monotone": Mode("falling", "random", paired=True, monotone=True),
    "dips, monotone": Mode("dipping", "random", monotone=True, scale=0.25, right=0),
    "dips": Mode("dipping", "random", scale=0.5),
    "relative": Mode("falling", "random", relative=True, scale=0.25),
    "paired": Mode("falling", "random", paired=True, scale=3),
    "paired, relative": Mode("falling", "random", relative=True, paired=True, scale=0.125),
    "flat": Mode("flat", "random", scale=0.125, right=0),
    "flat, strict": Mode("flat", "random", scale=0.5, strict=True, right=95),
    "flat, strict, paired": Mode("flat", "random", scale=0.5, strict=True, paired=True, right=95),
    "lost, at 83": Mode("83", lost=0.3, scale=0.5, right=90),
    "lost, at the edge": Mode("84.59", lost=0.3, scale=0.5, right=90),
    "a few lost": Mode("falling", lost=0.02, scale=0.5, right=90),
}


def read(name, columns):
    with (REFERENCE / name).open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if all(row[str(column)] for column in columns)]
    return [(row["model"], np.array([float(row[str(column)]) for column in columns])) for row in rows]


def random_curve(kind, rng):
    if kind == "flat":
        # The worst case: every length is just outside the tolerance, and each is a chance to err.
        return np.full(len(LENGTHS), THRESHOLD - 1.01)
    if kind[0].isdigit():
        return np.array([float(kind)] + [0.0] * (len(LENGTHS) - 1))
    falls = rng.exponential(rng.uniform(0.3, 3), len(LENGTHS)) * 1.6 ** np.arange(len(LENGTHS))
    curve = rng.uniform(86, 99) - falls.cumsum() + rng.normal(0, 0.7, len(LENGTHS))
    if kind == "dipping":
        dip = rng.integers(len(LENGTHS) - 1)
        curve[dip] = rng.uniform(60, 84)
        curve[rng.integers(dip + 1, len(LENGTHS))] = rng.uniform(87, 94)
    return curve.clip(0, 99.5)


def ease(profiles):
    """As the planner's own figures were made."""
    odds = logit(profiles.clip(0.2, 99.8) / 100).mean(axis=0)
    return dict(zip(TASKS, (odds - odds.mean()).round(1).tolist(), strict=True))


def task_means(curve, kind, profiles, rng):
    """By length and task. One profile turns into another along the curve, its odds moved to each mean."""
    if kind == "equal":
        return np.repeat(curve[:, None] / 100, len(TASKS), axis=1)
    if kind == "random":
        first, last = rng.normal(0, rng.uniform(0.3, 3), (2, len(TASKS)))
    else:
        first, last = logit(profiles.clip(0.2, 99.8) / 100)
    odds = np.linspace(first, last, len(curve))
    shift, step = np.zeros((len(curve), 1)), 16.0
    for _ in range(22):
        shift += step * np.sign(curve[:, None] / 100 - expit(odds + shift).mean(axis=1, keepdims=True))
        step /= 2
    return expit(odds + shift)


def questions(task, length):
    if task == "qa_2":
        return max(1, min(6, length // 8192))
    return 6 if task in ("qa_1", "niah_multikey_2", "niah_multikey_3") else 1


class Model:
    """Draws each cell's scores from a beta-binomial distribution."""

    def __init__(self, means, sharing, prior, rng):
        self.means, self.sharing, self.prior, self.rng = means.clip(1e-9, 1 - 1e-9), sharing, prior, rng
        self.stock = {}

    def questions(self, task, length):
        return questions(task, length) if self.sharing else 1

    def cost(self, task, length):
        return length * (1 + CACHED_PRICE * (self.questions(task, length) - 1))

    def score(self, task, length, number):
        if not (stock := self.stock.get((task, length))):
            mean = self.means[LENGTHS.index(length), TASKS.index(task)]
            parts, correlation = ANSWERS[task], ANSWER_CORRELATION
            if self.questions(task, length) > 1:
                parts, correlation = questions(task, length), HAYSTACK_CORRELATION
            size = 1 / correlation - 1
            chances = mean if parts == 1 else self.rng.beta(mean * size, (1 - mean) * size, 32)
            stock = self.stock[task, length] = (self.rng.binomial(parts, chances, 32) / parts).tolist()
        return stock.pop()


class PairedModel(Model):
    """Each length asks the same problems, and here a problem keeps all of its luck."""

    def score(self, task, length, number):
        if (luck := self.stock.get((task, number))) is None:
            own, copies = self.rng.random((2, ANSWERS[task]))
            shared = copies < ANSWER_CORRELATION**0.5
            luck = self.stock[task, number] = np.where(shared, self.rng.random(), own).tolist()
        mean = self.means.item(LENGTHS.index(length), TASKS.index(task))
        return sum(each < mean for each in luck) / len(luck)


class Run(NamedTuple):
    search: Search
    tokens: float
    busy: float
    """The share of the server's slots in use, over the whole search."""


def run(model, mode, seed, budget=float("inf")):
    """A request is paid for when it is sent. It takes a time in proportion to its cost, give or take half."""
    search = Search(
        TASKS,
        LENGTHS,
        threshold=None if mode.relative else THRESHOLD,
        tolerance=mode.tolerance,
        monotone=mode.monotone,
        only_longest=mode.up_to,
        strict=mode.strict,
        seed=seed,
        concurrency=CONCURRENCY,
        cost=model.cost,
        questions=model.questions,
        ease=model.prior,
    )
    flying, tokens, now, work, stopped = [], 0.0, 0.0, 0.0, False
    paces = model.rng.uniform(0.5, 1.5, 101).tolist()
    while True:
        while not stopped and len(flying) < CONCURRENCY and (draw := search.next()):
            cost = model.cost(draw.task, draw.length)
            cost += (mode.write_price - 1) * draw.length * (model.questions(draw.task, draw.length) > 1)
            if not (stopped := tokens + cost > budget):
                paces.append(paces.pop(0))
                tokens, work = tokens + cost, work + cost * paces[0]
                heapq.heappush(flying, (now + cost * paces[0], draw))
        if not flying:
            return Run(search, tokens, work / now / CONCURRENCY)
        now, draw = heapq.heappop(flying)
        score = model.score(*draw)
        search.add(draw, None if mode.lost and score < 1 and model.rng.random() < mode.lost else score)


def right_answers(curve, mode):
    threshold = RELATIVE_SHARE * curve[0] if mode.relative else THRESHOLD
    return [
        max((length for length, score in zip(LENGTHS, curve, strict=True) if above(score, edge)), default=0)
        for edge in (threshold + mode.tolerance, threshold - mode.tolerance)
    ]


def cases(mode, seeds):
    """A name, a curve, a seed and a model for each run. A random curve is used once."""
    rows = read("per-task.csv", TASKS)
    profiles = np.array([scores for _, scores in rows])
    families = np.array([name.split("-")[0] for name, _ in rows])
    assert ease(profiles) == EASE
    named = read("leaderboard.csv", LENGTHS) if mode.curves == "published" else [(None, None)] * 2
    for place, (name, published) in enumerate(named):
        for seed in range(place * seeds, (place + 1) * seeds):
            rng = np.random.default_rng(seed)
            curve = random_curve(mode.curves, rng) if published is None else published
            ends, prior = rng.integers(len(profiles), size=2), EASE
            if mode.profile == "published":
                # The planner's prior comes from these same rows, so it must not know the models that it meets.
                prior = ease(profiles[~np.isin(families, families[ends])])
            means = task_means(curve, mode.profile, profiles[ends], rng)
            model = (PairedModel if mode.paired else Model)(means, mode.sharing, prior, rng)
            yield f"{name} ({place + 1})" if name else seed, curve, seed, model


def equal_grid(right, seeds):
    """The fewest samples a cell with which a plain grid is right as often, on the published curves."""
    parts = np.array([ANSWERS[task] for task in TASKS])
    spread = (1 + (parts - 1) * ANSWER_CORRELATION) / parts
    runs = []
    for _, curve, _, model in cases(Mode(), seeds):
        deviation = np.sqrt((model.means * (1 - model.means)) @ spread) / len(TASKS)
        runs.append(
            (curve, 100 * deviation * model.rng.normal(size=len(LENGTHS)), *right_answers(curve, Mode()))
        )
    curves, errors, shortest, longest = map(np.array, zip(*runs, strict=True))
    for samples in range(1, 501):
        found = np.where(curves + errors / samples**0.5 > THRESHOLD, LENGTHS, 0).max(axis=1)
        if 100 * np.mean((shortest <= found) & (found <= longest)) >= right:
            break
    return samples


def measure(title, seeds):
    """Print a row of the table, and say whether it meets its targets."""
    mode, rights, tokens, busy = MODES[title], {}, {}, []
    for name, curve, seed, model in cases(mode, max(1, int(seeds * mode.scale))):
        done = run(model, mode, seed)
        shortest, longest = right_answers(curve, mode)
        found = done.search.effective_length
        # Where the lost replies could change the answer, none is the right one.
        good = mode.lost > 0.1 if found is None else shortest <= found <= longest
        if mode.up_to:
            good = done.search.result().holds in (shortest == LENGTHS[-1], longest == LENGTHS[-1])
        rights.setdefault(name, []).append(good)
        tokens.setdefault(name, []).append(done.tokens)
        busy.append(done.busy)
    rates = {name: 100 * np.mean(runs) for name, runs in rights.items()}
    right, worst = np.mean(list(rates.values())), min(rates, key=rates.get)
    savings = [FULL_PROTOCOL / np.mean(runs) for runs in tokens.values()]
    grid = np.quantile(np.concatenate(list(tokens.values())), 0.9) / (len(TASKS) * sum(LENGTHS))
    millions = FULL_PROTOCOL / np.median(savings) / 1e6
    met = right >= mode.right and rates[worst] >= mode.worst
    met = met and np.median(savings) >= mode.saving and millions <= mode.millions
    cells = [
        title + " (MISSED)" * (not met),
        f"{len(busy):,}",
        f"{right:.1f}%",
        f"{rates[worst]:.1f}%, {worst}" if mode.worst else "",
        f"{millions:.1f}M",
        f"{np.median(savings):.1f}x",
        f"{min(savings):.0f}x to {max(savings):.0f}x",
        f"{grid:.0f}",
        f"{np.mean(busy):.0%}",
    ]
    print("| " + " | ".join(cells) + " |", flush=True)
    if title == "default":
        samples = equal_grid(right, seeds)
        ratio = np.median(savings) * samples / 500
        print(f"| a grid as often right: {samples} a cell, {ratio:.1f} times the tokens |", flush=True)
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--seeds", type=int, default=200, help="runs for each published curve, in the default mode"
    )
    parser.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    options = parser.parse_args()
    print(
        "| Mode | Runs | Right | Worst curve | Median tokens | Saving | Range | Grid, 90% under | Slots busy |"
    )
    print("|---" * 9 + "|")
    met = [measure(title, options.seeds) for title in options.modes]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
