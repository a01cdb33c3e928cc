"""The gate's test on made-up scores. `make bench-gate` measures its error rates and its cost."""

import gzip
import json

import numpy as np
import pytest

from longrule.analysis.gate.planner import Gate, next_round
from longrule.analysis.gate.trial import Pair
from longrule.analysis.observations import Observation


def lookup(a, b):
    """From scores by task and sample."""
    return lambda draw: Pair(*(Observation.of([each[draw.task][draw.number]]) for each in (a, b)))


def harmed(share, seed, size=600):
    rng = np.random.default_rng(seed)
    return {"x": [1] * size, "y": [1] * size}, {"x": [1] * size, "y": (rng.random(size) >= 2 * share) * 1.0}


@pytest.mark.parametrize(("harm", "false"), [(0.15, "no worse"), (0.05, "worse")])
def test_false_verdicts_at_the_edges_are_rare_and_the_intervals_hold(harm, false):
    wrong = missed = 0
    for seed in range(150):
        gate = Gate({1: {"x": 600, "y": 600}}, margin=10, tolerance=5, seed=seed)
        gate.advance(lookup(*harmed(harm, seed)))
        low, high = gate.trials[0].interval()
        wrong, missed = wrong + (gate.verdict == false), missed + (not low <= -harm <= high)
    assert wrong <= 7
    assert missed <= 12


def test_the_verdict_does_not_depend_on_how_many_are_in_flight():
    paths = []
    for slots in 1, 64:
        gate, scores, known = Gate({n: {"x": 600, "y": 600} for n in (1, 2)}), lookup(*harmed(0.06, 0)), {}
        while draws := next_round(
            [t for t in gate.trials if t.is_open], slots, lambda d, k=known: d not in k
        ):
            known |= {draw: scores(draw) for draw in draws}
            gate.advance(known.get)
        paths.append([(trial.verdict, trial.seen) for trial in gate.trials])
    assert paths[0] == paths[1]
    assert [verdict for verdict, _ in paths[0]] == ["worse"] * 2


def test_real_harm_at_the_shortest_length_alone(shared):
    with gzip.open(shared / "reference/paired-outcomes.json.gz") as file:
        runs = json.load(file)
    a, b = (runs[f"Qwen--Qwen3-8B {name}"] for name in ("no_press_0.00", "filtering_zerofill_keydiff_0.75"))
    gate = Gate({int(n): dict.fromkeys(tasks, 500) for n, tasks in a.items()})
    gate.advance(lambda draw: lookup(a[str(draw.length)], b[str(draw.length)])(draw))
    assert [trial.verdict for trial in gate.trials] == ["worse", "no worse", "no worse"]


@pytest.mark.parametrize(
    ("lost", "gained", "margin", "verdict"),
    [(10, 0, 10, "no worse"), (11, 0, 10, "worse"), (25, 14, 10, "undecided"), (3, 0, 2, "undecided")],
)
def test_a_whole_bin_is_worse_only_beyond_chance(lost, gained, margin, verdict):
    same = [1] * (100 - lost - gained)
    a, b = {"x": same + [1] * lost + [0] * gained}, {"x": same + [0] * lost + [1] * gained}
    gate = Gate({1: {"x": 100}}, margin=margin, finite=[1])
    for side in a, b:
        np.random.default_rng(0).shuffle(side["x"])
    gate.advance(lookup(a, b))
    assert (gate.verdict, gate.trials[0].may_be_chance) == (verdict, verdict == "undecided")
