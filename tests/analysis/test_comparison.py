import itertools
import runpy
from pathlib import Path

import numpy as np
import pytest
from making import manifest, records
from rich.console import Console
from scipy.stats import binomtest

from longrule import store
from longrule.analysis.comparison import compare
from longrule.analysis.comparison.tasks import sign_flip_p
from longrule.analysis.intervals import paired_estimate
from longrule.analysis.summary import analyse
from longrule.core.errors import UsageError
from longrule.core.options import RuleOptions
from longrule.core.records import CorpusEntry, Problem, Record
from longrule.reports import comparison_text as text
from longrule.reports.terminal_comparison import render

K4, K8, K16 = 4096, 8192, 16384
ONE, TWO = ["niah_single_1"], ["niah_single_1", "vt"]


def perfect(task, length, index):
    return True


def missing(count, at=None, task=None):
    """The first `count` samples are wrong, at one length or all, in one task or all."""
    return lambda name, length, index: index >= count or at not in (None, length) or task not in (None, name)


def made(right=perfect, lengths=(K4,), samples=100, tasks=ONE, window=131072, **protocol):
    """`right` may also name the cause of a failure."""
    plan = manifest(lengths, samples, tasks, window=window)
    plan.protocol = plan.protocol.model_copy(update=protocol)

    def failed(record: Record):
        cause = right(*record.key)
        if not isinstance(cause, str):
            return record
        return record.model_copy(update={"problem": Problem(cause=cause, message="It broke.")})

    return plan, list(map(failed, records(plan, right)))


def run(*arguments, **settings):
    return analyse(*made(*arguments, **settings), RuleOptions())


@pytest.fixture
def save(tmp_path):
    def write(name, *arguments, **settings):
        plan, rows = made(*arguments, **settings)
        (tmp_path / name).mkdir()
        (tmp_path / name / store.MANIFEST).write_text(plan.model_dump_json())
        (tmp_path / name / store.RECORDS).write_text("".join(row.model_dump_json() + "\n" for row in rows))

    return write


def test_two_flips_in_a_hundred_are_not_distinguishable():
    result = compare(run(), run(missing(2)))
    (row,) = result.lengths
    assert (row.difference, row.verdict, row.on_margin) == (-2, "undecided", False)
    assert text.verdict(row) == "undecided"
    assert row.low < -2 < 0 < row.high
    assert (result.flipped_share, result.moved) == (2, [])
    assert "not distinguishable" in " ".join(text.findings(result))


def test_no_flip_still_leaves_doubt_and_the_advice_settles_it():
    (row,) = compare(run(), run()).lengths
    assert (row.verdict, row.low, row.high) == ("undecided", -3.6217, 3.6217)
    assert compare(*[run(samples=100 + row.more_samples)] * 2).lengths[0].verdict == "no worse"
    assert compare(*[run(samples=99 + row.more_samples)] * 2).lengths[0].verdict == "undecided"


@pytest.mark.parametrize(("margin", "expected"), [(2, "worse"), (25, "undecided"), (40, "no worse")])
def test_the_margin_decides_the_verdict(margin, expected):
    assert compare(run(), run(missing(20)), margin).lengths[0].verdict == expected


def test_a_better_run_is_no_worse_and_the_interval_mirrors():
    (down,), (up,) = compare(run(), run(missing(20))).lengths, compare(run(missing(20)), run()).lengths
    assert (up.verdict, up.low, up.high, up.rose) == ("no worse", -down.high, -down.low, 20)


def test_more_lengths_widen_each_interval():
    one, three = (compare(*[run(lengths=lengths)] * 2).lengths[0] for lengths in ([K4], [K4, K8, K16]))
    assert three.low < one.low


@pytest.mark.parametrize("strata", [[[0]], [[1]], [[-1]], [[-1], [1]], [[-1, 1]], [[0.2] * 3, [-0.1]]])
def test_the_smallest_runs_have_an_interval(strata):
    mean, low, high = paired_estimate(strata)
    assert -1 <= low <= mean <= high <= 1
    assert high - low > 0.5


def test_the_task_test_is_exact():
    assert sign_flip_p([-1] * 9 + [1] * 2 + [0] * 50) == pytest.approx(binomtest(2, 11).pvalue)
    changes = np.array([-1, -0.5, -0.25, 0.25, -0.75, -0.1, 0.5])
    sums = np.abs(np.array(list(itertools.product((-1, 1), repeat=7))) @ changes)
    assert sign_flip_p(list(changes)) == pytest.approx(np.mean(sums >= abs(changes.sum()) - 1e-9))


def test_the_task_that_moved_is_named():
    grid = {"lengths": (K4, K8), "tasks": TWO}
    result = compare(run(**grid), run(missing(30, K8, "vt"), **grid))
    assert text.moved(result) == ["vt: -15.0 over all lengths, -30.0 at 8K"]


def test_the_same_needles_lost_at_every_length_count_once():
    grid = {"lengths": [K4 * 2**power for power in range(6)]}
    assert compare(run(**grid), run(missing(4), **grid)).moved == []
    apart = run(lambda task, length, index: index // 4 != grid["lengths"].index(length), **grid)
    assert [change.length for change in compare(run(**grid), apart).moved] == [None]


def test_both_runs_are_held_to_the_threshold_of_a():
    b = run(missing(40), (K4, K8))
    result = compare(run(lengths=(K4, K8)), b)
    assert b.summary.effective_length == K8
    assert (result.threshold, result.a.effective_length, result.b.effective_length) == (85, K8, 0)
    assert "A at least 8K, B under 4K" in text.effective_lengths(result)


def test_rulers_threshold_is_not_applied_to_fewer_tasks():
    a = run(lengths=(K4, K8), samples=2, tasks=None)
    assert compare(a, a).threshold == 85.6
    result = compare(a, run(lengths=(K4, K8), samples=2))
    assert (result.rule, result.threshold) == ("relative", 85)
    assert "all 13 tasks" in result.warnings[0]


def test_settings_are_named_or_the_result_is_the_noise_floor():
    assert text.title(compare(run(), run())).startswith("Noise floor")
    result = compare(run(), run(build={"dtype": "int4"}, tokenizer_sha256="x"))
    assert not result.noise_floor
    assert text.settings(result)[0] == "--dtype: not set in A, int4 in B"


def corpus(name, digest):
    return {"corpora": {name: CorpusEntry(origin="copy", sha256=digest)}}


def edited(**change):
    return {
        "tasks": {name: entry.model_copy(update=change) for name, entry in made()[0].protocol.tasks.items()}
    }


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda: {"seed": 1}, "--seed"),
        (lambda: corpus("squad", "b"), "squad corpus"),
        (lambda: edited(version=99), "version"),
        (lambda: edited(settings={"num_needle_k": 9}), "settings"),
    ],
)
def test_other_samples_are_refused(change, named):
    a, b = (run(**corpus("squad", "a")) for _ in "ab")
    b.manifest.protocol = b.manifest.protocol.model_copy(update=change())
    with pytest.raises(UsageError, match=f"cannot be paired.*{named}"):
        compare(a, b)


def test_other_essays_hide_the_same_needles():
    (setting,) = compare(run(**corpus("essays", "a")), run(**corpus("essays", "b"))).settings
    assert "essays" in setting.name


def test_nothing_in_common_is_refused():
    with pytest.raises(UsageError, match="no task in common"):
        compare(run(), run(tasks=["vt"]))
    with pytest.raises(UsageError, match="no length in common"):
        compare(run(), run(lengths=[K8]))


def test_only_shared_samples_count_and_the_rest_is_named():
    a = run(lambda task, length, index: index < 50 and task != "vt", (K4, K8), tasks=TWO)
    result = compare(a, run(lengths=(K4, K16), samples=50))
    assert [(row.a, row.b, row.pairs, row.unpaired) for row in result.lengths] == [(100, 100, 50, 50)]
    assert all(part in " ".join(result.left_out) for part in ("tasks vt", "8K", "16K", "50 samples at 4K"))


@pytest.mark.parametrize(
    ("cause", "count", "note"),
    [("cut", 1, "B was cut"), ("transport", 20, "B failed on 20 of 100"), (None, 100, "B has no score")],
)
def test_a_length_that_b_could_not_do_has_no_verdict(cli, save, cause, count, note):
    save("a", lengths=(K4, K8))
    save("b", lambda task, length, index: cause if length == K8 and index < count else True, (K4, K8))
    outcome = cli("compare a b --json")
    first, second = outcome.json["lengths"]
    assert (outcome.code, first["verdict"], second["verdict"], second["b"]) == (1, "undecided", None, None)
    assert f"no verdict: {note}" in cli("compare a b").out


def test_a_stray_failure_keeps_the_verdict_but_not_exit_0(cli, save):
    save("a")
    save("b", lambda task, length, index: index > 0 or "transport")
    outcome = cli("compare a b --margin 6 --json")
    assert (outcome.code, outcome.json["lengths"][0]["verdict"], outcome.json["pairs"]) == (1, "no worse", 99)


def test_a_smaller_window_does_not_pass_by_leaving_lengths_out(cli, save):
    save("a", lengths=(K4, K8))
    save("small", window=K4)
    save("chosen")
    outcome = cli("compare a small")
    assert outcome.code == 1
    assert "B does not fit" in outcome.out
    assert cli("compare a chosen").code == 0


def test_a_run_without_records_has_no_figures(cli, save):
    save("a", lengths=(K4, K8))
    save("b", lambda *key: None, (K4, K8))
    for line in ("compare a b", "compare b a"):
        outcome = cli(line)
        assert outcome.code == 1
        assert "No verdict at 4K, 8K." in outcome.out


def test_exit_codes(cli, save):
    save("a", lengths=(K4, K8))
    save("b", missing(20), (K4, K8))
    expected = {
        "a b": 3,
        "b a": 0,
        "a b --margin 40": 0,
        "a b --margin 40 --fail-under 90": 3,
        "a b --margin 40 --fail-under 8k": 3,
        "a b --margin 40 --fail-under 8k --threshold 70": 0,
        "a b --margin -1": 2,
        "a b --margin nan": 2,
        "a nowhere": 2,
    }
    assert {line: cli(f"compare {line}").code for line in expected} == expected
    assert "one folder" in cli("compare a a").err


def test_a_narrow_terminal_keeps_the_digits_and_names_stay_text():
    result = compare(run(), run(missing(20), model="[red]x\x1b[2J"))
    console = Console(width=70)
    with console.capture() as captured:
        console.print(*render(result))
    assert all(cell in captured.get() for cell in [*text.rows(result)[1], "[red]x\\x1b[2J"])


def test_simulated_models_end_to_end(cli):
    for name, model in {"a": "sim:perfect", "b": "sim:1k=100,2k=30"}.items():
        line = f"run {model} --tasks niah_single_1 --lengths 1k,2k --samples 20 --corpus builtin --out {name}"
        assert cli(line).code == 0
    outcome = cli("compare a b")
    assert outcome.code == 3
    assert outcome.out.startswith("SIMULATED")
    assert "B is worse at 2K. Undecided at 1K." in outcome.out


def test_the_intervals_cover():
    benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "coverage.py"))
    for row in benchmark["simulate"](trials=15):
        assert row.coverage >= benchmark["TARGET"], row
        assert all(rate[0] <= 2.5 for rate in (row.false_worse, row.false_no_worse) if rate), row


def test_only_a_narrow_interval_sits_on_the_margin():
    assert compare(run(samples=2000), run(missing(40), samples=2000)).lengths[0].on_margin


@pytest.mark.parametrize("model", ["function:ask", "loaded:smol"])
def test_models_in_memory_give_no_noise_floor(model):
    result = compare(run(model=model), run(model=model))
    assert (result.noise_floor, "in memory" in result.warnings[0]) == (False, True)


def test_a_threshold_that_guessing_passes_gives_no_effective_length():
    def coin(wrong):
        plan, rows = made(missing(wrong), (K4, K8))
        plan.protocol.tasks[ONE[0]].chance = 50
        return analyse(plan, rows, RuleOptions())

    a = coin(50)
    result = compare(a, a)
    assert (a.summary.effective_length, a.summary.at_least, result.b.effective_length) == (None, False, None)
    assert "is 42.5, and guessing scores 50" in a.summary.warnings[-1]
    assert coin(30).summary.effective_length == K8
