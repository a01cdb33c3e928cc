from pathlib import Path

import numpy as np
import pytest

from longrule.analysis.setting_effects import effects
from longrule.analysis.tally import CellTally
from longrule.core.backend import Reply
from longrule.core.records import Problem

SWEEP = "sweep sim:decay --corpus builtin --out out"


def test_more_hops_are_harder(cli):
    line = SWEEP + " --vary vt.num_hops=1,10 --set vt.example=false --lengths 512,2k --samples 30 --json"
    result = cli(line, report=True)
    (sweep,) = result.json["sweeps"]
    easy, hard = sweep["curves"]
    assert (result.code, sweep["setting"], easy["value"], hard["value"]) == (0, "num_hops", "1", "10")
    assert all(a["low"] > b["score"] for a, b in zip(easy["lengths"], hard["lengths"], strict=True))
    assert (result.json["avg"], result.json["effective_length"], result.json["lengths"][0]["score"]) == (
        None,
    ) * 3
    assert len(cli("show out --task vt@num_hops=10 --json").json["answers"]) == 11
    assert (sweep["threshold"], hard["held"]["effective_length"]) == (
        pytest.approx(0.85 * easy["lengths"][0]["score"], abs=0.01),
        0,
    )
    said, page = cli("score out").out, Path("out/report.html").read_text()
    assert "effective" in said and "vt.num_hops hurts.\nvt scores" in said
    assert page.index("vt.num_hops hurts.") < page.index("vt by num_hops")


def setting(*chances, samples=8, rng):
    """A sample that is right at one length is right at the other, which must not count twice."""
    cells = [CellTally(samples, dict(enumerate(1.0 * (rng.random(samples) < p)))) for p in chances]
    return {str(place): {1024: cell, 2048: cell} for place, cell in enumerate(cells)}


def test_chance_is_seldom_called_harm_and_a_plain_harm_is_found():
    rng = np.random.default_rng(0)
    alarms = [effects([setting(0.6, 0.6, 0.6, rng=rng) for _ in range(4)]) for _ in range(60)]
    assert sum(any(effect.hurts for effect in found) for found in alarms) <= 5
    plain, lost = setting(1, 0, rng=rng), setting(1, 0, samples=30, rng=rng)
    for index in range(2, 30):
        del lost["1"][1024].scores[index]
        lost["1"][1024].problems[index] = Problem(cause="missing", message="")
    assert [(effect.worst, effect.hurts) for effect in effects([plain, lost])] == [("1", True), ("1", False)]


def test_the_answer_ranks_the_settings_that_hurt(cli, fake):
    def reply(request):
        share = {"vt@num_hops=3": 2, "vt@num_chains=2": 0}.get(request.sample.key.task)
        return Reply(" ".join(request.sample.answers[:share]))

    fake(reply)
    line = "sweep fake:m --corpus builtin --lengths 1k --vary vt.num_hops=1,3 --vary vt.num_chains=1,2"
    assert "No setting changes the score by more than chance" in cli(f"{line} --samples 2 --out a").out
    assert "worst first: vt.num_chains, vt.num_hops." in cli(f"{line} --samples 8 --out a").out


def test_the_papers_study_can_be_solved(cli):
    result = cli("sweep sim:perfect --corpus builtin --preset paper --lengths 2k --samples 1 --json").json
    assert (len(result["sweeps"]), {cell["score"] for cell in result["cells"]}) == (11, {100})


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "--vary"),
        ("--vary vt.hops=1,2", "num_hops"),
        ("--vary vt.num_hops", "TASK.SETTING"),
        ("--vary vt.num_hops=x", "integer"),
    ],
)
def test_wrong_usage(cli, flags, words):
    result = cli(f"{SWEEP} {flags}")
    assert (result.code, words in result.err) == (2, True)


def test_guessing_earns_no_effective_length_in_a_sweep_or_a_search(cli, fake):
    fake(lambda request: Reply("none"))
    grid = "fake:m --corpus builtin --lengths 512,1k --samples 20 --json"
    sweep = cli(f"sweep {grid} --vary absent.num_decoys=1,2 --out a").json
    assert [curve["effective_length"] for curve in sweep["sweeps"][0]["curves"]] == [None, None]
    found = cli(f"find {grid} --tasks absent --out b").json
    assert (found["effective_length"], found["search"]["effective_length"]) == (None, None)
    assert all("guessing scores 50" in " ".join(result["warnings"]) for result in (sweep, found))


def test_a_low_curve_is_named_and_sweeps_are_not_compared(cli, fake):
    fake(lambda request: Reply(" ".join(request.sample.answers[:2])))
    result = cli(
        "sweep fake:m --corpus builtin --vary vt.num_hops=4,9 --lengths 1k,4k --samples 1 --out a --json"
    )
    assert result.json["warnings"][-1].startswith("vt@num_hops=4: The score is only 40.0")
    refused = cli("compare a a")
    assert (refused.code, "A sweep cannot be compared" in refused.err) == (2, True)
    assert cli("report a a --out both.html").code == 0
    page = Path("both.html").read_text()
    assert "A sweep cannot be compared" in page
    assert not any(words in page for words in ("Side by side", "cannot be told", "at a published length"))
