"""Samples that were tried and not scored may have scored anything, and a prompt counts once."""

import itertools
import random

import pytest
from making import manifest
from scipy.stats import binomtest

from longrule.analysis.comparison import compare
from longrule.analysis.depths import heatmap
from longrule.analysis.gates import unmet
from longrule.analysis.summary import analyse
from longrule.core.options import RuleOptions
from longrule.core.records import Problem, Record
from longrule.experiments.sweep import SettingSweep
from longrule.reports import comparison_text, contents, page, phrases
from longrule.reports.views import view_of

K1, K2, K4 = 1024, 2048, 4096
LOST = "lost"


def rows(plan, outcome, **fields):
    """`outcome(length, index)` is true, false, LOST, or None if never tried. Each field is a function of the key."""
    for task, row in plan.grid.items():
        for key in ((task, length, index) for length, samples in row.items() for index in range(samples)):
            if (hit := outcome(*key[1:])) is not None:
                usual = {
                    **dict(zip(("task", "length", "index"), key, strict=True)),
                    "reply": "7" if hit is True else "no",
                    "problem": Problem(cause="filtered", message="Filtered.") if hit == LOST else None,
                }
                yield Record(answers=("7",), **usual | {name: make(*key) for name, make in fields.items()})


def run(outcome, lengths=(K1, K2), samples=100, tasks=("niah_single_1",), threshold=85, **fields):
    plan = manifest(lengths, samples, list(tasks))
    return analyse(plan, rows(plan, outcome, **fields), RuleOptions(threshold=threshold))


def lose(count, at=K2, outcome=LOST):
    return lambda length, index: outcome if length == at and index < count else True


def test_a_filter_that_takes_the_misses_earns_no_pass():
    result = run(lose(40), depths=lambda *_: (0.5,)).summary
    low = 100 * binomtest(60, 100).proportion_ci().low
    for row in (result.cells[1], result.categories[1], result.lengths[1], result.depths[1]):
        assert (row.score, row.low, row.high) == pytest.approx((100, low, 100), abs=1e-3)
    assert (result.effective_length, result.at_least, result.effective_range) == (None, False, (K1, None))
    assert (result.depends_on_unscored, result.avg_range) == ([K2], (80, 100))
    assert "cannot be told without the unscored samples" in view_of(result).headline()
    assert "80.0 to 100.0" in phrases.averages(result)
    assert "80.00 to 100.00" in unmet(result, RuleOptions(fail_under=(90,)))
    assert unmet(result, RuleOptions(fail_under=(K2,)))
    assert unmet(result, RuleOptions(fail_under=(80,))) is None


def test_a_few_failures_keep_the_answer_and_untried_samples_are_a_smaller_run():
    few, smaller = run(lose(3)).summary, run(lose(40, outcome=None)).summary
    assert phrases.effective(few) == phrases.effective(smaller) == "at least 2K"
    assert few.lengths[1].low < smaller.lengths[1].low == run(lose(0), samples=60).summary.lengths[1].low


@pytest.mark.parametrize("threshold", [None, 70])
def test_an_answer_is_given_only_if_every_outcome_gives_it(threshold):
    rng, given = random.Random(0), 0
    for _ in range(40):
        keys = list(itertools.product((K1, K2, K4), range(6)))
        known, lost = {key: rng.random() < 0.8 for key in keys}, rng.sample(keys, 2)

        def result(fill, known=known, lost=lost):
            filled = known | dict(zip(lost, fill, strict=True))
            return run(lambda *at: filled[at], (K1, K2, K4), 6, threshold=threshold).summary

        ours, others = result([LOST] * 2), list(map(result, itertools.product((False, True), repeat=2)))
        given += ours.effective_length is not None
        for other in others:
            assert ours.effective_length in (None, other.effective_length)
            for wide, narrow in zip(ours.lengths, other.lengths, strict=True):
                assert wide.low <= narrow.low and narrow.high <= wide.high
    assert 10 < given < 40


def test_failures_at_the_shortest_length_leave_the_relative_threshold_open():
    def outcome(length, index):
        return index >= 40 or (LOST if length == K1 else False)

    assert run(outcome, threshold=None).summary.effective_length is None


def test_a_sweeps_curve_and_a_heatmap_allow_for_them():
    plan = manifest((K1, K2), 20, ["niah_single_1"])
    entry = plan.protocol.tasks["niah_single_1"]
    plan.protocol.tasks = {
        f"d@depth={d}": entry.model_copy(update={"settings": {"depth": d}}) for d in (0, 50)
    }
    plan.grid = {name: {K1: 20, K2: 20} for name in plan.protocol.tasks}
    records = list(rows(plan, lose(8), depths=lambda task, *_: (int(task[8:]) / 100,)))
    swept = SettingSweep.summarise(plan, records, RuleOptions())
    assert [curve.effective_length for curve in swept.summary.sweeps[0].curves] == [None, None]
    assert [cell.low < 40 for cell in heatmap(plan, swept.cells).cells] == [False, True] * 2


def test_unscored_questions_about_one_haystack_widen_its_observation():
    cell = run(lambda _, index: index % 2 == 0 or LOST, haystack=lambda *key: key[2] // 4).summary.cells[0]
    assert (cell.score, cell.low < 50) == (100, True)


@pytest.mark.parametrize(
    ("a", "b", "margin", "verdict"),
    [
        (lose(0), lose(4), 2, None),
        (lose(0), lose(4), 5, "no worse"),
        (lose(0), lambda n, i: LOST if i < 20 else i >= 100, 2, "worse"),
        (lose(60), lose(30, outcome=False), 2, None),
        (lose(0), lose(100, outcome=None), 2, "no worse"),
    ],
)
def test_a_verdict_holds_whatever_they_would_have_scored(a, b, margin, verdict):
    result = compare(run(a, [K2], 400), run(b, [K2], 400), margin)
    assert result.lengths[0].verdict == verdict
    assert ("the verdict depends on them" in comparison_text.verdict(result.lengths[0])) == (not verdict)


def test_a_task_has_not_moved_if_its_unscored_samples_could_undo_that():
    b = run(lambda _, index: LOST if index < 20 else index >= 32, [K2])
    assert compare(run(lose(0), [K2]), b).moved
    assert not compare(run(lose(20, outcome=False), [K2]), b).moved


def test_each_prompt_counts_once():
    four = {"prompt_sha256": lambda *key: str(key[2] % 4), "depths": lambda *_: (0.5,)}
    a, b = (run(lambda *_, hit=hit: hit, samples=60, **four) for hit in (True, False))
    low = run(lose(0), samples=4).summary.cells[0].low
    assert {row.low for row in (*a.summary.cells, *a.summary.lengths, *a.summary.depths)} == {low}
    assert (a.summary.complete, a.summary.cells[0].repeated) == (True, 56)
    assert sum("120 scored samples have only 8 distinct prompts" in text for text in a.summary.warnings) == 1
    assert [(row.pairs, row.verdict) for row in compare(a, b, 50).lengths] == [(4, "undecided")] * 2


def test_a_prompt_that_two_tasks_share_counts_once_in_their_mean():
    same = {"samples": 10, "prompt_sha256": lambda *key: str(key[2])}
    one, two = (run(lose(0), tasks=["niah_single_1", "niah_single_2"][:n], **same) for n in (1, 2))
    assert two.summary.lengths[0].low == one.summary.lengths[0].low
    assert compare(two, two).lengths[0].low == compare(one, one).lengths[0].low


def test_a_failing_shorter_length_is_named_wherever_the_effective_length_is():
    dip = run(lose(100, outcome=False), (K1, K2, K4))
    words = "at least 4K but fails at 2K"
    assert (dip.summary.model_dump()["fails_at"], words in view_of(dip.summary).headline()) == ([K2], True)
    assert words in page.render(contents.assemble([dip], []))
    assert words in comparison_text.effective_lengths(compare(dip, dip))
    assert phrases.effective(run(lose(40), (K1, K2, K4)).summary) == "at least 4K but may fail at 2K"


@pytest.mark.parametrize(
    ("reply", "warned"),
    [
        (lambda *key: "Upstream connect failure; reset before headers", True),
        (lambda *key: f"I'm sorry, an error occurred (request req_{key[2] % 5}f3).", True),
        (lambda *key: "I don't know.", False),
        (lambda *key: "I cannot find that number in the text.", False),
        (lambda *key: f"The special magic number is 12345{key[2] % 5}.", False),
    ],
)
def test_the_same_error_text_for_ten_prompts_is_warned_of(reply, warned):
    result = run(lose(0), [K1], 10, reply=reply).summary
    assert (result.avg, any("10 different prompts got the same" in text for text in result.warnings)) == (
        0,
        warned,
    )


def test_needles_that_are_lost_at_any_depth_seldom_raise_the_warning_on_the_middle():
    rng = random.Random(0)
    results = [
        run(lambda *_: rng.random() < 0.5, [K1], 40, depths=lambda *_: (rng.random(),)) for _ in range(200)
    ]
    assert sum("near the ends" in " ".join(each.summary.warnings) for each in results) <= 8
