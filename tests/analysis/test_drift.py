import math

import numpy as np
import pytest

from longrule.analysis.drift import divergence, measure, ranked
from longrule.core.backend import TokenChoice
from longrule.core.samples import Key


def step(a):
    top = {"a": math.log(a), "b": math.log(1 - a)}
    token = max(top, key=top.get)
    return TokenChoice(token, top[token], top)


def kl(p, q):
    return p * math.log(p / q) + (1 - p) * math.log((1 - p) / (1 - q))


def test_the_divergence_is_kl_for_whole_lists_and_never_above_it_for_their_tops():
    rng = np.random.default_rng(0)
    for noise in np.geomspace(0.01, 30, 50):
        logits = rng.normal(0, 4, 200)
        p, q = (row - np.logaddexp.reduce(row) for row in (logits, logits + rng.normal(0, noise, 200)))
        true = float(np.exp(p) @ (p - q))
        tops = lambda count: [{str(i): row[i] for i in np.argsort(-row)[:count]} for row in (p, q)]  # noqa: B023, E731
        assert divergence(*tops(200)) == pytest.approx(true)
        assert true / 10 < divergence(*tops(20)) <= true * (1 + 1e-9)


def test_lists_with_no_token_in_common_are_far_apart():
    assert divergence({"a": -0.01, "b": -9}, {"c": -0.01, "d": -9}) > 8


def test_the_step_where_replies_part_is_the_last_that_counts():
    key = Key("vt", 1024, 0)
    baseline, variant = [step(0.9), step(0.8), step(0.99)], [step(0.9), step(0.3), step(0.01)]
    (row,) = measure("v", "v", {key: baseline}, {key: variant}, None).lengths
    assert (row.drift, row.steps, row.parted) == (pytest.approx(kl(0.8, 0.3) / 2), 2, 1)


def test_a_variant_that_lacks_its_hardest_prompt_is_not_ranked_first():
    short, long = Key("vt", 1024, 0), Key("vt", 2048, 0)
    baseline = {short: [step(0.9)], long: [step(0.9)]}
    variants = {
        "lacking": {short: [step(0.9)]},
        "late": {short: [step(0.899)], long: [step(0.6)]},
        "same": baseline,
        "twin": baseline,
    }
    found = ranked([measure(label, label, baseline, replies, None) for label, replies in variants.items()])
    assert [(each.label, each.rank, each.drifts_from) for each in found] == [
        ("same", 1, None),
        ("twin", 1, None),
        ("late", 3, 2048),
        ("lacking", None, None),
    ]
