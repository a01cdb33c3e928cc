import making
import numpy as np
import pytest
from making import summary
from scipy.stats import binomtest

from longrule import scoring
from longrule.analysis.intervals import estimate
from longrule.analysis.summary import analyse
from longrule.core.errors import UsageError
from longrule.core.options import RuleOptions
from longrule.reports import phrases
from longrule.tasks.suites import RULER


@pytest.mark.parametrize(
    ("metric", "reply", "answers", "expected"),
    [
        ("any", "north harbour", ["North Harbour", "the harbour"], 1),
        ("all", "1234567", ["1234567"], 1),
        ("all", "The number is 1234567.", ["1234567"], 1),
        ("all", "**1234567**", ["1234567"], 1),
        ("all", "abcde, FGHIJ", ["ABCDE", "FGHIJ", "KLMNO", "PQRST"], 0.5),
        ("all", "", ["list"], 0),
        ("any", "north\tharbour", ["north harbour"], 0),
    ],
)
def test_metrics(metric, reply, answers, expected):
    assert scoring.score(metric, reply, answers) == expected


@pytest.mark.parametrize(("right", "n"), [(16, 25), (25, 25), (0, 4), (1, 1), (499, 500)])
def test_one_tasks_interval_is_clopper_pearson(right, n):
    exact = binomtest(right, n).proportion_ci()
    assert estimate([[1] * right + [0] * (n - right)]) == pytest.approx((right / n, exact.low, exact.high))


@pytest.mark.parametrize("samples", [1, 2, 5, 25])
@pytest.mark.parametrize("truth", [[0.99] * 13, [1] * 9 + [0.9, 0.8, 0.8, 0.55], [0.5] * 13])
def test_the_interval_of_a_mean_covers(samples, truth):
    rng = np.random.default_rng(samples)
    found = [estimate(rng.random((13, samples)) < np.array(truth)[:, None]) for _ in range(400)]
    assert np.mean([each.low <= np.mean(truth) <= each.high for each in found]) >= 0.93


@pytest.mark.parametrize(
    ("scores", "length", "allowed", "words"),
    [
        ((99, 95, 60), 8192, (8192, 8192), "8K"),
        ((99, 86, 60), 8192, (4096, 8192), "8K"),
        ((99, 95, 85), 8192, (8192, None), "8K"),
        ((99, 60, 95), 16384, (16384, None), "at least 16K but fails at 8K"),
        ((70, 60, 50), 0, (0, 0), "under 4K"),
        ((99, 95, None), None, (8192, None), "cannot be told"),
        ((99, None, 95), 16384, (16384, None), "at least 16K"),
    ],
)
def test_effective_length(scores, length, allowed, words):
    result = summary(dict(zip((4096, 8192, 16384), scores, strict=True)))
    assert (result.effective_length, result.effective_range, phrases.effective(result)) == (
        length,
        allowed,
        words,
    )
    assert (result.avg is None) == (None in scores)
    assert any("--rule relative" in warning for warning in result.warnings) == (length == 0)


def test_a_tie_fails():
    assert summary({4096: 90, 8192: 85.6}, samples=250).effective_length == 4096


def test_rules():
    curve = {4096: 82, 8192: 72, 16384: 60}
    assert (summary(curve, style="base").threshold, summary(curve, style="base").effective_length) == (
        79.4,
        4096,
    )
    assert (summary(curve, threshold=50).rule, summary(curve, threshold=50).effective_length) == (
        "custom",
        16384,
    )
    relative = summary(curve, rule="relative")
    assert (relative.threshold, relative.effective_length) == (69.7, 8192)
    assert summary({4096: 0, 8192: 0}, rule="relative").effective_length is None
    assert summary({4096: 90}, rule="relative").effective_length is None


def test_eight_tasks_are_partial_and_not_held_to_rulers_threshold():
    eight = [spec.name for spec in RULER[:8]]
    result = summary({4096: 90, 8192: 80}, tasks=eight)
    assert (result.rule, result.comparable, result.partial[0]) == ("relative", False, "8 of 13 tasks")
    with pytest.raises(UsageError, match="13 tasks"):
        summary({4096: 90}, tasks=eight, rule="ruler")


def test_only_8k_is_partial():
    result = summary({8192: 90})
    assert result.partial == ["not run at 4K, 16K, 32K, 64K, 128K"]
    assert "over 8K" in phrases.averages(result)


def test_a_missing_cell_leaves_its_length_without_a_score():
    run = making.manifest([4096], 3)
    result = analyse(
        run, making.records(run, lambda task, *_: None if task == "cwe" else True), RuleOptions()
    ).summary
    assert (result.lengths[0].score, result.avg, result.effective_length, result.complete) == (
        None,
        None,
        None,
        False,
    )
    assert {row.category: row.score for row in result.categories} == {
        "retrieval": 100,
        "tracing": 100,
        "aggregation": None,
        "qa": 100,
    }


def test_the_weakest_task_is_taken_at_the_first_length_that_fails():
    run = making.manifest([4096, 8192], 10)
    wrong = {("qa_2", 4096): 5, ("cwe", 8192): 10, ("vt", 8192): 9, ("fwe", 8192): 9}
    result = analyse(
        run, making.records(run, lambda t, n, i: i >= wrong.get((t, n), 0)), RuleOptions()
    ).summary
    assert (result.weakest.task, result.weakest.length, result.weakest.score) == ("cwe", 8192, 0)
