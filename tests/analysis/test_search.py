import random
from collections import Counter

import numpy as np
import pytest

from longrule.analysis.search import Draw, Search
from longrule.analysis.search.allocation import belief, profiles
from longrule.analysis.search.betting import ABOVE, BELOW, Bets, Round
from longrule.analysis.search.estimate import Goal
from longrule.analysis.search.risks import risks
from longrule.analysis.search.rules import FixedRule
from longrule.analysis.search.trial import Trial
from longrule.core.seeds import Rng

TASKS = ["a", "b", "c", "d"]
FALLING = {1024: 0.99, 2048: 0.95, 4096: 0.6, 8192: 0.3}


def model(curve, seed=0):
    """Right or wrong, and the same whenever the draw is asked."""
    mean = curve if callable(curve) else curve.get
    return lambda draw: float(random.Random(f"{seed}{draw}").random() < mean(draw.length))


def drive(search, score, pick=lambda flying: 0):
    """Answer until the search is over. Returns the draws, and the most that were in flight."""
    flying, sent, most = [], [], 0
    while True:
        while draw := search.next():
            flying.append(draw)
            sent.append(draw)
        if not flying:
            return sent, most
        most = max(most, len(flying))
        draw = flying.pop(pick(flying))
        search.add(draw, score(draw))


def find(curve, score=None, *, threshold=80, seed=0, **options):
    search = Search(TASKS, curve, threshold=threshold, seed=seed, **options)
    drive(search, score or model(curve, seed))
    return search.result()


def verdicts(result):
    return {row.length: row.verdict for row in result.lengths}


@pytest.mark.parametrize("means", [[0.85] * 4, [1, 1, 0.95, 0.45], [0.99, 0.99, 0.99, 0.02]])
def test_bets_against_the_true_mean_rarely_win(means):
    means, rng, runs = np.array(means), np.random.default_rng(0), 200
    won = np.zeros(2)
    for seed in range(runs):
        trial = Trial(
            1,
            TASKS,
            [1, 1, 2, 4],
            [1, 6, 1, 6],
            [2, 0, 0, -2],
            FixedRule(means.mean(), 0).bets(),
            Rng(seed),
            500,
        )
        trial.bets.favour(below=0.08)
        peak = np.ones(2)
        for _ in range(20):
            batch = trial.plan(means.mean(), 0.03, 100)
            scores = rng.random(len(batch.picks)) < means[batch.picks]
            batch.scores.update(zip(batch.draws, (([float(s)], ()) for s in scores), strict=True))
            trial.absorb(batch)
            peak = np.maximum(peak, trial.bets.wealth[:, 0])
        won += peak >= 5
    assert 0 < won.max() / runs <= 1 / 5


def test_a_batch_is_a_fair_bet_however_wrong_the_forecast():
    means, wealth = np.array([1, 1, 0.9, 0.3]), []
    rng = np.random.default_rng(0)
    for seed in range(2000):
        trial = Trial(1, TASKS, [1] * 4, [1] * 4, [0] * 4, FixedRule(means.mean(), 0).bets(), Rng(seed), 500)
        trial.guess = belief(
            np.array([[20.0] * 4, [8, 15, 20, 20], [0] * 4]), profiles(np.zeros(4)), np.full(4, 20.0)
        )
        trial.sums[0] = trial.observations = 1
        batch = trial.plan(0.8, 0.03, 100)
        scores = rng.random(len(batch.picks)) < means[batch.picks]
        batch.scores.update(zip(batch.draws, (([float(s)], ()) for s in scores), strict=True))
        trial.absorb(batch)
        wealth.append(trial.bets.wealth[:, 0])
    assert (np.mean(wealth, axis=0) <= 1 + 3 * np.std(wealth, axis=0) / len(wealth) ** 0.5).all()


@pytest.mark.parametrize("worst", [-2.0, 3.0])
def test_no_draw_bankrupts_a_gambler_and_wealth_is_monotone_in_the_null(worst):
    bets = Bets(np.tile(np.linspace(-0.1, 1.1, 25), (2, 1)), np.array([0.02, 0.24]))
    bets.play(Round(np.array([[worst, 0.5, worst]] * 2), -2, 3, variance=1e-9))
    assert (bets.wealth > 0).all()
    assert (np.diff(bets.wealth[ABOVE]) < 0).all()
    assert (np.diff(bets.wealth[BELOW]) > 0).all()


@pytest.mark.parametrize(("mean", "wrong"), [(0.75, "pass"), (0.85, "fail")])
def test_a_length_at_the_edge_of_the_tolerance_keeps_the_promise(mean, wrong):
    rows = [find({1024: mean}, seed=seed, tolerance=5).lengths[0] for seed in range(150)]
    assert np.mean([row.verdict == wrong for row in rows]) <= 0.1
    assert np.mean([row.low > 100 * mean for row in rows]) <= 0.1
    assert np.mean([row.high < 100 * mean for row in rows]) <= 0.1


def test_the_relative_rule_allows_for_the_noise_of_its_base():
    curve = {1024: 0.6, 2048: 0.85 * 0.6 - 0.1}
    found = [find(curve, threshold=None, tolerance=10, seed=seed).effective_length for seed in range(50)]
    assert found.count(2048) <= 5


@pytest.mark.parametrize("refine", [0, 1, 8])
@pytest.mark.parametrize("monotone", [False, True])
def test_a_strict_search_risks_a_twentieth_in_all(refine, monotone):
    lengths, goal = list(FALLING), Goal(0.8, 0.01, strict=True, monotone=monotone)
    passes, fails = np.array([risks(n, lengths, goal, refine) for n in lengths]).T
    between = sum(sum(risks(3000 + n, lengths, goal, refine)) for n in range(refine))
    assert passes.sum() + (fails.sum() if monotone else fails.max()) + between == pytest.approx(0.05)


@pytest.mark.parametrize("concurrency", [1, 16])
def test_a_monotone_search_always_ends_in_an_answer(concurrency):
    curve = {1024: 0.83, 2048: 0.82, 4096: 0.8, 8192: 0.6}
    for seed in range(30):
        found = find(curve, seed=seed, monotone=True, tolerance=8, concurrency=concurrency)
        assert found.effective_length is not None
        assert found.estimate.low >= found.effective_range[0]


def test_it_finds_the_bracket_and_strict_takes_more_samples():
    plain, strict = find(FALLING), find(FALLING, strict=True)
    for result in plain, strict:
        assert (result.effective_length, result.effective_range) == (2048, (2048, 2048))
        assert (result.finished, result.too_close, result.at_least) == (True, False, False)
    assert sum(row.observations for row in plain.lengths) < sum(row.observations for row in strict.lengths)


@pytest.mark.parametrize(("mean", "length", "span"), [(1, 8192, (8192, None)), (0, 0, (0, 0))])
def test_every_length_or_none_passes(mean, length, span):
    result = find(dict.fromkeys(FALLING, mean))
    assert (result.effective_length, result.effective_range, result.at_least) == (length, span, bool(mean))


@pytest.mark.parametrize("options", [{"threshold": 80}, {"threshold": None}, {"threshold": 80, "refine": 2}])
def test_the_order_of_replies_changes_nothing(options):
    score = model(lambda length: 0.95 if length < 3000 else 0.6)

    def flaky(draw):
        return None if draw.number % 7 == 3 else score(draw)

    results = []
    for pick in (lambda flying: 0, lambda flying: -1, lambda flying: len(flying) // 2):
        search = Search(TASKS, FALLING, concurrency=12, **options)
        drive(search, flaky, pick)
        results.append(search.result())
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("concurrency", [1, 3, 16])
def test_it_fills_the_servers_slots_and_no_more(concurrency):
    sent, most = drive(Search(TASKS, FALLING, threshold=80, concurrency=concurrency), model(FALLING))
    assert (most, len(set(sent))) == (concurrency, len(sent))


def test_it_does_not_run_far_ahead_of_a_slow_reply():
    search = Search(TASKS, FALLING, threshold=80, concurrency=8)
    search.next()
    sent, _ = drive(search, model(FALLING))
    assert (len(sent) <= 16, search.result().finished, search.effective_length) == (True, False, None)


def losing(score, share, which, seed=0):
    """So many of the replies that would have scored `which` get no score."""

    def answer(draw):
        found = score(draw)
        return None if found == which and random.Random(f"lost{seed}{draw}").random() < share else found

    return answer


@pytest.mark.parametrize(("mean", "which", "wrong"), [(0.75, 0, "pass"), (0.85, 1, "fail")])
def test_the_promise_holds_whatever_the_lost_samples_would_have_scored(mean, which, wrong):
    share = 0.1 / abs(1 - which - mean)
    rows = [
        find(
            {1024: mean}, losing(model({1024: mean}, seed), share, which, seed), seed=seed, tolerance=5
        ).lengths[0]
        for seed in range(40)
    ]
    assert np.mean([row.verdict == wrong for row in rows]) <= 0.1
    assert np.mean([row.low is not None and not row.low <= 100 * mean <= row.high for row in rows]) <= 0.2


@pytest.mark.parametrize("threshold", [80, None])
def test_lost_samples_that_could_turn_the_verdict_end_a_length_early(threshold):
    curve = {1024: 1, 2048: 0.6}
    result = find(curve, losing(model(curve), 1, 0), threshold=threshold)
    assert (verdicts(result), result.effective_length) == ({1024: "pass", 2048: "unmeasured"}, None)
    assert result.lengths[1].lost < result.lengths[1].observations < 200


def test_a_base_that_loses_its_right_replies_lowers_no_bar():
    curve = {1024: 0.9, 2048: 0.68}
    score, lossy = model(curve), losing(model(curve), 0.8, 1)
    result = find(curve, lambda draw: (lossy if draw.length == 1024 else score)(draw), threshold=None)
    assert verdicts(result)[2048] == "unmeasured"


def test_a_few_lost_samples_widen_the_interval_and_stop_nothing():
    def row(lost):
        return find({1024: 1}, lambda draw: None if draw.number in lost and draw.task == "a" else 1).lengths[
            0
        ]

    whole, lossy = row(()), row((0, 1, 2))
    assert (lossy.verdict, lossy.lost, lossy.score) == ("pass", 3, 100)
    assert lossy.observations > whole.observations


@pytest.mark.parametrize("scores", [(1, None), (None,)])
def test_running_out_gives_no_verdict_that_a_lost_question_could_turn(scores):
    search = Search(["a"], [1024], threshold=80, most_per_cell=2)
    while draw := search.next():
        search.add(draw, *scores)
    assert (verdicts(search.result()), search.effective_length) == ({1024: "unmeasured"}, None)


def test_other_lengths_scores_move_no_forecast():
    def bets_on_a_pass(weak):
        search = Search(TASKS, [1024, 2048], threshold=50)
        sent, _ = drive(search, lambda draw: float(draw.length == 2048 or draw.task != weak))
        return [draw for draw in sent if draw.length == 2048], search.result().lengths[1].low

    assert bets_on_a_pass("a") == bets_on_a_pass("d")


def test_bets_bound_a_difference():
    bets = Bets(np.zeros((2, 1)), np.array([0.05, 0.2]))
    bets.play(Round(np.array([[-1.0, 0] * 100] * 2), -1, 1, variance=0.25))
    low, high = bets.bounds((0.1, 0.1), span=(-1, 1))
    assert -0.7 < low < -0.5 < high < -0.3


@pytest.mark.parametrize("good", range(5))
def test_a_task_that_stops_answering_leaves_the_length_unmeasured(good):
    search = Search(["a"], [1024], threshold=80)
    sent, _ = drive(search, lambda draw: 0.8 if draw.number < good else None)
    assert (verdicts(search.result()), search.effective_length) == ({1024: "unmeasured"}, None)
    assert len(sent) < 20


@pytest.mark.parametrize(
    ("dropped", "length", "span"), [(1024, 2048, (2048, 2048)), (8192, None, (2048, None))]
)
def test_a_dropped_length_is_neither_a_pass_nor_a_fail(dropped, length, span):
    search = Search(TASKS, FALLING, threshold=80, concurrency=4)
    score = model(FALLING)

    def dropping(draw):
        if draw.length == dropped:
            search.drop(dropped)
        return score(draw)

    sent, _ = drive(search, dropping)
    result = search.result()
    assert (result.effective_length, result.effective_range, result.finished) == (length, span, True)
    assert verdicts(result)[dropped] == "unmeasured"
    assert Counter(draw.length for draw in sent)[dropped] <= 4


@pytest.mark.parametrize(("refine", "length"), [(0, 2048), (1, 3072), (2, 3072), (8, 3328)])
def test_refining_bisects_down_to_a_step(refine, length):
    result = find(FALLING, lambda draw: float(draw.length < 3400), refine=refine)
    assert (result.effective_length, result.finished) == (length, True)


def test_the_relative_rule_follows_the_shortest_length():
    result = find({1024: 0.6, 2048: 0.6, 4096: 0.3}, threshold=None)
    assert result.effective_length == 2048
    assert result.threshold == pytest.approx(0.85 * result.lengths[0].score, abs=0.01)


def test_the_relative_rule_passes_a_clear_length_although_its_base_has_far_more_samples():
    result = find({1024: 0.93, 32768: 0.89, 131072: 0.72}, threshold=None, most_per_cell=2000)
    assert verdicts(result) == {1024: "pass", 32768: "pass", 131072: "fail"}
    assert result.lengths[1].observations < 500


@pytest.mark.parametrize("score", [0, 0.02])
def test_the_relative_rule_gives_up_on_a_base_near_zero(score):
    result = find(dict.fromkeys([1024, 2048, 65536], score), threshold=None)
    assert (result.finished, result.effective_length) == (True, None)
    assert result.lengths[-1].observations < 50


def test_the_relative_rule_needs_a_base_that_scores():
    assert find({1024: 0, 2048: 0}, threshold=None, most_per_cell=20).effective_length is None
    lost = find(FALLING, lambda draw: None if draw.length == 1024 else 1, threshold=None)
    assert (lost.effective_length, lost.threshold, lost.finished) == (None, None, True)


@pytest.mark.parametrize(("score", "length"), [(0.805, 2048), (0.795, 1024)])
def test_a_score_within_the_tolerance_is_too_close(score, length):
    result = find({1024: 1, 2048: score}, lambda draw: 1 if draw.length == 1024 else score)
    assert (result.effective_length, result.effective_range, result.too_close) == (length, (1024, None), True)
    assert not result.lengths[1].ran_out


def test_a_length_that_runs_out_of_samples_is_too_close():
    search = Search(TASKS, [1024], threshold=80, most_per_cell=3)
    sent, _ = drive(search, lambda draw: 0.85)
    assert (verdicts(search.result()), search.effective_length) == ({1024: "too close"}, 1024)
    assert (max(draw.number for draw in sent), search.result().lengths[0].ran_out) == (2, True)


def test_a_curve_that_dips_and_recovers_gives_its_longest_pass():
    curve = {1024: 0.99, 2048: 0.4, 4096: 0.95, 8192: 0.3}
    assert {find(curve, seed=seed).effective_length for seed in range(20)} == {4096}


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="needs tasks"):
        Search([], [1024], threshold=80)
    for score in (85, float("nan")):
        with pytest.raises(ValueError, match="from 0 to 1"):
            Search(TASKS, [1024], threshold=80).add(Draw("a", 1024, 0), score)
